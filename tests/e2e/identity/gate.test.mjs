// The network policy, against loopback sites that count what reaches them.
import assert from 'node:assert/strict';
import dgram from 'node:dgram';
import { once } from 'node:events';
import { after, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { WebSocketServer } from 'ws';
import { openPage } from '../../support/clients.mjs';
import { Server, until } from '../../support/server.mjs';
import { makeCertificates, redirect, startSite } from '../../support/site.mjs';

const { ca, tls } = await makeCertificates(['a.test']);
const routes = {
  '/redirect': redirect(),
  '/fetch.js': (request) => `fetch("${request.query.get('url')}")`,
};
const site = await startSite(routes);
const secure = await startSite(routes, tls);
const server = await Server.start({ args: ['--pool', '1', '--allow', `localhost:${site.port}`] });
after(() => server.stop());

async function open(t, egress, options = {}) {
  await server.identity('gated', { egress, browser: options.browser });
  return openPage(t, server, { identity: 'gated', browserSettings: options.browserSettings });
}

const deniedHosts = async (id) =>
  (await server.log(id, 'egress'))
    .filter(({ verdict }) => verdict === 'deny')
    .map(({ host }) => host);

for (const engine of ['shell', 'full']) {
  test(`${engine}: nothing that a page does reaches a denied host, and the log names it`, async (t) => {
    const denied = await startSite();
    let packets = 0;
    const udp = dgram
      .createSocket('udp4')
      .on('message', () => packets++)
      .unref();
    await once(udp.bind(0, '127.0.0.1'), 'listening');
    const { id, page, browser } = await open(
      t,
      { allow: ['a.test'] },
      { browser: { engine, caCertificates: [ca] } },
    );
    await page.goto(secure.url('a.test'));
    await page.evaluate(
      async ([port, udpPort]) => {
        const at = (name) => `https://${name}.test:${port}/`;
        document.body.innerHTML = `<iframe src="${at('frame')}"></iframe><img src="${at('image')}">`;
        new Worker(`/fetch.js?url=${at('worker')}`);
        navigator.serviceWorker.register(`/fetch.js?url=${at('service-worker')}`);
        new WebSocket(`wss://socket.test:${port}/`);
        navigator.sendBeacon(at('beacon'), 'data');
        open(at('popup'));
        const urls = [
          `stun:127.0.0.1:${udpPort}`,
          `turn:127.0.0.1:${udpPort}`,
          `turn:turn.test:${port}?transport=tcp`,
        ];
        window.peer = new RTCPeerConnection({
          iceServers: [{ urls, username: 'u', credential: 'c' }],
        });
        window.peer.createDataChannel('data');
        await window.peer.setLocalDescription();
      },
      [denied.port, udp.address().port],
    );
    const tab = await browser.newPage();
    await assert.rejects(
      tab.goto(site.url('a.test', `/redirect?to=${denied.url('redirect.test')}`)),
      /may not reach redirect\.test/,
    );
    const expected = [
      'frame',
      'image',
      'worker',
      'service-worker',
      'socket',
      'beacon',
      'popup',
      'redirect',
      'turn',
    ];
    let missing;
    await until(
      async () => {
        const hosts = await deniedHosts(id);
        missing = expected.filter((name) => !hosts.includes(`${name}.test`));
        return !missing.length;
      },
      'every refusal',
      10000,
    ).catch(() => assert.fail(`not in the log: ${missing}`));
    assert.deepEqual([denied.connections, packets], [0, 0]);
  });
}

test('an allow entry matches one exact host, in any letter case and with a final dot', async (t) => {
  const { page } = await open(t, { allow: ['a.test'] });
  await page.goto(site.url('A.TEST.'));
  assert.equal(await page.textContent('h1'), 'Hello');
  const before = site.requests.length;
  for (const host of ['xa.test', 'x.a.test', 'a.test.other.test', 'a.test@other.test']) {
    const tab = await page.context().newPage();
    await assert.rejects(
      tab.goto(site.url(host)),
      new RegExp(`may not reach ${host.split('@').pop()}:`),
    );
  }
  assert.equal(site.requests.length, before);
});

test('deny wins, ports count, and each refusal says which rule it was and what to change', async (t) => {
  const { id, context, connectUrl } = await open(t, {
    allow: ['*.a.test', `b.test:${site.port + 1}`],
    deny: ['admin.a.test'],
  });
  const visit = async (host) => (await context.newPage()).goto(site.url(host));
  await visit('a.test');
  await visit('deep.down.a.test');
  await assert.rejects(
    visit('admin.a.test'),
    /identity "gated".*matches "admin\.a\.test" in egress\.deny/,
  );
  await assert.rejects(visit('b.test'), new RegExp(`add "b.test:${site.port}" to egress.allow`));
  const second = await puppeteer.connect({ browserWSEndpoint: connectUrl });
  await assert.rejects(
    (await second.newPage()).goto(site.url('c.test')),
    /add "c\.test:\d+" to egress\.allow/,
  );
  const entries = await server.log(id, 'egress');
  const entry = (name) => {
    const { port, verdict, rule, source } = entries.find(({ host }) => host === name);
    return [port, verdict, rule, source];
  };
  assert.deepEqual(entry('a.test'), [site.port, 'allow', 'egress.allow: *.a.test', 'gate']);
  assert.deepEqual(entry('admin.a.test'), [site.port, 'deny', 'egress.deny: admin.a.test', 'gate']);
});

test("a refused subresource is explained in the client's failure, and by Vitrine.getSession", async (t) => {
  const { page, browser } = await open(t, { allow: ['a.test'] });
  await page.goto(site.url('a.test'));
  const failed = page.waitForEvent('requestfailed');
  await page.evaluate((url) => void fetch(url).catch(() => {}), site.url('api.test'));
  assert.match((await failed).failure().errorText, /add "api\.test:\d+" to egress\.allow/);
  const { refusals } = await (await browser.newBrowserCDPSession()).send('Vitrine.getSession');
  assert.equal(refusals[0].host, 'api.test');
});

test('"*" does not open loopback in any spelling, until the policy names it', async (t) => {
  const hidden = await startSite();
  const closed = await open(t, { allow: ['*'], hosts: {} });
  for (const host of [
    '127.0.0.1',
    'localhost',
    'x.localhost',
    '2130706433',
    '0x7f.1',
    '[::1]',
    '[::ffff:127.0.0.1]',
  ])
    await assert.rejects(
      (await closed.context.newPage()).goto(hidden.url(host)),
      /not a public address/,
      host,
    );
  assert.equal(hidden.connections, 0);
  for (const egress of [
    { allow: ['*'], allowPrivate: ['127.0.0.0/8'] },
    { allow: ['127.0.0.1'] },
  ]) {
    const { page } = await open(t, { ...egress, hosts: {} });
    assert.equal((await page.goto(hidden.url('127.0.0.1'))).status(), 200);
  }
});

test("the server's own port is closed to every policy", async (t) => {
  const { context } = await open(t, { allow: ['*.test', 'localhost', '127.0.0.0/8'] });
  for (const host of ['a.test', 'localhost', '127.0.0.1'])
    await assert.rejects(
      (await context.newPage()).goto(`http://${host}:${server.port}/healthz`),
      /own port/,
    );
});

test('an identity without egress.allow reaches nothing, and a mapped name is not thereby allowed', async (t) => {
  const { page } = await open(t, { allow: undefined });
  await assert.rejects(page.goto(site.url('a.test')), /no entry of egress\.allow/);
});

test('--allow opens a host to the default identity', async (t) => {
  const { page } = await openPage(t, server);
  assert.equal((await page.goto(site.url('localhost'))).status(), 200);
  await assert.rejects(page.goto(secure.url('localhost')), /not a public address/);
});

test('a site that is down is told apart from a refusal', async (t) => {
  const gone = await startSite();
  gone.server.close();
  const { id, page } = await open(t, {});
  await assert.rejects(page.goto(gone.url('a.test')), /ERR_CONNECTION_REFUSED.*is allowed, but/);
  assert.equal((await server.log(id, 'egress.failure'))[0].host, 'a.test');
});

test('WebSockets and large bodies pass in both directions', async (t) => {
  const echo = await startSite({ '/echo': (request) => request.body });
  new WebSocketServer({ server: echo.server }).on('connection', (socket) =>
    socket.on('message', (data) => socket.send(`${data}!`)),
  );
  const { page } = await open(t, {});
  await page.goto(echo.url('a.test'));
  const results = await page.evaluate(async () => {
    const body = 'abcdefghij'.repeat(2e6);
    const same = (await (await fetch('/echo', { method: 'POST', body })).text()) === body;
    const socket = new WebSocket(`ws://${location.host}/`);
    socket.onopen = () => socket.send('ping');
    return [
      same,
      await new Promise((resolve) => (socket.onmessage = (event) => resolve(event.data))),
    ];
  });
  assert.deepEqual(results, [true, 'ping!']);
});

test('allowedDomains narrows top-level navigations alone, and never widens', async (t) => {
  const { page, context } = await open(
    t,
    { allow: ['*.a.test', 'b.test'] },
    { browserSettings: { allowedDomains: ['a.test', 'c.test'] } },
  );
  await page.goto(site.url('www.a.test'));
  await page.setContent(`<iframe src="${site.url('b.test')}"></iframe>`);
  assert.equal(await page.frameLocator('iframe').locator('h1').textContent(), 'Hello');
  const visit = async (url) => (await context.newPage()).goto(url);
  await assert.rejects(visit(site.url('b.test', '/top')), /allowedDomains/);
  await assert.rejects(
    visit(site.url('a.test', `/redirect?to=${site.url('b.test', '/top')}`)),
    /allowedDomains/,
  );
  const popup = context.waitForEvent('page');
  await page.evaluate((url) => void open(url), site.url('b.test', '/top'));
  await (await popup).waitForLoadState();
  await assert.rejects(visit(site.url('c.test')), /egress\.allow/);
  assert.deepEqual(site.seen('/top'), []);
});
