// Behind nginx, by the block in docs/proxy.md, and behind anything that cuts silent sockets.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { after, test } from 'node:test';
import { BareClient, bareTab, openBare, refusedUpgrade } from '../../support/clients.mjs';
import { launchOperator, openConsole, shows } from '../../support/console.mjs';
import { snippet } from '../../support/docs.mjs';
import {
  BIN,
  Server,
  mustRun,
  run,
  startProcess,
  tempFile,
  tempFolder,
  until,
} from '../../support/server.mjs';
import { makeCertificates } from '../../support/site.mjs';

const NAME = 'vitrine.localhost'; // Chromium finds it without DNS
const server = await Server.start();
const { ca, tls } = await makeCertificates([NAME, 'localhost']);

// This socket opens first, since the server's first ping takes 20 s. It never answers a ping.
const silent = { session: await server.create(), bytes: Buffer.alloc(0) };
silent.socket = net.connect(server.port, '127.0.0.1');
silent.socket.on('data', (data) => (silent.bytes = Buffer.concat([silent.bytes, data])));
silent.socket.write(
  `GET ${new URL(silent.session.connectUrl).pathname} HTTP/1.1\r\nHost: localhost\r\n` +
    'Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n' +
    `Sec-WebSocket-Key: ${btoa('sixteen bytes ..')}\r\n\r\n`,
);

const spare = net.createServer();
await once(spare.listen(0, '127.0.0.1'), 'listening');
const { port } = spare.address();
await once(spare.close(), 'close');
const folder = tempFolder();
const block = snippet('proxy.md', 'Behind a reverse proxy', {
  'listen 443': `listen 127.0.0.1:${port}`,
  'vitrine.example.com': NAME,
  '/etc/ssl/vitrine.pem': tempFile('site.pem', tls.cert),
  '/etc/ssl/private/vitrine.key': tempFile('site.key', tls.key),
  '127.0.0.1:9444': `127.0.0.1:${server.port}`,
  '/var/log/nginx': folder,
});
const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
const config = tempFile(
  'nginx.conf',
  `daemon off; master_process off; pid ${folder}/pid; events {}
  http { access_log ${folder}/access.log;
  ${temporary.map((kind) => `${kind}_temp_path ${folder}/${kind};`).join('')} ${block} }`,
);
const nginx = startProcess('nginx', ['-e', `${folder}/error.log`, '-c', config], {
  env: { PATH: `${process.env.PATH}:/usr/sbin` },
  stdio: 'inherit',
});
after(() => {
  silent.socket.destroy();
  nginx.kill();
  return server.stop();
});
await until(() => fs.existsSync(`${folder}/pid`), 'nginx');

const base = `https://${NAME}:${port}/browsers`;
const loopback = { address: '127.0.0.1', family: 4 };
const dial = {
  ca,
  lookup: (_, { all }, done) => (all ? done(null, [loopback]) : done(null, loopback.address, 4)),
};

async function through(method, url, headers = { authorization: `Bearer ${server.key}` }) {
  const [response] = await once(https.request(url, { method, headers, ...dial }).end(), 'response');
  const body = await text(response);
  assert.ok(response.statusCode < 300, `${url}: ${body}`);
  return JSON.parse(body);
}

test('every URL that comes through nginx can be dialled as it is', async (t) => {
  const { id, connectUrl } = await through('POST', `${base}/v1/sessions`);
  t.after(() => server.release(id));
  assert.ok(connectUrl.startsWith(`wss://${NAME}:${port}/browsers/devtools/browser/`), connectUrl);
  const json = (method, path) => through(method, connectUrl.replace('wss', 'https') + path, {});
  const [tab] = await json('GET', '/json/list');
  const sockets = [
    connectUrl,
    (await through('GET', `${base}/v1/sessions/${id}`)).connectUrl,
    (await json('GET', '/json/version/')).webSocketDebuggerUrl,
    (await json('PUT', '/json/new')).webSocketDebuggerUrl,
    tab.webSocketDebuggerUrl,
    `wss://${new URL(tab.devtoolsFrontendUrl).searchParams.get('wss')}`,
  ];
  for (const url of sockets) {
    const client = await BareClient.connect(url, dial);
    assert.equal((await client.send('Vitrine.getSession')).id, id, url);
  }
  const log = fs.readFileSync(`${folder}/access.log`, 'utf8');
  assert.doesNotMatch(log, /devtools/);
});

