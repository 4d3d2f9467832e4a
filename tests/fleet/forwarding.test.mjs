// Node b answers every request for a session that runs on node a.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { after, test } from 'node:test';
import { bareTab, refusedUpgrade } from '../support/clients.mjs';
import { launchOperator, openConsole, screenshots, shows } from '../support/console.mjs';
import { until } from '../support/server.mjs';
import { colourPage, startSite } from '../support/site.mjs';
import { newFleet } from './nodes.mjs';

// Node a is reached through a tap, which keeps what other nodes send it.
let tapped = '';
const tap = net.createServer({ allowHalfOpen: true }, (near) => {
  const far = net.connect({ port: a.port, host: '127.0.0.1', allowHalfOpen: true });
  near.on('data', (data) => (tapped += data.toString('latin1', 0, 4096)));
  near.on('error', () => far.destroy()).pipe(far);
  far.on('error', () => near.destroy()).pipe(near);
});
await once(tap.unref().listen(0, '127.0.0.1'), 'listening');

const site = await startSite({ '/red': colourPage('#f00', '<title>Red</title>') });
const fleet = newFleet();
const config = { maxSessions: 2, fleet: { address: `127.0.0.1:${tap.address().port}` } };
const [a, b, browser] = await Promise.all([
  fleet.start('a', { config }),
  fleet.start('b'),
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

test('a forwarded connection carries one request to the node of the session, and is not forwarded again', async () => {
  const get = (route, more = '') =>
    `GET ${route} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer ${b.key}\r\n${more}\r\n`;
  const reply = await rawExchange(b, get('/healthz') + get(`${path}/control`) + get('/v1/keys'));
  assert.equal(reply.match(/HTTP\/1.1 200/g).length, 2);
  assert.match(reply, /Connection: close.*"tabs"/s);
  assert.ok(tapped.includes(`${path}/control`) && !tapped.includes('/v1/keys'));
  const second = get(`${path}/control`, 'Vitrine-Forwarded: c\r\nConnection: close\r\n');
  assert.match(await rawExchange(b, second), /^HTTP\/1.1 503/);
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

test('only a node may list the live sessions of another, and a replayed call soon expires', async () => {
  assert.equal((await a.request('GET', '/v1/nodes/self/live')).status, 403);
  const call = tapped.match(/GET \/v1\/nodes\/self\/live[^]*?\r\n\r\n/g).at(-1);
  assert.match(await rawExchange(a, call.replace('Call: ', 'Call: 0')), /^HTTP\/1.1 403/);
  await until(async () => /\r\n{"ticket":"[^"]*"}$/.test(await rawExchange(a, call)), 'the lapse');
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
    tapped = '';
    await b.bytes(`/v1/sessions/${second.id}/actions`);
    return !tapped.includes(second.id);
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
