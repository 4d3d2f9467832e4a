// HAProxy's rules, as its image starts it: with stand-ins for the nodes and for the cluster's DNS.
import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import { once } from 'node:events';
import http from 'node:http';
import { after, beforeEach, test } from 'node:test';
import WebSocket, { WebSocketServer } from 'ws';
import { bareTab } from '../../support/clients.mjs';
import { BIN, Server, mustRun, run, tempFile, tempFolder, until } from '../../support/server.mjs';
import { makeCertificates } from '../../support/site.mjs';
import { startWireTap } from '../../support/wire.mjs';
import { BUCKETS, CREDENTIALS, startStore } from '../store.mjs';
import { DEPLOY, isSeenFull, startDaemon, statusOf } from './support.mjs';

const START = `${DEPLOY}/haproxy/start-balancer`;
const FRONT = '127.0.0.1:9400';
const SECRET = 'notforthelog';

async function startNode(number) {
  const node = { name: `n${number}`, starts: 0 };
  const server = http.createServer((request, response) => {
    const isStart = request.method === 'POST' && request.url === '/v1/sessions';
    node.starts += isStart;
    if (isStart && node.dies) return request.socket.destroy();
    const isRefused = request.url === '/readyz' ? node.isFull : isStart && node.refuses;
    response.writeHead(isRefused ? 503 : 200, {
      scheme: request.headers['x-forwarded-proto'] ?? '',
    });
    request.resume().on('end', () => response.end(node.name));
  });
  const verifyClient = (_, done) => done(!node.refuses, 503);
  new WebSocketServer({ server, verifyClient }).on('connection', (socket) =>
    socket.on('message', () => socket.send(node.name)),
  );
  server.on('connection', (socket) => socket.unref());
  await once(server.unref().listen(9444, `127.0.0.${10 + number}`), 'listening');
  return Object.assign(node, { server });
}
const nodes = await Promise.all([0, 1, 2].map(startNode));

const dns = dgram.createSocket('udp4').on('message', (query, from) => {
  const end = query.indexOf(0, 12) + 5;
  const number = Number(query.toString('latin1', 12, end).match(/vitrine-(\d+)/)?.[1]);
  const answers = nodes[number] && query.readUInt16BE(end - 4) === 1 ? 1 : 0;
  const head = [
    query[0],
    query[1],
    0x81,
    nodes[number] ? 0x80 : 0x83,
    0,
    1,
    0,
    answers,
    0,
    0,
    0,
    0,
  ];
  const record = answers ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 5, 0, 4, 127, 0, 0, 10 + number] : [];
  dns.send(Buffer.from([...head, ...query.subarray(12, end), ...record]), from.port, from.address);
});
await once(dns.unref().bind(53, '127.0.0.1'), 'listening');

const start = (env, port = 9444) =>
  startDaemon(START, [`vitrine-{}.nodes.test:${port}`, '100'], { env: { ...process.env, ...env } });
const haproxy = start({ BALANCER_LISTEN: FRONT });
after(() => haproxy.kill());

const ask = async (route, options) => (await fetch(`http://${FRONT}${route}`, options)).text();
const create = () => ask('/v1/sessions', { method: 'POST', body: '{}' });
async function connect(route) {
  const socket = new WebSocket(`ws://${FRONT}${route}`);
  await once(socket, 'open');
  const name = async () => (socket.send('?'), String((await once(socket, 'message'))[0]));
  return { name, close: () => socket.terminate() };
}
async function askBySocket(route) {
  const socket = await connect(route);
  return socket.name().finally(socket.close);
}
/** Sends twelve requests, and returns the nodes that answered. */
async function spread(request) {
  const names = new Set();
  for (let i = 0; i < 12; i++) names.add(await request().catch((error) => error.message));
  return [...names].sort().join();
}
const comesTo = (request, names) => until(async () => (await spread(request)) === names, names);
const hasRoom = (names) => comesTo(() => ask('/readyz'), names);

beforeEach(async () => {
  assert.equal(haproxy.exitCode, null, haproxy.output());
  for (const node of nodes) node.isFull = node.refuses = node.dies = false;
  await until(() => !nodes.some(({ name }) => isSeenFull(haproxy.output(), name)), 'room');
  await hasRoom('n0,n1,n2');
  await comesTo(() => ask('/v1/sessions'), 'n0,n1,n2');
});

test('a full node gets no new session, but all that names it', async () => {
  nodes[1].isFull = true;
  await until(() => isSeenFull(haproxy.output(), 'n1'), 'the health check');
  assert.equal(await spread(create), 'n0,n2');
  assert.equal(await spread(() => ask('/v1/identities/a/login', { method: 'POST' })), 'n0,n2');
  for (const route of ['/connect', '/', '/chromium', '/chrome/'])
    assert.equal(await spread(() => askBySocket(`${route}?apiKey=${SECRET}`)), 'n0,n2', route);
  for (const route of [
    ...['/v1/sessions/n1-a', '/v1/sessions/n1-a/video', '/v1/approvals/n1-a-1'],
    ...[`/devtools/browser/n1-a-${SECRET}/json`, `/json/list?token=n1-a-${SECRET}`],
  ])
    assert.equal(await spread(() => ask(route)), 'n1', route);
  const headers = { authorization: `Bearer n1-a-${SECRET}` };
  assert.equal(await spread(() => ask('/json', { headers })), 'n1');
  for (const route of [`/devtools/browser/n1-a-${SECRET}`, '/v1/sessions/n1-a/vnc'])
    assert.equal(await spread(() => askBySocket(route)), 'n1', route);
});

