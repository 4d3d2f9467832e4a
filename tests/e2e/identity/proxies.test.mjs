// Upstream proxies: Debian's Squid and microsocks, started on loopback.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { after, test } from 'node:test';
import tlsModule from 'node:tls';
import { chromium } from 'playwright-core';
import { WebSocketServer } from 'ws';
import { openPage, startTap } from '../../support/clients.mjs';
import { laterLibcurl, withLaterLibcurl } from '../../support/libcurl.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { BIN, Server, run, startProcess, tempFolder, until } from '../../support/server.mjs';
import { makeCertificates, startSite } from '../../support/site.mjs';

const PASSWORD = 'MARKER@:/#%41';
const { ca, tls } = await makeCertificates(['far.test', 'proxy.test', 'localhost']);
const site = await startSite({ '/echo': (request) => request.body });
const secure = await startSite({ '/echo': (request) => request.body }, tls);
new WebSocketServer({ server: secure.server });

async function freePort() {
  const spare = await startSite();
  spare.server.close();
  return spare.port;
}
const [squidPort, socksPort, deadPort] = [await freePort(), await freePort(), await freePort()];

// Only Squid knows far.test. As by default, it tunnels to the port for HTTPS alone. It drops a client
// whose upload fills its request buffer, so that is larger than any upload here.
const folder = tempFolder();
fs.chmodSync(folder, 0o777);
const files = {
  hosts: '127.0.0.1 far.test\n',
  check: `#!/bin/sh\nwhile read -r line; do [ "$line" = 'ann MARKER@:/%23%2541' ] && echo OK || echo ERR; done\n`,
  'squid.conf': `http_port 127.0.0.1:${squidPort}
    hosts_file ${folder}/hosts\ndns_nameservers 127.0.0.1\nvisible_hostname proxy.test
    pid_filename none\naccess_log none\ncache_log /dev/null\ncache deny all\nnetdb_filename none
    pinger_enable off\nshutdown_lifetime 0 seconds\nmax_filedescriptors 1024
    client_request_buffer_max_size 16 MB
    auth_param basic program ${folder}/check\nacl known proxy_auth REQUIRED\nacl tls port ${secure.port}
    http_access deny CONNECT !tls\nhttp_access allow known\nhttp_access deny all\n`,
};
for (const [name, text] of Object.entries(files))
  fs.writeFileSync(`${folder}/${name}`, text, { mode: 0o755 });
const proxies = [
  startProcess(
    '/usr/sbin/squid',
    ['-N', '-n', `vitrine${process.pid}`, '-f', `${folder}/squid.conf`],
    { stdio: 'ignore' },
  ),
  startProcess('microsocks', ['-i', '127.0.0.1', '-p', socksPort, '-u', 'ann', '-P', PASSWORD], {
    stdio: 'ignore',
  }),
];
const wrapped = tlsModule.createServer(tls, (near) => {
  const far = net
    .connect(squidPort, '127.0.0.1')
    .unref()
    .on('error', () => {});
  near
    .unref()
    .on('error', () => {})
    .pipe(far)
    .pipe(near);
});
await once(wrapped.listen(0, '127.0.0.1').unref(), 'listening');
for (const port of [squidPort, socksPort])
  await until(
    () =>
      new Promise((resolve) => {
        const socket = net
          .connect(port, '127.0.0.1', () => resolve(socket.end()))
          .on('error', () => resolve(false));
      }),
    'a proxy',
  );

const server = await Server.start();
after(async () => {
  await server.stop();
  for (const proxy of proxies) proxy.kill();
});

const url = (scheme, port, password = PASSWORD) =>
  `${scheme}://ann:${encodeURIComponent(password)}@proxy.test:${port}`;
const apply = (list, hosts, to = server) =>
  to.identity('proxied', {
    browser: { caCertificates: [ca] },
    egress: {
      allow: ['*.test', 'localhost'],
      hosts: { 'proxy.test': '127.0.0.1', ...hosts },
      proxies: list,
    },
  });

