// Request rules, interception and the browser's settings.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { openPage } from '../../support/clients.mjs';
import { Server, letTimePass, until } from '../../support/server.mjs';
import { makeCertificates, redirect, startSite } from '../../support/site.mjs';

const { ca, tls } = await makeCertificates(['pay.test', 'a.test']);
const settings =
  '[navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone, (1234.5).toLocaleString(), navigator.userAgent]';
const routes = {
  '/redirect': redirect(307),
  '/post.js': (request) => `fetch("/${request.query.get('from')}", { method: "POST" })`,
  '/settings.js': `const report = ${settings}; fetch("/report?" + new URLSearchParams({ report: JSON.stringify(report) }))`,
  '/poster': '<script>fetch("/frame", { method: "POST" })</script>',
  '/speculate':
    '<script type="speculationrules">{"prefetch": [{"urls": ["/transfer/a", "/next"]}], "prerender": [{"urls": ["/transfer/b"]}]}</script><link rel="prefetch" href="/transfer/c">',
};
const site = await startSite(routes, tls);
const sockets = new WebSocketServer({ server: site.server });
const server = await Server.start();
after(() => server.stop());

async function open(t, policy, engine = 'shell') {
  await server.identity('ruled', {
    ...policy,
    browser: { engine, caCertificates: [ca], ...policy.browser },
  });
  site.requests.length = 0;
  return openPage(t, server, { identity: 'ruled' });
}
const blocked = async (id) =>
  (await server.log(id, 'request')).filter(({ verdict }) => verdict === 'block');
const readOnly = [
  { methods: ['GET', 'HEAD'], url: 'pay.test/*', action: 'allow' },
  { url: 'pay.test/*', action: 'block' },
];
const noTransfer = [{ url: 'pay.test/transfer*', action: 'block' }];

for (const engine of ['shell', 'full']) {
  test(`${engine}: a read-only identity cannot write from any frame, worker or context, or by rewriting`, async (t) => {
    const { id, page, browser } = await open(t, { requests: readOnly }, engine);
    await page.goto(site.url('a.test'));
    await page.setContent(`<iframe src="${site.url('pay.test', '/poster')}"></iframe>`);
    const tab = await browser.newPage();
    await tab.goto(site.url('pay.test'));
    await tab.route('**/harmless', (route) =>
      route.continue({ method: 'POST', url: site.url('pay.test', '/rewritten') }),
    );
    await tab.evaluate(
      async (elsewhere) => {
        new Worker('/post.js?from=worker');
        new SharedWorker('/post.js?from=shared');
        navigator.serviceWorker.register('/post.js?from=service');
        navigator.sendBeacon('/beacon', 'x');
        fetch('/harmless');
        fetch('/overridden', { headers: { 'x-http-method-override': 'DELETE' } });
        fetch(`${elsewhere}?to=${location.origin}/redirected`, { method: 'POST', mode: 'no-cors' });
      },
      site.url('a.test', '/redirect'),
    );
    const expected = [
      'beacon',
      'frame',
      'overridden',
      'redirected',
      'rewritten',
      'service',
      'shared',
      'worker',
    ];
    const paths = async () => (await blocked(id)).map(({ url }) => url.split('/').pop()).sort();
    await until(
      async () => (await paths()).length >= expected.length,
      'every refusal',
      15000,
    ).catch(() => {});
    assert.deepEqual(await paths(), expected);
    assert.deepEqual(
      site.requests.filter(({ path }) => expected.includes(path.slice(1))).map(({ path }) => path),
      [],
    );
    await assert.rejects(
      (await browser.newBrowserCDPSession()).send('Fetch.enable'),
      /after the policy/,
    );
  });

  test(`${engine}: speculative loads do not get round a rule`, async (t) => {
    const { page } = await open(t, { requests: noTransfer }, engine);
    await page.goto(site.url('pay.test', '/speculate'));
    await letTimePass(2000); // No event says that Chromium has decided not to prefetch.
    assert.deepEqual(
      site.requests.map(({ path }) => path),
      ['/speculate'],
    );
    await Promise.all([page.waitForURL('**/next'), page.evaluate('location = "/next"')]);
  });

  test(`${engine}: the policy's settings hold in every tab and worker, and an override is logged`, async (t) => {
    const browserSettings = {
      locale: 'de_de',
      timezone: 'europe/berlin',
      userAgent: 'Agent/1.0',
      viewport: { width: 900, height: 700 },
    };
    const { id, page, context, browser } = await open(t, { browser: browserSettings }, engine);
    const expected = ['de-DE', 'Europe/Berlin', '1.234,5', 'Agent/1.0'];
    for (const tab of [page, await context.newPage()]) {
      await tab.goto(site.url('a.test'));
      assert.deepEqual(await tab.evaluate(`[...${settings}, innerWidth, innerHeight]`), [
        ...expected,
        900,
        700,
      ]);
    }
    await page.evaluate(
      () => void [new Worker('/settings.js'), navigator.serviceWorker.register('/settings.js')],
    );
    await until(() => site.seen('/report').length === 2, 'the workers');
    for (const { query, headers } of site.seen('/report')) {
      assert.deepEqual(JSON.parse(query.get('report')), expected);
      assert.match(`${headers['user-agent']} ${headers['accept-language']}`, /^Agent\/1.0 de-DE/);
    }
    const own = await browser.newPage({ timezoneId: 'Asia/Tokyo', locale: 'fr-FR' });
    assert.deepEqual((await own.evaluate(settings)).slice(0, 2), ['fr-FR', 'Asia/Tokyo']);
    assert.ok(
      (await server.log(id, 'command')).some(
        ({ override }) => override?.timezoneId === 'Asia/Tokyo',
      ),
    );
  });
}

