// The command line, and the demo.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import {
  BIN,
  Server,
  mustRun,
  run,
  startProcess,
  tempFile,
  tempFolder,
} from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const tests = fileURLToPath(new URL('../..', import.meta.url));
const site = await startSite();
const server = await Server.start();
after(() => server.stop());
const json = async (...args) => JSON.parse(await server.mustCli([...args, '--json']));
const apply = (content) => server.cli(['identity', 'apply', tempFile('policy.json', content)]);

test('every command has --help, and wrong usage exits with 2', async () => {
  const names = [
    ...(await mustRun(BIN, ['--help'])).matchAll(/^ {2}(\w+(?: [a-z-]+)?) {2,}/gm),
  ].map(([, name]) => name);
  assert.ok(names.includes('serve') && names.includes('session log'));
  for (const name of names)
    assert.match(
      await mustRun(BIN, [...name.split(' '), '--help']),
      new RegExp(`^Usage: vitrine ${name}`),
    );
  const mistakes = [
    [[], /Usage/],
    [['sesion', 'list'], /did you mean "session list"/],
    [['session'], /session create/],
    [['session', 'show'], /takes ID/],
    [['serve', '--poool', '1'], /did you mean --pool/],
    [['serve', '--pool', 'two'], /whole number/],
    [['serve', '--listen', 'nowhere'], /address and a port/],
    [['serve', '--allow', 'a.test/login'], /paths belong/],
    [['export', 'x'], /--output FILE is required/],
  ];
  for (const [args, message] of mistakes) {
    const { status, stderr } = await server.cli(args);
    assert.equal(status, 2, args.join(' '));
    assert.match(stderr, message);
  }
});

test('identities are applied from ordinary files, listed, shown and deleted', async () => {
  const text = JSON.stringify(
    { name: 'billing', browser: { engine: 'Shell' }, egress: { allow: ['HTTPS://App.Test/'] } },
    null,
    2,
  );
  for (const content of [
    text,
    `\ufeff${text.replaceAll('\n', '\r\n')}`,
    Buffer.from(`\ufeff${text}`, 'utf16le'),
  ])
    assert.equal((await apply(content)).status, 0);
  const shown = await server.mustCli(['identity', 'show', 'billing']);
  assert.deepEqual(JSON.parse(shown), {
    name: 'billing',
    browser: { engine: 'shell' },
    egress: { allow: ['app.test:443'] },
  });
  await server.mustCli(['identity', 'apply', '-'], { input: shown });
  assert.match(await server.mustCli(['identity', 'list']), /default +\*.*\nbilling +app\.test:443/);
  await server.mustCli(['identity', 'delete', 'billing']);
  assert.equal((await server.cli(['identity', 'show', 'billing'])).status, 1);
});

test('a policy with a mistake is refused whole, by the command and by the route', async () => {
  await server.identity('kept');
  const before = await json('identity', 'show', 'kept');
  for (const [rest, message] of [
    [
      { egress: { allow: ['b.test'], denny: [] } },
      /egress\.denny: unknown key; did you mean "deny"/,
    ],
    [{ egress: { allow: ['b.test', 'www*.test'] } }, /egress\.allow\[1\]: .*whole first label/],
    [{ limits: { memoryMb: 2 } }, /limits\.memoryMb: must be a whole number from 256/],
  ]) {
    const policy = { name: 'kept', ...rest };
    const { status, stderr } = await apply(JSON.stringify(policy));
    assert.equal(status, 1);
    assert.match(stderr, message);
    assert.match(
      (await server.request('PUT', '/v1/identities/kept', { body: policy })).body.message,
      message,
    );
  }
  assert.deepEqual(await json('identity', 'show', 'kept'), before);
});

