// The official MCP client, in both revisions and over both transports.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { BIN, Server, mustRun, tempFolder, until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { Agent } from '../support/tools.mjs';

const site = await startSite();
const server = await Server.start();
after(() => server.stop());
await server.identity('model');

const REVISIONS = {
  '2025-11-25': {},
  '2026-07-28': { versionNegotiation: { mode: { pin: '2026-07-28' } } },
};
const overHttp = () =>
  new StreamableHTTPClientTransport(new URL(`${server.url}/mcp?identity=model`), {
    requestInit: { headers: { authorization: `Bearer ${server.key}` } },
  });
const overStdio = (env = { VITRINE_DATA: server.data }, args = ['--identity', 'model']) =>
  new StdioClientTransport({ command: BIN, args: ['mcp', ...args], env, stderr: 'pipe' });

async function connect(t, transport, options) {
  const client = new Client({ name: 'test', version: '1' }, options);
  await client.connect(transport);
  t.after(() => client.close());
  return { client, agent: new Agent((name, args) => client.callTool({ name, arguments: args })) };
}
const idIn = (text) => /local-\w+/.exec(text)[0];

for (const [revision, options] of Object.entries(REVISIONS))
  for (const [name, makeTransport] of Object.entries({ HTTP: overHttp, stdio: overStdio }))
    test(`${revision} over ${name}: browsers start when needed, stay apart and are sealed`, async (t) => {
      const transport = makeTransport();
      const { client, agent } = await connect(t, transport, options);
      const { agent: other } = await connect(t, makeTransport(), options);
      assert.equal(client.getNegotiatedProtocolVersion(), revision);
      assert.equal((await client.listTools()).tools.length, 22);
      const first = idIn(await agent.call('navigate', { url: site.url('a.test') }));
      const theirs = idIn(await other.call('navigate', { url: site.url('b.test') }));
      const second = idIn(
        await agent.call('navigate', { url: site.url('c.test'), session: 'new' }),
      );
      const isStateless = name === 'HTTP' && revision === '2026-07-28';
      const own = isStateless ? { session: first } : {};
      assert.match(await agent.fail('click', { ...own, targte: 'e1' }), /targte.*target/);
      assert.match(await agent.fail('type', { ...own, target: 'e1', text: 5 }), /text: /);
      assert.match(await agent.call('snapshot', own), /Page "a\.test/);
      assert.match(await agent.call('snapshot', { session: second }), /Page "c\.test/);
      await assert.rejects(client.callTool({ name: 'browser_clik' }), /nearest is browser_click/);

      if (isStateless) {
        assert.match(await agent.fail('snapshot'), /session: pass the id/);
        for (const session of [first, second]) await agent.call('close', { session });
      }
      await transport.terminateSession?.();
      await client.close();
      for (const id of [first, second]) await server.sealed(id);
      await server.assertVerifies(first);
      assert.equal((await server.get(theirs)).status, 'RUNNING');
    });

test('calls that come together share one browser, which is sealed when it idles', async (t) => {
  await server.identity('brief', { limits: { idleSeconds: 2 } });
  const { agent } = await connect(t, overStdio(undefined, ['--identity', 'brief']));
  const texts = await Promise.all([agent.call('snapshot'), agent.call('snapshot')]);
  assert.equal(new Set(texts.join().match(/local-\w+/g)).size, 1);
  assert.equal((await server.sealed(idIn(texts.join()))).endReason, 'idle');
  assert.match(await agent.call('snapshot'), /Started a new browser/);
});

test('with --files, the model uploads from that folder and from no other', async (t) => {
  const folder = tempFolder();
  fs.writeFileSync(`${folder}/note.txt`, 'A local note');
  fs.symlinkSync(`${server.data}/admin.key`, `${folder}/link.txt`);
  site.routes['/attach'] =
    '<input type=file aria-label=Attach onchange="files[0].text().then((text) => this.after(text))">';
  const { agent } = await connect(
    t,
    overStdio(undefined, ['--identity', 'model', '--files', folder]),
  );
  await agent.call('navigate', { url: site.url('a.test', '/attach') });
  for (const path of ['link.txt', `${server.data}/admin.key`]) {
    await agent.click('button', 'Attach');
    assert.match(await agent.fail('file_upload', { paths: [path] }), /cannot read your files/);
  }
  await agent.click('button', 'Attach');
  await agent.call('file_upload', { paths: ['note.txt'] });
  await agent.expect('A local note');
});

test('`vitrine mcp` starts a server if none runs', async (t) => {
  const env = { VITRINE_DATA: `${tempFolder()}/new/data` };
  const transport = overStdio(env, []);
  let said = '';
  transport.stderr.on('data', (data) => (said += data));
  const { client, agent } = await connect(t, transport);
  const pid = Number(await until(() => /process (\d+)/.exec(said)?.[1], 'the server'));
  t.after(async () => {
    process.kill(pid, 'SIGINT');
    await until(() => !fs.existsSync(`/proc/${pid}/exe`), 'the server to stop');
  });
  const text = await agent.call('navigate', { url: 'data:text/html,<h1>Ready</h1>' });
  assert.match(text, /heading "Ready"/);
  await client.close();
  const shown = () => mustRun(BIN, ['session', 'show', idIn(text), '--json'], { env });
  await until(async () => JSON.parse(await shown()).sealed, 'the seal');
});
