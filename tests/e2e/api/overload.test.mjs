// Overload: a server at its session limit, one that stops, and peers that are slow or never read.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { after, test } from 'node:test';
import { bareTab } from '../../support/clients.mjs';
import { statusOf } from '../../support/processes.mjs';
import { SANITIZED, Server, until } from '../../support/server.mjs';

const server = await Server.start({
  args: ['--pool', '1', '--max-sessions', '1'],
  config: { queueLength: 4, queueSeconds: 120 },
});
after(() => server.stop());
const keyOf = async (name) => (await server.api('POST', '/v1/keys', { name, role: 'agent' })).key;
const metric = async (name) =>
  Number(String(await server.bytes('/metrics')).match(`\nvitrine_${name} (.*)`)[1]);
const queued = (length) =>
  until(async () => (await metric('queue_length')) === length, `${length} to wait`);

/** Connections that send `text` and read nothing. They are closed when the test `t` ends. */
async function crowd(t, count, text) {
  const sockets = [];
  t.after(() => sockets.forEach((socket) => socket.destroy()));
  while (sockets.length < count) {
    const socket = net.connect(server.port, '127.0.0.1').on('error', () => {});
    sockets.push(socket.pause());
    await once(socket, 'connect');
    socket.write(text);
  }
  return sockets;
}

test('API keys take turns in the queue, and a key that fills it loses places to others', async () => {
  const [greedy, modest] = [await keyOf('greedy'), await keyOf('modest')];
  const first = await server.create({}, greedy);
  assert.equal((await server.request('GET', '/readyz')).status, 503);
  const outcomes = [];
  const ask = async (name, key) => {
    const { status, body, headers } = await server.request('POST', '/v1/sessions', { key });
    outcomes.push(status === 201 ? name : `${name} ${status} ${headers.get('retry-after')}`);
    if (status === 201) await server.release(body.id);
    else assert.match(body.message, /queue is full.*maxSessions/);
  };
  const asked = [];
  for (const n of [1, 2, 3, 4]) {
    asked.push(ask(`g${n}`, greedy));
    await queued(n);
  }
  await ask('g5', greedy);
  for (const n of [1, 2]) {
    asked.push(ask(`m${n}`, modest));
    await until(() => outcomes.length === 1 + n, 'one to make way');
  }
  await server.release(first.id);
  await Promise.all(asked);
  assert.deepEqual(outcomes, ['g5 429 2', 'g4 429 2', 'g3 429 2', 'g1', 'm1', 'g2', 'm2']);
});

test('a client that leaves the queue gets no session, and one that stays connects', async (t) => {
  const first = await server.create();
  const [leaver] = await crowd(
    t,
    1,
    `POST /v1/sessions HTTP/1.1\r\nAuthorization: Bearer ${server.key}\r\n\r\n`,
  );
  await queued(1);
  leaver.destroy();
  await queued(0);
  const joining = bareTab(`ws://127.0.0.1:${server.port}/connect?apiKey=${server.key}`);
  await queued(1);
  await server.release(first.id);
  await (await joining).send('Browser.close');
  assert.equal((await server.api('GET', '/v1/sessions'))[1].id, first.id);
});

test('the wait has a limit; SIGTERM lets sessions finish, and ends those that do not', async () => {
  const own = await Server.start({
    args: ['--pool', '0', '--max-sessions', '2'],
    config: { queueSeconds: 1, drainSeconds: 600 },
  });
  const sessions = [await own.create(), await own.create()];
  const [quick, slow] = await Promise.all(sessions.map(({ connectUrl }) => bareTab(connectUrl)));
  assert.match((await own.request('POST', '/v1/sessions')).body.message, /within queueSeconds/);
  const stopped = own.stop('SIGTERM');
  await until(() => own.output.includes('taking no new sessions'), 'the drain');
  const refused = await own.request('POST', '/v1/sessions');
  assert.deepEqual([refused.status, refused.headers.has('retry-after')], [503, true]);
  assert.equal(await quick.evaluate('1 + 1'), 2);
  await quick.send('Browser.close');
  assert.equal(await slow.evaluate('2 + 2'), 4);
  own.process.kill('SIGTERM');
  assert.equal((await slow.closed).reason, 'serverStopped');
  assert.equal(await stopped, 0);
  const next = await Server.start({
    data: own.data,
    args: ['--pool', '0'],
    config: { drainSeconds: 1 },
  });
  assert.equal((await next.get(sessions[0].id)).endReason, 'browserClosed');
  for (const { id } of sessions) await next.assertVerifies(id);
  const late = await bareTab((await next.create()).connectUrl);
  assert.equal(await next.stop('SIGTERM'), 0);
  assert.equal((await late.closed).reason, 'serverStopped');
});

