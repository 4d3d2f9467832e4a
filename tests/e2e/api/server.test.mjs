// The HTTP API, keys, limits and the life of a session.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { after, test } from 'node:test';
import { BareClient, bareTab, openBare, refusedUpgrade } from '../../support/clients.mjs';
import { allProcesses, descendants, isAlive } from '../../support/processes.mjs';
import { BIN, Server, letTimePass, run, tempFolder, until } from '../../support/server.mjs';

const server = await Server.start({ args: ['--pool', '1', '--max-sessions', '4', '--show-url'] });
after(() => server.stop());
const ws = `ws://127.0.0.1:${server.port}`;

async function exchange(text) {
  let answer = '';
  for await (const chunk of net.connect(server.port, '127.0.0.1').end(text)) answer += chunk;
  return answer;
}

// The last test's session starts here, since it takes half a minute to end.
const dropped = await server.create();
(await BareClient.connect(dropped.connectUrl)).socket.terminate();

test('the first start makes private keys, and the catalog holds only a hash', () => {
  assert.equal(fs.statSync(`${server.data}/admin.key`).mode & 0o777, 0o600);
  assert.match(fs.readFileSync(`${server.data}/admin.key`, 'utf8'), /^\S{40,}\n$/);
  for (const name of fs.readdirSync(server.data).filter((name) => name.startsWith('catalog')))
    assert.ok(!fs.readFileSync(`${server.data}/${name}`).includes(server.key), name);
  assert.ok(!server.output.includes(server.key));
});

test('the URL that the server prints works, for the default identity alone', async () => {
  const url = server.output.match(/ws:\/\/\S+apiKey=\w+/)[0];
  const client = await bareTab(url);
  assert.equal(await client.evaluate('6 * 7'), 42);
  await client.send('Browser.close');
  await server.identity('other');
  assert.equal((await refusedUpgrade(`${url}&identity=other`)).status, 403);
});

test('only the health checks need no key', async () => {
  for (const route of ['/healthz', '/readyz'])
    assert.equal((await server.request('GET', route, { key: null })).status, 200);
  const session = `/v1/sessions/${dropped.id}`;
  const routes = [
    ...['', '/actions', '/video', '/evidence', '/files', '/files/x'].map((rest) => [
      'GET',
      session + rest,
    ]),
    ['GET', '/v1/sessions'],
    ['POST', '/v1/sessions'],
    ['POST', session],
    ['POST', '/v1/exports'],
    ['GET', '/v1/identities'],
    ['GET', '/v1/identities/default'],
    ['PUT', '/v1/identities/x'],
    ['DELETE', '/v1/identities/x'],
    ['GET', `/v1/sessions?apiKey=${server.key}`],
    ['GET', '/unknown'],
  ];
  for (const [method, route] of routes) {
    for (const key of [null, 'vk_wrong']) {
      const { status, body } = await server.request(method, route, { key });
      assert.deepEqual([status, body.error], [401, 'unauthorized'], `${method} ${route}`);
    }
  }
  const wrongToken = dropped.connectUrl.replace(/.$/, (last) => (last === '0' ? '1' : '0'));
  for (const url of [
    `${ws}/connect`,
    `${ws}/?token=wrong`,
    wrongToken,
    `${ws}/devtools/browser/${dropped.id}`,
  ])
    assert.equal((await refusedUpgrade(url)).status, 401, url);
  const headers = { 'x-bb-api-key': server.key };
  assert.equal((await server.request('GET', '/v1/sessions', { key: null, headers })).status, 200);
});

test('a web page cannot use the server, even with a key or a connect URL', async () => {
  for (const origin of [
    'https://page.test',
    'null',
    'http://127.0.0.1:1',
    `http://rebound.test:${server.port}`,
  ]) {
    const headers = origin.includes('rebound') ? { host: `rebound.test:${server.port}` } : {};
    assert.equal((await refusedUpgrade(dropped.connectUrl, { origin, headers })).status, 403);
    assert.equal(
      (await refusedUpgrade(`${ws}/connect?apiKey=${server.key}`, { origin, headers })).status,
      403,
    );
    const answer = await server.request('POST', '/v1/sessions', { headers: { origin } });
    assert.equal(answer.status, 403);
    assert.equal(answer.headers.get('access-control-allow-origin'), null);
  }
});

