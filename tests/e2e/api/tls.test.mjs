// A server with a certificate of its own, and no proxy.
import assert from 'node:assert/strict';
import { X509Certificate, createPrivateKey, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { after, test } from 'node:test';
import tls from 'node:tls';
import { BareClient, openBare, refusedUpgrade } from '../../support/clients.mjs';
import { launchOperator, openConsole, shows } from '../../support/console.mjs';
import {
  BIN,
  Server,
  letTimePass,
  mustRun,
  run,
  tempFile,
  tempFolder,
  until,
} from '../../support/server.mjs';
import { makeCertificates } from '../../support/site.mjs';

const [first, second] = await Promise.all(
  [0, 1].map(() => makeCertificates(['localhost', '127.0.0.1'])),
);
const ca = first.ca + second.ca;
const caFile = tempFile('ca.pem', ca);

// As Kubernetes mounts a secret: the files are links through one link, which it swaps.
const mount = tempFolder();
function publish({ cert, key }) {
  const folder = tempFolder();
  fs.writeFileSync(`${folder}/tls.crt`, cert);
  fs.writeFileSync(`${folder}/tls.key`, key);
  fs.symlinkSync(folder, `${mount}/..next`);
  fs.renameSync(`${mount}/..next`, `${mount}/..data`);
}
publish(first.tls);
for (const name of ['tls.crt', 'tls.key']) fs.symlinkSync(`..data/${name}`, `${mount}/${name}`);

const server = await Server.start({
  args: ['--pool', '1', '--tls-key', `${mount}/tls.key`],
  config: { tls: { certificate: `${mount}/tls.crt` } },
});
after(() => server.stop());
const base = `https://localhost:${server.port}`;
const remote = { VITRINE_URL: base, VITRINE_API_KEY: server.key, SSL_CERT_FILE: caFile };
const cwd = new URL('../..', import.meta.url);

// This handshake begins first, since the server gives it 10 s.
const stalled = net.connect(server.port, '127.0.0.1');
const stalledEnd = once(stalled.resume(), 'close');
stalled.write(Buffer.from([0x16, 3, 1, 2, 0]));

const curl = (route, ...more) =>
  mustRun('curl', [
    '-sS',
    '--fail-with-body',
    '--cacert',
    caFile,
    '-H',
    `Authorization: Bearer ${server.key}`,
    ...more,
    base + route,
  ]);
async function dial(options) {
  const socket = tls.connect({ host: '127.0.0.1', port: server.port, ca, ...options });
  await once(socket, 'secureConnect');
  return socket;
}
const get = (route, more = '') =>
  `GET ${route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${server.key}\r\n${more}\r\n`;

test('the greeting and the returned URLs use https and wss, and can be dialled', async (t) => {
  assert.ok(server.output.includes(`listening on ${base}\n`), server.output);
  assert.ok(server.output.includes(`'wss://localhost:${server.port}/connect?`));
  const { id, connectUrl } = JSON.parse(await curl('/v1/sessions', '-d', '{}'));
  t.after(() => server.release(id));
  const route = new URL(connectUrl).pathname;
  const { webSocketDebuggerUrl } = JSON.parse(await curl(`${route}/json/version`));
  for (const url of [connectUrl, webSocketDebuggerUrl]) {
    assert.equal(url, `wss://localhost:${server.port}${route}`);
    assert.equal((await (await BareClient.connect(url, { ca })).send('Vitrine.getSession')).id, id);
  }
  const { debuggerFullscreenUrl } = JSON.parse(await curl(`/v1/sessions/${id}/debug`));
  assert.ok(debuggerFullscreenUrl.startsWith(`${base}/`), debuggerFullscreenUrl);
});

const AGENT = `import { chromium } from 'playwright-core';
  const browser = await chromium.connectOverCDP(process.env.VITRINE_CDP_URL);
  const page = browser.contexts()[0].pages()[0];
  console.log((await page.evaluate((sent) => sent + sent, 'x'.repeat(3e6))).length);
  await browser.close();`;
const AGENT_ARGS = ['--input-type=module', '--eval', AGENT];

test('Playwright works over wss', async () => {
  const VITRINE_CDP_URL = `wss://localhost:${server.port}/connect?apiKey=${server.key}`;
  const env = { VITRINE_CDP_URL, NODE_EXTRA_CA_CERTS: caFile };
  assert.equal(await mustRun(process.execPath, AGENT_ARGS, { env, cwd }), '6000000\n');
});

test('`vitrine run` finds the server by its data folder, or by its URL and authority', async () => {
  for (const env of [{}, remote]) {
    const bundle = `${tempFolder()}/evidence.zip`;
    const args = ['run', '--export', bundle, '--', process.execPath, ...AGENT_ARGS];
    assert.equal(await server.mustCli(args, { env, cwd }), '6000000\n');
    assert.match(await server.mustCli(['verify', bundle]), /^OK/);
  }
  const distrust = await run(BIN, ['key', 'list'], { env: { ...remote, SSL_CERT_FILE: '' } });
  assert.match(distrust.stderr, /cannot trust the server.*set SSL_CERT_FILE/);
});

test('MCP answers', async () => {
  const call = {
    jsonrpc: '2.0',
    id: 1,
    method: 'initialize',
    params: {
      protocolVersion: '2025-06-18',
      capabilities: {},
      clientInfo: { name: 't', version: '1' },
    },
  };
  const headers = [
    '-H',
    'Content-Type: application/json',
    '-H',
    'Accept: application/json, text/event-stream',
  ];
  assert.match(await curl('/mcp', ...headers, '-d', JSON.stringify(call)), /"serverInfo"/);
});

test('the console signs in with a Secure cookie, and shows a live view', async (t) => {
  const { id, client } = await openBare(t, server);
  await client.evaluate('document.body.style.background = "#00f"');
  const browser = await launchOperator();
  const options = { key: server.key, hash: `#/sessions/${id}`, ignoreHTTPSErrors: true };
  const page = await openConsole(t, browser, { url: base }, options);
  t.after(() => browser.close());
  await shows(page.locator('canvas'), [0, 0, 255]);
  assert.equal((await page.context().cookies())[0].secure, true);
});

test('a big upload comes back whole, to a client that reads late and has half closed', async (t) => {
  const { id } = await server.create({ keepAlive: true });
  t.after(() => server.release(id));
  const content = randomBytes(24 << 20);
  const form = ['-F', `file=@${tempFile('big.bin', content)}`];
  const file = JSON.parse(await curl(`/v1/sessions/${id}/uploads`, ...form));
  const socket = await dial({ allowHalfOpen: true });
  socket.end(get('/healthz') + get(`/v1/sessions/${id}/files/${file.id}`));
  await letTimePass(300);
  assert.ok((await buffer(socket)).subarray(-content.length).equals(content));
});

test('plain HTTP from another address is refused with the remedy', async () => {
  const from = { localAddress: '127.0.0.2' };
  const socket = net.connect({ port: server.port, host: '127.0.0.1', ...from });
  socket.write(get('/v1/keys'));
  assert.match(await text(socket), /^HTTP\/1.1 400 .*needs TLS; use https:.*revoke the key/s);
  const url = `ws://127.0.0.1:${server.port}/connect?apiKey=${server.key}`;
  assert.match((await refusedUpgrade(url, from)).message, /needs TLS/);
  const secure = await dial({ ...from, maxVersion: 'TLSv1.2' });
  secure.write(get('/v1/keys', 'Connection: close\r\n'));
  assert.match(await text(secure), /^HTTP\/1.1 200/);
  const old = { minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'DEFAULT@SECLEVEL=0' };
  await assert.rejects(dial(old), /alert protocol version/);
});

test('a renewal is loaded while sockets stay open, and a bad pair keeps the old one', async (t) => {
  async function shows({ cert }) {
    const socket = await dial();
    const { fingerprint } = socket.getPeerCertificate();
    socket.destroy();
    return fingerprint === new X509Certificate(cert).fingerprint;
  }
  const { id, connectUrl } = JSON.parse(await curl('/v1/sessions', '-d', '{}'));
  t.after(() => server.release(id));
  const client = await BareClient.connect(connectUrl, { ca });
  for (const [cert, why] of [
    [second.tls.cert, /keeping the TLS certificate.*is not that of the first certificate/],
    [second.tls.cert.slice(0, 300), /keeping the TLS certificate.*is cut off/],
  ]) {
    fs.writeFileSync(`${mount}/tls.crt`, cert);
    await until(() => why.test(server.output), 'the reason');
    assert.ok(await shows(first.tls));
  }
  publish(second.tls);
  await until(() => shows(second.tls), 'the new certificate');
  assert.equal((await client.send('Vitrine.getSession')).id, id);
});

test('files that cannot be used stop the start, with the cause and the remedy', async () => {
  const { cert, key } = first.tls;
  const locked = createPrivateKey(key).export({
    type: 'pkcs8',
    format: 'pem',
    cipher: 'aes-128-cbc',
    passphrase: 'word',
  });
  const serve = async (...args) => {
    const { status, stderr } = await run(BIN, ['serve', '--data', tempFolder(), ...args]);
    assert.notEqual(status, 0);
    assert.ok(!stderr.includes(key.split('\n')[1]));
    return stderr;
  };
  const named = (chain, secret) => serve(`--tls-certificate=${chain}`, `--tls-key=${secret}`);
  for (const [chain, secret, message] of [
    [key, cert, /no line "-----BEGIN CERTIFICATE-----"; set tls.certificate/],
    [new X509Certificate(cert).raw, key, /Convert DER/],
    [cert + first.ca.slice(0, 200), key, /cut off or damaged at certificate 2/],
    [first.ca + cert, key, /put the server's own certificate before/],
    [cert, '', /no whole private key/],
    [cert, locked, /has a password; remove it/],
  ])
    assert.match(await named(tempFile('c', chain), tempFile('k', secret)), message);
  assert.match(await named(`${mount}/none`, caFile), /No such file.*path in tls.certificate/);
  assert.match(await named(caFile, mount), /is not a file.*correct tls.key/);
  assert.match(await named(caFile, key), /the path of a PEM file, not the file's content/);
  assert.match(await serve('--tls-key', caFile), /needs both tls.certificate/);
});

test('a handshake that stalls is cut off', () => stalledEnd);

test('handshakes count toward the limit of connections, so the idlest makes room', async (t) => {
  const sockets = [];
  t.after(() => sockets.forEach((socket) => socket.destroy()));
  const oldest = await dial();
  oldest.write(get('/healthz')); // from now on, it may be idle for 75 s
  await once(oldest, 'data');
  while (sockets.length < 4096) {
    const socket = net.connect(server.port, '127.0.0.1').on('error', () => {});
    sockets.push(socket);
    await new Promise((resolve) => socket.write(Buffer.from([0x16]), resolve));
  }
  await until(() => oldest.destroyed, 'the idlest to go');
  assert.match(await curl('/healthz'), /{/);
});
