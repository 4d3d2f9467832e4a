// Node b answers every request for a session that runs on node a.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import net from 'node:net';
import { after, test } from 'node:test';
import { BareClient, bareTab, refusedUpgrade } from '../support/clients.mjs';
import { launchOperator, openConsole, screenshots, shows } from '../support/console.mjs';
import { BIN, Server, mustRun, run, tempFolder, until } from '../support/server.mjs';
import { colourPage, makeCertificates, startSite } from '../support/site.mjs';
import { certificateFiles, startWireTap } from '../support/wire.mjs';
import { newFleet } from './nodes.mjs';

// Node a is reached through a tap, which records what passes between it and the other nodes.
const tap = await startWireTap(() => a.port);

const site = await startSite({ '/red': colourPage('#f00', '<title>Red</title>') });
const fleet = newFleet();
const config = { maxSessions: 2, fleet: { address: `127.0.0.1:${tap.port}` } };
const own = certificateFiles(await makeCertificates(['127.0.0.1']));
const [a, b, browser] = await Promise.all([
  fleet.start('a', { config }),
  fleet.start('b', { config: { tls: own.settings } }),
  launchOperator(),
]);
after(() => Promise.all([browser.close(), fleet.stop()]));

const requests = [{ methods: ['POST'], url: 'pay.test/transfer*', action: 'approve' }];
await a.identity('billing', { requests });
await a.identity('single', { limits: { sessions: 1 } });
const keyOf = async (name, role, identities) =>
  (await a.api('POST', '/v1/keys', { name, role, identities })).key;
const operator = await keyOf('desk', 'operator');
const narrow = await keyOf('narrow', 'operator', ['single']);
await until(async () => (await b.request('GET', '/v1/nodes', { key: narrow })).status === 200, 'b');

const running = (query = '', key = b.key) =>
  b.api('GET', `/v1/sessions?status=RUNNING${query}`, undefined, key);
const { id } = await a.create({ identity: 'billing', keepAlive: true, userMetadata: { job: 7 } });
const path = `/v1/sessions/${id}`;
const { connectUrl } = await b.get(id);
const client = await bareTab(connectUrl);
await client.send('Page.navigate', { url: site.url('pay.test', '/red') }, client.tab);
await until(() => client.evaluate('document.title'), 'the page');

async function rawExchange(node, text) {
  const socket = net.connect(node.port, '127.0.0.1');
  socket.write(text);
  let reply = '';
  for await (const chunk of socket) reply += chunk;
  return reply;
}

test('URLs are those of the address that the client used, and the owner checks access', async () => {
  assert.equal(new URL(connectUrl).port, String(b.port));
  const headers = { 'x-forwarded-host': 'fleet.test', 'x-forwarded-proto': 'https' };
  const { body } = await b.request('GET', path, { headers });
  assert.match(body.connectUrl, /^wss:\/\/fleet.test:443\/devtools/);
  assert.equal((await b.request('GET', path, { key: narrow })).status, 404);
  assert.equal((await b.request('GET', path, { key: null })).status, 401);
  assert.equal((await refusedUpgrade(connectUrl.slice(0, -1))).status, 401);
  const newKey = await keyOf('new', 'auditor');
  assert.ok((await b.api('GET', `${path}/control`, undefined, newKey)).tabs);
  const token = connectUrl.split('/').at(-1);
  assert.equal((await b.api('GET', '/json/list', undefined, token))[0].title, 'Red');
});