test('a session has the fields of the contract, and a release answers once it is sealed', async () => {
  const options = {
    timeout: 120,
    userMetadata: { job: 'ü' },
    browserSettings: { viewport: { width: 801, height: 603 } },
  };
  const session = await server.create(options);
  assert.match(session.connectUrl, new RegExp(`^${ws}/devtools/browser/local-`));
  assert.deepEqual(
    [session.status, session.identity, session.sealed, session.userMetadata],
    ['RUNNING', 'default', false, { job: 'ü' }],
  );
  assert.equal(Date.parse(session.expiresAt) - Date.parse(session.createdAt), 120000);
  const client = await bareTab(session.connectUrl);
  assert.deepEqual(await client.evaluate('[innerWidth, innerHeight]'), [801, 603]);
  assert.equal((await server.get(session.id)).usage.commands, 3);
  assert.equal((await server.request('GET', `/v1/sessions/${session.id}/evidence`)).status, 409);

  const ended = await server.release(session.id);
  assert.deepEqual(
    [ended.status, ended.endReason, ended.sealed, ended.connectUrl],
    ['COMPLETED', 'released', true, undefined],
  );
  assert.ok(ended.createdAt <= ended.startedAt && ended.startedAt < ended.endedAt);
  assert.deepEqual(await client.closed, { code: 1000, reason: 'released' });
  assert.deepEqual(await server.release(session.id), ended);
  assert.deepEqual((await server.api('GET', '/v1/sessions?status=completed&limit=1'))[0], ended);
  assert.match((await refusedUpgrade(session.connectUrl)).message, /has ended/);
});

test('a session ends when its last client leaves, unless it has keepAlive', async (t) => {
  const { id, client, connectUrl } = await openBare(t, server);
  const second = await bareTab(connectUrl);
  await client.close();
  assert.equal(await second.evaluate('1'), 1);
  await second.close();
  assert.equal((await server.sealed(id)).endReason, 'clientClosed');
  const kept = await openBare(t, server, { keepAlive: true });
  await kept.client.evaluate('window.kept = true');
  await kept.client.close();
  assert.equal(await (await bareTab(kept.connectUrl)).evaluate('kept'), true);
});

test('the time limit ends a busy session, and the idle limit one that only animates and pings', async (t) => {
  await server.identity('brief', { limits: { timeoutSeconds: 60, idleSeconds: 2 } });
  const busy = await openBare(t, server, { identity: 'brief', timeout: 4 });
  const work = setInterval(() => busy.client.ask('Browser.getVersion'), 200);
  t.after(() => clearInterval(work));
  const idle = await openBare(t, server, { identity: 'brief' });
  await idle.client.evaluate('setInterval(() => (document.body.textContent = Date.now()), 50)');
  const pings = setInterval(() => idle.client.socket.ping(), 200);
  t.after(() => clearInterval(pings));
  for (const [session, reason] of [
    [idle, 'idle'],
    [busy, 'timeout'],
  ]) {
    assert.equal((await session.client.closed).reason, reason);
    const ended = await server.get(session.id);
    assert.deepEqual([ended.status, ended.endReason, ended.sealed], ['TIMED_OUT', reason, true]);
  }
  const longer = await server.request('POST', '/v1/sessions', {
    body: { identity: 'brief', timeout: 61 },
  });
  assert.match(longer.body.message, /at most 60 seconds/);
});

test('a session past the limit of its identity gets a 429 that names the limit', async (t) => {
  await server.identity('single', { limits: { sessions: 1 } });
  await openBare(t, server, { identity: 'single' });
  const second = await server.request('POST', '/v1/sessions', { body: { identity: 'single' } });
  assert.deepEqual([second.status, second.headers.has('retry-after')], [429, true]);
  assert.match(second.body.message, /limits\.sessions/);
});

test('a session takes a browser that was already running, and the pool refills', async (t) => {
  const own = await Server.start(); // the other's pool also counts browsers of other sizes
  t.after(() => own.stop());
  await own.warm();
  const before = allProcesses().map(({ command }) => command);
  const { id } = await own.create();
  assert.ok(before.some((command) => command.endsWith(id)));
  await own.warm();
});

test('bad requests get the cause and the remedy', async () => {
  const cases = [
    ['POST', '/v1/sessions', '{"timeout": 5,}', 400, /line 1, column 15/],
    ['POST', '/v1/sessions', { keepalive: true }, 400, /did you mean "keepAlive"/],
    ['POST', '/v1/sessions', { timeout: '5' }, 400, /timeout: must be a whole number/],
    ['POST', '/v1/sessions', [], 400, /must be an object/],
    ['POST', '/v1/sessions', '['.repeat(100000), 400, /not valid JSON/],
    ['POST', '/v1/sessions', { identity: 'nobody' }, 404, /no identity "nobody"/],
    ['POST', '/v1/sessions', 'x'.repeat(2 << 20), 413, /at most/],
    ['POST', `/v1/sessions/${dropped.id}`, {}, 400, /"status" is missing/],
    ['GET', '/v1/sessions/..%2F..%2Fadmin.key/video', undefined, 404, /no session/],
    ['GET', '/v1/sessions?limit=0', undefined, 400, /limit/],
    ['PATCH', '/v1/sessions', undefined, 405, /PATCH/],
    ['GET', '/connect', undefined, 400, /WebSocket/],
    ['PUT', '/v1/identities/a', { name: 'b' }, 400, /named "b"/],
    ['DELETE', '/v1/identities/default', undefined, 409, /built in/],
  ];
  for (const [method, route, body, status, message] of cases) {
    const answer = await server.request(method, route, { body });
    assert.equal(answer.status, status, route);
    assert.match(answer.body.message, message);
  }
  assert.match(
    (await refusedUpgrade(`${ws}/connect?apiKey=${server.key}&identty=x`)).message,
    /"identity"/,
  );
});