test('sessions are created, listed, read and ended', async () => {
  const { id, connectUrl, userMetadata } = await json(
    'session',
    'create',
    '--timeout',
    '60',
    '--metadata',
    'job=\x1b[2Ja=b',
  );
  assert.deepEqual([connectUrl.slice(0, 5), userMetadata], ['ws://', { job: '\x1b[2Ja=b' }]);
  assert.match(
    await server.mustCli(['session', 'list']),
    new RegExp(`${id} +default +admin +RUNNING`),
  );
  assert.match(await server.mustCli(['session', 'show', id]), /userMetadata\.job +\\u001b\[2Ja=b/);
  const following = server.mustCli(['session', 'log', '--follow', id]);
  assert.equal((await json('session', 'end', id)).sealed, true);
  assert.match(await following, /Session started as default[^]*Session ended: released/);
  const stored = await server.bytes(`/v1/sessions/${id}/actions`);
  assert.equal(await server.mustCli(['session', 'log', id, '--json']), stored.toString());
});

test('run gives its command a session and no key, reports refusals, and exits as the command did', async () => {
  await server.identity('narrow', { egress: { allow: ['a.test'] } });
  const bundle = `${tempFolder()}/run.zip`;
  const script = `
    import { bareTab } from './support/clients.mjs';
    const client = await bareTab(process.env.VITRINE_CDP_URL);
    await client.send('Page.navigate', { url: '${site.url('b.test')}' }, client.tab);
    console.log(process.env.VITRINE_API_KEY ?? 'no key');
    process.exit(7);`;
  const { status, stdout, stderr } = await run(
    BIN,
    [
      'run',
      '--identity',
      'narrow',
      '--export',
      bundle,
      '--',
      'node',
      '--input-type=module',
      '-e',
      script,
    ],
    {
      cwd: tests,
      env: { VITRINE_URL: server.url, VITRINE_API_KEY: server.key, VITRINE_DATA: tempFolder() },
    },
  );
  assert.deepEqual([status, stdout], [7, 'no key\n']);
  assert.match(stderr, /Refused a connection to b\.test.*add "b\.test:\d+" to egress\.allow/);
  await server.mustCli(['verify', bundle]);
  assert.equal((await server.cli(['run', '--', 'no-such-command'])).status, 127);
});

test('run passes a signal on, and still seals the session', async () => {
  const child = startProcess(
    BIN,
    ['run', '--', 'sh', '-c', 'echo $VITRINE_SESSION_ID; exec sleep 60'],
    {
      env: { PATH: process.env.PATH, VITRINE_DATA: server.data },
    },
  );
  const id = String(await once(child.stdout, 'data')).trim();
  child.kill('SIGTERM');
  assert.deepEqual(await once(child, 'exit'), [143, null]);
  assert.equal((await server.get(id)).sealed, true);
});

test('without a server or a key, the error says what to do', async () => {
  const gone = await startSite();
  gone.server.close();
  const unreachable = await server.cli(['session', 'list'], {
    env: { VITRINE_URL: gone.url('127.0.0.1') },
  });
  assert.match(unreachable.stderr, /cannot reach the server.*vitrine serve/);
  const keyless = await run(BIN, ['session', 'list'], { env: { VITRINE_DATA: tempFolder() } });
  assert.match(keyless.stderr, /no key.*VITRINE_API_KEY/);
});

test('settings come from a file, and a mistake in it is named', async () => {
  const config = tempFile(
    'config.json',
    JSON.stringify({ node: 'east1', pool: 0, allow: ['a.test'] }),
  );
  const configured = await Server.start({ args: ['--config', config, '--allow', 'b.test'] });
  assert.match((await configured.create()).id, /^east1-/);
  assert.deepEqual((await configured.api('GET', '/v1/identities/default')).egress.allow, [
    '*',
    'a.test',
    'b.test',
  ]);
  await configured.stop();
  const wrong = await server.cli([
    'serve',
    '--config',
    tempFile('config.json', '{"maxSession": 3}'),
  ]);
  assert.deepEqual([wrong.status, /did you mean "maxSessions"/.test(wrong.stderr)], [1, true]);
});

test('the demo runs to a verified bundle', async () => {
  const output = await mustRun('node', [`${tests}/demo/demo.mjs`, tempFolder()], {
    env: { VITRINE_BIN: BIN },
  });
  assert.match(
    output,
    /Signed in[^]*may not reach tracker\.test[^]*invoices\.csv[^]*OK {2}session[^]*video\.mp4/,
  );
});

test('the example policies apply, and the schema in the manual is the current one', async () => {
  const docs = `${tests}/../docs`;
  assert.equal(fs.readdirSync(`${docs}/examples`).length, 5);
  for (const name of fs.readdirSync(`${docs}/examples`))
    await server.mustCli(['identity', 'apply', `${docs}/examples/${name}`]);
  assert.deepEqual(
    JSON.parse(fs.readFileSync(`${docs}/policy.schema.json`)),
    await json('identity', 'schema'),
  );
});