test('other spellings of a path are blocked, with a page that gives the reason', async (t) => {
  const { page } = await open(t, { requests: noTransfer });
  const paths = [
    '/transfer',
    '/x/../%74ransfer',
    '//transfer',
    '/TRANSFER/',
    '/x/..%2ftransfer',
    '/x/..;/transfer?<b>',
  ];
  for (const url of [
    site.url('PAY.test.', '/transfer'),
    ...paths.map((path) => site.url('pay.test', path)),
  ]) {
    assert.equal((await page.goto(url)).status(), 403, url);
    assert.match(
      await page.textContent('p'),
      /requests\[0\] of the identity "ruled" forbids GET at pay\.test\/transfer\*/,
    );
  }
  assert.deepEqual(site.requests, []);
  assert.equal((await page.goto(site.url('pay.test', '/balance?next=/transfer'))).status(), 200);
});

test('a rule can end the session, which keeps the policy that it started with', async (t) => {
  const { id, page } = await open(t, {
    requests: [{ methods: ['delete'], url: '*/*', action: 'end' }],
  });
  await server.identity('ruled');
  await page.goto(site.url('a.test'));
  await page.evaluate(() => void fetch('/account', { method: 'DELETE' }));
  assert.equal((await server.sealed(id)).endReason, 'requestRule');
  assert.deepEqual(site.seen('/account'), []);
});

test('a WebSocket to a host with rules is refused, unless the policy permits it', async (t) => {
  const connect = (page, host) =>
    page.evaluate(
      (url) =>
        new Promise((resolve) => {
          const socket = new WebSocket(url);
          socket.onopen = socket.onerror = (event) => resolve(event.type);
        }),
      `wss://${host}:${site.port}/`,
    );
  const closed = await open(t, { requests: readOnly });
  await closed.page.goto(site.url('pay.test'));
  assert.deepEqual([await connect(closed.page, 'pay.test'), sockets.clients.size], ['error', 0]);
  assert.equal(await connect(closed.page, 'a.test'), 'open');
  assert.match(
    (await server.log(closed.id, 'egress')).find(({ verdict }) => verdict === 'deny').remedy,
    /wss:\/\/pay\.test\/\*/,
  );
  const permitted = await open(t, {
    requests: [{ url: 'wss://pay.test/*', action: 'allow' }, ...readOnly],
  });
  await permitted.page.goto(site.url('pay.test'));
  assert.equal(await connect(permitted.page, 'pay.test'), 'open');
});

test('without interception, a client can abort or pass a request, and not answer it', async (t) => {
  const { page } = await open(t, { interception: { allow: false } });
  await page.route('**/real', (route) => route.continue());
  await page.route('**/faked', (route) => route.fulfill({ body: 'Paid' }).catch(() => {}));
  await page.goto(site.url('pay.test'));
  assert.equal((await page.goto(site.url('a.test', '/real'))).status(), 200);
  await assert.rejects(page.context().storageState(), /interception\.allow is false/);
  await assert.rejects(page.goto(site.url('a.test', '/faked')), /interception\.allow is false/);
});