const kinds = {
  http: [squidPort, 'far.test'],
  https: [wrapped.address().port, 'far.test'],
  socks5: [socksPort, 'localhost'],
};
for (const [scheme, [port, host]] of Object.entries(kinds)) {
  test(`${scheme}: HTTP, HTTPS and WebSockets pass at the first request, and the password shows nowhere`, async (t) => {
    const policy = await apply([{ server: url(scheme, port) }]);
    const { id, connectUrl } = await server.create({ identity: 'proxied' });
    t.after(() => server.release(id));
    const tap = await startTap(connectUrl);
    const page = (await chromium.connectOverCDP(tap.url)).contexts()[0].pages()[0];
    for (const target of [site, secure]) {
      assert.equal((await page.goto(target.url(host))).status(), 200);
      const echoed = await page
        .evaluate(async () => {
          const body = 'abcdefghij'.repeat(5e5);
          return (await (await fetch('/echo', { method: 'POST', body })).text()) === body;
        })
        .catch(async (error) => `${error}\n${await server.mustCli(['session', 'log', id])}`);
      assert.equal(echoed, true);
      assert.equal(target.requests.at(-1).headers['proxy-authorization'], undefined);
    }
    await page.evaluate(
      () => new Promise((resolve) => (new WebSocket(`wss://${location.host}`).onopen = resolve)),
    );
    await page.goto(`http://${host}:${deadPort}/`).then(
      () => page.content(),
      () => {},
    );
    const seen = [
      JSON.stringify(policy),
      tap.received,
      server.output,
      sessionProcesses(id).all.map(({ command }) => command),
    ];
    assert.doesNotMatch(
      seen.join(),
      new RegExp(`MARKER|\\bann\\b|${btoa(`ann:${PASSWORD}`).slice(0, 12)}`),
    );
    assert.equal((await server.log(id, 'egress'))[0].proxy, `${scheme}://proxy.test:${port}`);
    assert.equal((await run('grep', ['-r', 'MARKER', server.data])).status, 1);
  });

  test(`${scheme}: a proxy that is down or rejects the password is a named error, never a direct connection`, async (t) => {
    const before = site.connections + secure.connections;
    for (const [proxy, message] of [
      [url(scheme, deadPort), /PROXY_CONNECTION_FAILED.*proxy\.test/],
      [url(scheme, port, 'wrong'), /rejected the user name or password/],
    ]) {
      await apply([{ server: proxy }], { 'far.test': '127.0.0.1' });
      const { context } = await openPage(t, server, { identity: 'proxied' });
      for (const target of [site, secure])
        await assert.rejects((await context.newPage()).goto(target.url(host)), message);
    }
    assert.equal(site.connections + secure.connections, before);
  });
}

test('the first proxy whose hosts match is used, others go direct, and the gate still judges', async (t) => {
  await apply(
    [
      {
        hosts: ['far.test'],
        server: `proxy.test:${squidPort}`,
        username: 'ann',
        passwordSecret: 'proxy',
      },
      { hosts: ['far.test', 'other.test'], server: `proxy.test:${deadPort}` },
    ],
    { 'near.test': '127.0.0.1' },
  );
  const missing = await server.request('POST', '/v1/sessions', { body: { identity: 'proxied' } });
  assert.match(missing.body.message, /needs the secret "proxy.*an admin can set it/);
  await server.mustCli(['secret', 'set', 'proxied', 'proxy'], { input: PASSWORD });
  assert.deepEqual(await server.api('GET', '/v1/identities/proxied/secrets'), [
    { name: 'proxy', used: true },
  ]);
  const { page } = await openPage(t, server, { identity: 'proxied' });
  for (const [host, via] of [
    ['far.test', /squid/],
    ['near.test', /^$/],
  ]) {
    await page.goto(site.url(host));
    assert.match(site.requests.at(-1).headers.via ?? '', via);
  }
  await apply([{ server: url('http', squidPort) }]);
  const all = await openPage(t, server, { identity: 'proxied' });
  await assert.rejects(all.page.goto(site.url('127.0.0.1')), /may not reach/);
});

test('a password with any character passes with a later libcurl too', async (t) => {
  const { stdout } = await run(await withLaterLibcurl('curl'), ['--version']);
  const [, version] = (await laterLibcurl()).match(/([\d.]+)\/lib$/);
  assert.match(stdout, new RegExp(`libcurl/${version} `));
  const later = await Server.start({ bin: await withLaterLibcurl(BIN), args: ['--pool', '0'] });
  for (const [scheme, [port, host]] of Object.entries(kinds))
    await t.test(scheme, async (each) => {
      await apply([{ server: url(scheme, port) }], {}, later);
      const { page } = await openPage(each, later, { identity: 'proxied' });
      assert.equal((await page.goto(secure.url(host))).status(), 200);
    });
  await later.stop();
});