test('pipelined, chunked, oversized and broken HTTP is each answered', async () => {
  const auth = `Host: x\r\nAuthorization: Bearer ${server.key}\r\n`;
  const put = `PUT /v1/identities/piped HTTP/1.1\r\n${auth}`;
  const answers = await exchange(
    `GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n${put}Content-Length: 2\r\n\r\n{}` +
      `${put}Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\nHEAD /healthz HTTP/1.1\r\nHost: x\r\n\r\n`,
  );
  assert.equal(answers.match(/HTTP\/1.1 200/g).length, 4);
  assert.ok(answers.endsWith('\r\n\r\n'));
  assert.match(
    await exchange(`GET /healthz HTTP/1.1\r\nX: ${'x'.repeat(20000)}\r\n\r\n`),
    /^HTTP\/1.1 413/,
  );
  assert.match(await exchange('\x16\x03\x01 not HTTP'), /^HTTP\/1.1 400/);
});

test('clients that vanish in the middle of a request leave nothing open', async () => {
  const own = await Server.start({ args: ['--pool', '0'] });
  const descriptors = () => fs.readdirSync(`/proc/${own.process.pid}/fd`).length;
  const { id } = await own.create();
  const before = descriptors();
  async function vanish(line, rest, moment) {
    const socket = net.connect(own.port, '127.0.0.1').on('error', () => {});
    socket.write(`${line} HTTP/1.1\r\nAuthorization: Bearer ${own.key}\r\n${rest}\r\n`);
    await once(socket, 'connect');
    await moment(socket);
    socket.resetAndDestroy();
  }
  const answered = (socket) => once(socket, 'data');
  await vanish(`GET /v1/sessions/${id}/actions`, 'Accept: text/event-stream\r\n', answered);
  await vanish(
    `POST /v1/sessions/${id}/uploads`,
    'Content-Length: 9999\r\nExpect: 100-continue\r\n',
    answered,
  );
  await own.release(id);
  for (let ms = 0; ms < 10; ms++)
    for (const part of ['evidence', 'video', 'actions'])
      await vanish(`GET /v1/sessions/${id}/${part}`, '', () => letTimePass(ms));
  await until(() => descriptors() <= before, 'the descriptors to close');
  await own.assertVerifies(id);
  await own.stop();
});

test('a second server is refused the data folder and the port', async () => {
  const sameData = await run(BIN, ['serve', '--listen', '127.0.0.1:0', '--data', server.data]);
  assert.deepEqual(
    [sameData.status, /another server is using it/.test(sameData.stderr)],
    [1, true],
  );
  const samePort = await run(BIN, [
    'serve',
    '--listen',
    `127.0.0.1:${server.port}`,
    '--data',
    tempFolder(),
  ]);
  assert.match(samePort.stderr, /already in use.*--listen/);
});

test('SIGINT seals what is running and leaves nothing; keys and records outlive a restart', async () => {
  const first = await Server.start();
  await first.identity('kept');
  const { id, connectUrl } = await first.create();
  const client = await bareTab(connectUrl);
  await first.warm();
  const processes = descendants(first.process.pid);
  assert.equal(await first.stop(), 0);
  assert.equal((await client.closed).reason, 'serverStopped');
  assert.deepEqual(fs.readdirSync(`${first.data}/live`), []);
  await until(() => !processes.some(({ pid }) => isAlive(pid)), 'every process to end');
  const second = await Server.start({ data: first.data, args: ['--pool', '0'] });
  assert.equal(second.key, first.key);
  assert.equal((await second.api('GET', '/v1/identities/kept')).name, 'kept');
  await second.assertVerifies(id);
  await second.stop();
});

test('a catalog from a newer version is refused, and left as it is', async () => {
  const first = await Server.start({ args: ['--pool', '0'] });
  await first.stop();
  const file = `${first.data}/catalog.sqlite`;
  const catalog = fs.readFileSync(file);
  catalog.writeUInt32BE(999, 60);
  fs.writeFileSync(file, catalog);
  for (const name of ['-wal', '-shm']) fs.rmSync(file + name, { force: true });
  const refused = await run(BIN, ['serve', '--listen', '127.0.0.1:0', '--data', first.data]);
  assert.match(refused.stderr, /version 999.*upgrade/);
  assert.deepEqual(fs.readFileSync(file), catalog);
});

test('a session ends 30 s after its last client dropped', async () => {
  const ended = await server.sealed(dropped.id, 60000);
  assert.equal(ended.endReason, 'clientDropped');
  const [left, end] = (await server.log(dropped.id)).slice(-2);
  assert.equal(left.how, 'dropped');
  assert.ok(end.ms - left.ms >= 29900);
});