test('too many headers, parameters or levels are refused by name', async () => {
  const many = (count) =>
    Object.fromEntries(Array.from({ length: count }, (_, i) => [`x${i}`, '']));
  const nested = (levels) =>
    `{"userMetadata": {"a": ${'['.repeat(levels - 2)}${']'.repeat(levels - 2)}}, "identity": "none"}`;
  for (const [method, route, options, status, message] of [
    ['GET', '/healthz', { headers: many(80) }, 200],
    ['GET', '/healthz', { headers: many(101) }, 413, /100 headers/],
    ['GET', `/healthz?${new URLSearchParams(many(100))}`, {}, 200],
    ['GET', `/healthz?${new URLSearchParams(many(101))}`, {}, 413, /100 parameters/],
    ['POST', '/v1/sessions', { body: nested(32) }, 404, /no identity/],
    ['POST', '/v1/sessions', { body: nested(33) }, 400, /32 levels/],
    ['PUT', '/json/new', { body: 'x'.repeat(17000), key: null }, 413, /16384 bytes/],
  ]) {
    const answer = await server.request(method, route, options);
    assert.equal(answer.status, status, JSON.stringify(answer.body));
    assert.match(answer.body.message ?? '', message ?? /^$/);
  }
});

test('past the limit, half-open connections are closed in favour of a client with a request', async (t) => {
  await crowd(t, 4300, 'GET /healthz HTTP/1.1\r\nX: ');
  const [late] = await crowd(t, 1, 'GET /healthz HTTP/1.1\r\n\r\n');
  assert.match(String((await once(late.resume(), 'data'))[0]), /^HTTP\/1.1 200/);
  assert.ok((await metric('server_descriptors')) < 4096 + 100);
});

test('peers that never read, or never finish a body, cost bounded memory', async (t) => {
  const head = `POST /v1/sessions HTTP/1.1\r\nAuthorization: Bearer ${server.key}\r\nContent-Length: 1000000\r\n\r\n`;
  const senders = await crowd(t, 400, Buffer.from(head.padEnd(900000)));
  await crowd(t, 100, 'GET /console.js HTTP/1.1\r\n\r\n'.repeat(200));
  await until(
    () => senders.filter((socket) => socket.resume().closed).length > 250,
    'the slowest to be dropped',
  );
  const peakMb = parseInt(statusOf(server.process.pid, 'VmHWM')) / 1000;
  assert.ok(SANITIZED || peakMb < 250, `${peakMb} MB`);
  await server.release((await server.create()).id);
});

test('one key cannot take every connection', async (t) => {
  const key = await keyOf('hog');
  const sockets = await crowd(
    t,
    1030,
    `POST /v1/sessions HTTP/1.1\r\nAuthorization: Bearer ${key}\r\nContent-Length: 9\r\n\r\n`,
  );
  // The test sends no request until the idle connections have every place, or it would take one.
  let refused = 0;
  for (const socket of sockets) socket.resume().once('data', () => refused++);
  await until(() => refused === 6, 'the refusals');
  const { body } = await server.request('GET', '/v1/sessions', { key });
  assert.match(body.message, /1024 requests/);
  await server.api('GET', '/v1/sessions');
});