test('Playwright starts a session through nginx', async () => {
  const url = `https://localhost:${port}/browsers`;
  const input = `import { chromium } from 'playwright-core';
    const browser = await chromium.connectOverCDP('${url}/connect?apiKey=${server.key}');
    console.log(await browser.contexts()[0].pages()[0].evaluate('"x".repeat(3e6)').then((x) => x.length));
    await browser.close();`;
  const env = { NODE_EXTRA_CA_CERTS: tempFile('ca.pem', ca) };
  const cwd = new URL('../..', import.meta.url);
  const printed = await mustRun(process.execPath, ['--input-type=module'], { input, env, cwd });
  assert.match(printed, /3000000/);
});

test('the console signs in and shows a live view through nginx', async (t) => {
  const { id, client } = await openBare(t, server);
  await client.evaluate('document.body.style.background = "#00f"');
  const browser = await launchOperator();
  const options = { key: server.key, hash: `#/sessions/${id}`, ignoreHTTPSErrors: true };
  const page = await openConsole(t, browser, { url: base }, options);
  t.after(() => browser.close());
  await shows(page.locator('canvas'), [0, 0, 255]);
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.secure, cookie.path], [true, '/browsers/v1']);
});

test('forwarded headers shape a URL only if they are well formed', async () => {
  const own = `ws://127.0.0.1:${server.port}`;
  for (const [forwarded, expected] of [
    [{ proto: 'https', host: 'A.test' }, 'wss://a.test:443'],
    [{ proto: 'https, http', host: 'a.test, b.test', port: '8443' }, 'wss://a.test:8443'],
    [{ host: '[::1]:81', port: '82', prefix: '/a/b/' }, 'ws://[::1]:81/a/b'],
    [{ host: 'a.test', port: '65536', proto: 'javascript' }, 'ws://a.test:80'],
    [{ host: '"><b>' }, own],
    ...['a', '//a.test', '/a/../b', '/a?b', '/a#b', '/a b', '/%2e', `/${'a'.repeat(200)}`].map(
      (prefix) => [{ prefix }, own],
    ),
  ]) {
    const headers = Object.fromEntries(
      Object.entries(forwarded).map(([name, value]) => [`x-forwarded-${name}`, value]),
    );
    const { body } = await server.request('GET', `/v1/sessions/${silent.session.id}`, { headers });
    assert.equal(body.connectUrl.split('/devtools/')[0], expected, JSON.stringify(forwarded));
  }
});

test('publicUrl overrules the headers, and its origin may open a socket', async (t) => {
  const withUrl = (publicUrl) => ['--config', tempFile('c.json', JSON.stringify({ publicUrl }))];
  const args = ['serve', '--data', tempFolder(), ...withUrl('https://a.test/a b')];
  assert.match((await run(BIN, args)).all, /publicUrl.*a path of/);
  const fixed = await Server.start({ args: ['--pool', '0', ...withUrl('https://a.test/here/')] });
  t.after(() => fixed.stop());
  const headers = { 'x-forwarded-host': 'b.test' };
  const { connectUrl } = (await fixed.request('POST', '/v1/sessions', { headers })).body;
  assert.match(connectUrl, /^wss:\/\/a\.test:443\/here\/devtools\//);
  const direct = connectUrl.replace(/.*\/here/, `ws://127.0.0.1:${fixed.port}`);
  await BareClient.connect(direct, { origin: 'https://a.test' });
  for (const origin of ['http://a.test', 'https://a.test:444', 'https://b.test'])
    assert.equal((await refusedUpgrade(direct, { origin })).status, 403);
});

test('a ping is answered while a command waits for a person', async (t) => {
  const { id, connectUrl } = await server.create();
  t.after(() => server.release(id));
  const client = await bareTab(connectUrl);
  await server.api('POST', `/v1/sessions/${id}/control`, { action: 'take' });
  client.ask('Browser.getVersion');
  client.socket.ping('there?');
  assert.equal(String((await once(client.socket, 'pong'))[0]), 'there?');
});

test('the first bytes after the 101 are an empty ping, which needs no pong', async () => {
  const frames = () => silent.bytes.subarray(silent.bytes.indexOf('\r\n\r\n') + 4);
  await until(() => frames().length, 'a ping');
  assert.match(String(silent.bytes), /^HTTP\/1.1 101/);
  assert.match(frames().toString('hex'), /^(8900)+$/);
  const command = JSON.stringify({ id: 1, method: 'Browser.getVersion' });
  silent.socket.write(Buffer.from([0x81, 0x80 | command.length, 0, 0, 0, 0]));
  silent.socket.write(command);
  await until(() => frames().includes('protocolVersion'), 'the reply');
});