test('any node answers when all are full, and for a name that is down or unknown', async () => {
  for (const node of nodes) node.isFull = true;
  await until(() => haproxy.output().includes('room has no server'), 'a full fleet');
  for (const route of ['/', '/v1/sessions', '/v1/sessions/n50-a', '/v1/sessions/other-a'])
    assert.equal(await spread(() => ask(route)), 'n0,n1,n2', route);
  assert.equal(await spread(create), 'n0,n1,n2');
});

test('a start that was refused is tried elsewhere, and one that may have happened is not', async () => {
  nodes[0].refuses = true;
  assert.equal(await spread(create), 'n1,n2');
  assert.equal(await spread(() => askBySocket('/connect')), 'n1,n2');
  for (const node of nodes) Object.assign(node, { dies: true, starts: 0 });
  const answer = await mustRun('curl', ['--data', '{}', `http://${FRONT}/v1/sessions`]);
  assert.match(JSON.parse(answer).message, /may have taken effect/);
  assert.equal(nodes[0].starts + nodes[1].starts + nodes[2].starts, 1);
});

test('a node that appears in the DNS is used, and no request fails when it goes', async () => {
  nodes.push(await startNode(3));
  await hasRoom('n0,n1,n2,n3');
  await comesTo(() => ask('/v1/sessions/n3-a'), 'n3');
  const { server } = nodes.pop();
  server.close().closeAllConnections();
  assert.match(await spread(() => ask('/v1/sessions/n3-a')), /^(n[012],?)+$/);
  assert.match(await spread(create), /^(n[012],?)+$/);
});

test('a reload keeps sockets', async () => {
  const socket = await connect('/devtools/browser/n2-a-b');
  const loads = () => haproxy.output().split('Loading success').length;
  const earlier = loads();
  haproxy.kill('SIGUSR2');
  await until(() => loads() > earlier, 'the reload');
  assert.equal(await socket.name(), 'n2');
  socket.close();
});

test('with a certificate it speaks TLS, and tells the node so', async (t) => {
  const { ca, tls } = await makeCertificates(['127.0.0.1']);
  const BALANCER_CERTIFICATE = tempFile('site.pem', tls.cert + tls.key);
  const secure = start({ BALANCER_LISTEN: '127.0.0.1:9401', BALANCER_CERTIFICATE });
  t.after(() => secure.kill());
  const args = ['--fail', '--include', '--cacert', tempFile('ca', ca), 'https://127.0.0.1:9401/'];
  await until(async () => (await run('curl', args)).status === 0, 'the TLS port');
  assert.match(await mustRun('curl', args), /^scheme: https/m);
});

test("with the fleet's certificate it encrypts its hop to a real node, and uses no other fleet's", async (t) => {
  const [secrets, foreign, store] = [tempFolder(), tempFolder(), await startStore()];
  for (const folder of [secrets, foreign]) await mustRun(BIN, ['fleet', 'secrets', folder]);
  const endpoint = `http://127.0.0.1:${store.port}`;
  const node = await Server.start({
    args: ['--pool', '0'],
    config: { node: 'n0', fleet: { bucket: `s3://${BUCKETS.plain}/hop`, endpoint, secrets } },
    env: CREDENTIALS,
  });
  const tap = await startWireTap(() => node.port, { host: '127.0.0.10', port: 9445 });
  const balancerOf = (folder, port) => {
    const env = {
      BALANCER_LISTEN: `127.0.0.1:${port}`,
      BALANCER_FLEET_CERTIFICATE: `${folder}/fleet.crt`,
    };
    const url = `http://127.0.0.1:${port}`;
    return Object.assign(new Server(), { url, key: node.key, daemon: start(env, 9445) });
  };
  const [ours, theirs] = [balancerOf(secrets, 9402), balancerOf(foreign, 9403)];
  t.after(async () => {
    for (const { daemon } of [ours, theirs]) daemon.kill();
    await node.stop();
    await store.kill();
  });

  await until(async () => (await statusOf(`${ours.url}/readyz`)) === 200, 'the node');
  const { connectUrl } = await ours.create();
  assert.ok(connectUrl.startsWith('ws://127.0.0.1:9402/'), connectUrl);
  assert.equal((await (await bareTab(connectUrl)).evaluate(`'x'.repeat(1e6)`)).length, 1e6);
  await until(() => /alive\/n0 is DOWN.*SSL handshake/.test(theirs.daemon.output()), 'the check');
  assert.equal((await theirs.request('GET', '/v1/sessions')).status, 503);
  assert.ok(tap.recorded().length > 1e6);
  for (const text of [node.key, 'HTTP/1', 'xxxxxxxx']) assert.ok(!tap.recorded().includes(text));
});

test('its log has requests, but no key or token', () => {
  assert.ok(haproxy.output().includes('GET 101 alive/n1'));
  assert.ok(!haproxy.output().includes(SECRET));
});

test('wrong arguments get the usage', async () => {
  for (const args of [[], ['a.test:9444', '3'], ['a{}.test:9444', '0'], ['a/{}:9444', '3']])
    assert.match((await run(START, args)).stderr, /^usage/, args.join());
});

test('told to stop, it takes no more and serves its sockets to their end', async () => {
  const socket = await connect('/devtools/browser/n2-a-b');
  haproxy.kill('SIGUSR1');
  await until(async () => !(await statusOf(`http://${FRONT}/`)), 'the port to close');
  assert.equal(await socket.name(), 'n2');
  socket.close();
  await until(() => haproxy.exitCode !== null, 'its exit');
});