test('large messages, uploads, ranges and events pass', async () => {
  assert.equal((await client.evaluate(`'x'.repeat(2e7)`)).length, 2e7);
  const content = randomBytes(8 << 20);
  const form = new FormData();
  form.append('file', new Blob([content]), 'big.bin');
  const streamed = new Response(form);
  const chunked = await fetch(`${b.url}${path}/uploads`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${b.key}`,
      'content-type': streamed.headers.get('content-type'),
    },
    body: streamed.body,
    duplex: 'half',
  });
  const sha256 = createHash('sha256').update(content).digest('hex');
  assert.equal((await chunked.json()).sha256, sha256);
  const file = await b.api('POST', `${path}/uploads`, form);
  assert.ok(content.equals(await b.bytes(`${path}/files/${file.id}`)));
  const part = await b.fetch('GET', `${path}/files/${file.id}`, {
    headers: { range: 'bytes=5-9' },
  });
  assert.deepEqual(Buffer.from(await part.arrayBuffer()), content.subarray(5, 10));

  const events = await b.fetch('GET', `${path}/actions`, {
    headers: { accept: 'text/event-stream' },
  });
  await client.evaluate(`fetch('/later').then(() => 1)`);
  let text = '';
  for await (const chunk of events.body) if ((text += Buffer.from(chunk)).includes('/later')) break;
  assert.match(text, /\/later/);
  const onlyTheAgent = async () => /_forwarded 1\n/.test(await b.bytes('/metrics'));
  await until(onlyTheAgent, 'the others to close');
});

test('a forwarded connection carries one request to the node of the session', async () => {
  const get = (route) =>
    `GET ${route} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer ${b.key}\r\n\r\n`;
  const reply = await rawExchange(b, get('/healthz') + get(`${path}/control`) + get('/v1/keys'));
  assert.equal(reply.match(/HTTP\/1.1 200/g).length, 2);
  assert.match(reply, /Connection: close.*"tabs"/s);
});

test('the listing has the sessions of other nodes, by the same filters and roles', async () => {
  const [shown] = await until(async () => (await running())[0]?.attention && running(), 'the list');
  assert.deepEqual([shown.id, shown.node, shown.connectUrl], [id, 'a', connectUrl]);
  assert.equal((await running('', operator))[0].connectUrl, undefined);
  assert.deepEqual(await running('', narrow), []);
  assert.equal((await running('&userMetadata.job=7&identity=billing')).length, 1);
  for (const query of ['userMetadata.job=8', 'identity=single', 'until=2020-01-01', `before=${id}`])
    assert.deepEqual(await running(`&${query}`), [], query);
});

test('a request that came over TLS is forwarded, and gets wss URLs', async () => {
  const args = ['--cacert', own.ca, '-H', `Authorization: Bearer ${b.key}`];
  const shown = JSON.parse(await mustRun('curl', [...args, `https://127.0.0.1:${b.port}${path}`]));
  assert.equal(shown.connectUrl, connectUrl.replace('ws:', 'wss:'));
  const secure = await BareClient.connect(shown.connectUrl, { ca: fs.readFileSync(own.ca) });
  assert.equal((await secure.send('Vitrine.getSession')).id, id);
  await secure.close();
});

test("a client without the fleet's key may neither forward nor ask what a node runs", async () => {
  await mustRun(BIN, ['fleet', 'certificate', fleet.secrets]);
  const ask = (route, ...more) =>
    run('curl', [
      ...['-sS', '--cacert', `${fleet.secrets}/fleet.crt`, '--connect-to', `::127.0.0.1:${a.port}`],
      ...['-H', `Authorization: Bearer ${a.key}`, ...more, route],
    ]);
  const [hop, call] = [
    ['-H', 'Vitrine-Forwarded: b'],
    ['-H', 'Vitrine-Call: a -'],
  ];
  for (const base of ['http://a.test', 'https://fleet.vitrine.internal']) {
    assert.match((await ask(`${base}${path}/control`)).all, /"tabs"/);
    assert.match((await ask(`${base}${path}/control`, ...hop)).all, /this fleet's certificate/);
    assert.match((await ask(`${base}/v1/nodes/self/live`, ...call)).all, /for the other nodes/);
  }
  const foreign = ['--cert', own.settings.certificate, '--key', own.settings.key];
  const refused = await ask(
    'https://fleet.vitrine.internal/v1/nodes/self/live',
    ...call,
    ...foreign,
  );
  assert.notEqual(refused.status, 0);
  assert.equal(refused.stdout, '');
  assert.match((await ask('https://a.test/healthz')).stderr, /unrecognized name/);
});

test("the fleet's certificate stays the same when the signing key changes", async () => {
  const folder = tempFolder();
  await mustRun(BIN, ['fleet', 'secrets', folder]);
  const first = fs.readFileSync(`${folder}/fleet.crt`, 'utf8');
  fs.rmSync(`${folder}/fleet.crt`);
  await mustRun(BIN, ['fleet', 'secrets', folder, '--rotate']);
  await mustRun(BIN, ['fleet', 'certificate', folder]);
  assert.equal(fs.readFileSync(`${folder}/fleet.crt`, 'utf8'), first);
  assert.match((await run(BIN, ['fleet', 'certificate', tempFolder()])).stderr, /server\.key/);
});

test("the console shows another node's session, watches it and decides its approval", async (t) => {
  const page = await openConsole(t, browser, b, { key: operator });
  const paid = client.evaluate(`fetch('/transfer', { method: 'POST' }).then((r) => r.status)`);
  await page.getByText('1 approval waiting').waitFor();
  assert.deepEqual(await b.api('GET', '/v1/approvals', undefined, narrow), []);
  await shows(page.locator('.tile img'), [255, 0, 0]);
  await screenshots(page, 'fleet-wall');
  await page.getByText('admin on a').click();
  await shows(page.locator('.browser canvas'), [255, 0, 0]);
  await page.getByText('node a').waitFor();
  await screenshots(page, 'fleet-live');
  await page.getByRole('button', { name: 'Approve', exact: true }).click();
  assert.equal(await paid, 200);
});

test('nothing that has passed between the nodes can be read on the wire', async () => {
  const wire = tap.recorded();
  assert.ok(wire.length > 2e7 + (24 << 20));
  const token = connectUrl.split('/').at(-1);
  const protocols = ['HTTP/1.', 'Runtime.evaluate', 'xxxxxxxx', 'cookie:', 'RFB 003', '"sessions"'];
  for (const text of [b.key, operator, token, id, ...protocols])
    assert.ok(!wire.includes(text), text);
});

test("a node sends nothing to another fleet's node, or to a plain server, at its peer's address", async (t) => {
  const other = newFleet();
  t.after(() => other.stop());
  const namesake = await other.start('a');
  const plain = await Server.start({ args: ['--pool', '0'] });
  t.after(() => plain.stop());
  t.after(() => (tap.target = () => a.port));
  for (const { port } of [namesake, plain]) {
    tap.target = () => port;
    const { status, body } = await b.request('GET', `${path}/control`);
    assert.equal(status, 503);
    assert.match(body.message, /node, a, does not answer/);
  }
  await until(
    async () => (await running(), /not have this fleet's cert/.test(b.output)),
    'the log',
  );
  assert.ok(!tap.recorded().includes(b.key));
  tap.target = () => a.port;
  await until(async () => (await running())[0]?.attention, 'node a again');
});

test('limits count the sessions of the whole fleet, and a full node tells clients to try another', async () => {
  const second = await a.create({ identity: 'single' });
  await until(async () => (await running()).length === 2, 'both');
  const over = await b.request('POST', '/v1/sessions', { body: { identity: 'single' } });
  assert.match(over.body.message, /its limit of 1 sessions/);
  await until(async () => (await a.api('GET', '/v1/nodes'))[1]?.hasRoom, 'room at b');
  const full = await a.request('POST', '/v1/sessions', { body: {} });
  assert.deepEqual([full.status, full.headers.get('retry-after')], [503, '2']);
  assert.equal((await b.release(second.id)).sealed, true);
  await until(async () => {
    const before = tap.connections;
    await b.bytes(`/v1/sessions/${second.id}/actions`);
    return tap.connections === before;
  }, 'the sealed session to come from the bucket');
});

test('a node that hangs does not hide the sessions of the others, and a lost session says so', async (t) => {
  const c = await fleet.start('c');
  const doomed = await c.create({ keepAlive: true });
  await until(async () => (await running()).length === 2, "c's session");
  c.process.kill('SIGSTOP');
  t.after(() => c.stop('SIGKILL'));
  const hung = b.request('GET', `/v1/sessions/${doomed.id}/control`);
  await until(async () => {
    const list = await running();
    assert.ok(list.find((each) => each.id === id).attention);
    return list.length === 1;
  }, "c's session to go");
  assert.ok([409, 503].includes((await hung).status));
  const page = await openConsole(t, browser, b, { hash: `#/sessions/${doomed.id}` });
  await page.getByText('This session was lost with its node').waitFor();
  await screenshots(page, 'fleet-lost');
});

test('draining nodes take nothing new, and wait for their sessions and agents', async () => {
  a.process.kill('SIGTERM');
  await until(() => a.output.includes('taking no new sessions'), 'the signal');
  assert.equal((await a.request('GET', '/readyz')).status, 503);
  const refused = await a.request('POST', '/v1/sessions', { body: {} });
  assert.deepEqual([refused.status, refused.headers.get('retry-after')], [503, '2']);
  b.process.kill('SIGTERM');
  await until(async () => (await b.api('GET', '/v1/nodes'))[0].state === 'draining', 'the news');
  assert.equal(await client.evaluate('1 + 1'), 2);
  assert.equal((await b.release(id)).endReason, 'released');
  assert.deepEqual([(await a.exited)[0], (await b.exited)[0]], [0, 0]);
  await (await fleet.start('d')).assertVerifies(id);
});
