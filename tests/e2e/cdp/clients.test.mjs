// Playwright and Puppeteer, unchanged, on both engines.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { openPage } from '../../support/clients.mjs';
import { Server, letTimePass, until } from '../../support/server.mjs';
import { makeCertificates, startSite } from '../../support/site.mjs';

const { ca, tls } = await makeCertificates(['a.test', 'b.test']);
const routes = {
  '/frames': (request) => `<iframe src="${request.query.get('src')}"></iframe>`,
  '/opener':
    '<a href="/popup" target="_blank">link</a><button onclick="window.open(`/popup`)">open</button>',
  '/popup': '<title>popup</title><script>window.early = window.injected</script>',
  '/worker.js': 'onmessage = (event) => postMessage(event.data * 2)',
  '/sw.js': 'onfetch = (event) => event.respondWith(new Response("from the service worker"))',
  '/upload': '<input type="file">',
};
const site = await startSite(routes);
const secure = await startSite(routes, tls);
const server = await Server.start();
after(() => server.stop());

const isPng = (data) => Buffer.from(data).subarray(1, 4).toString() === 'PNG';
const isPdf = (data) => Buffer.from(data).subarray(0, 5).toString() === '%PDF-';
const askWorker = () =>
  new Promise((resolve) => {
    const worker = new Worker('/worker.js');
    worker.onmessage = (event) => resolve(event.data);
    worker.postMessage(21);
  });

for (const engine of ['shell', 'full'])
  await server.identity(engine, { browser: { engine, caCertificates: [ca] } });

for (const engine of ['shell', 'full']) {
  test(`${engine}: Playwright does its everyday work`, async (t) => {
    const { id, browser, context, page } = await openPage(t, server, { identity: engine });
    assert.deepEqual(
      context.pages().map((tab) => tab.url()),
      ['about:blank'],
    );
    assert.deepEqual(await page.evaluate(() => [innerWidth, innerHeight]), [1280, 720]);

    await page.goto(secure.url('a.test', `/frames?src=${secure.url('b.test')}`));
    assert.equal(await page.frameLocator('iframe').locator('h1').textContent(), 'Hello');
    assert.equal(await page.evaluate(askWorker), 42);
    assert.ok(isPng(await page.screenshot()));
    assert.ok(isPdf(await page.pdf()));

    await context.addInitScript('window.injected = "before any script"');
    await page.goto(site.url('a.test', '/opener'));
    for (const selector of ['a', 'button']) {
      const [popup] = await Promise.all([context.waitForEvent('page'), page.click(selector)]);
      await popup.waitForLoadState();
      assert.equal(await popup.evaluate('window.early'), 'before any script');
      await popup.close();
    }

    const tab = await context.newPage();
    await tab.route('**/routed', (route) => route.fulfill({ body: 'from the client' }));
    await tab.goto(site.url('a.test', '/routed'));
    assert.equal(await tab.textContent('body'), 'from the client');

    const other = await browser.newContext({ viewport: { width: 500, height: 400 } });
    const inOther = await other.newPage();
    await inOther.goto(secure.url('b.test'));
    await inOther.evaluate(async () => {
      document.cookie = 'only=here';
      await navigator.serviceWorker.register('/sw.js');
      await navigator.serviceWorker.ready;
    });
    await inOther.reload();
    assert.equal(await inOther.textContent('body'), 'from the service worker');
    assert.equal((await other.cookies()).length, 1);
    assert.equal((await context.cookies()).length, 0);
    await other.close();

    await browser.close();
    assert.equal((await server.sealed(id)).endReason, 'clientClosed');
    const log = await server.log(id);
    const urls = log.filter(({ type }) => type === 'navigate').map(({ url }) => url);
    assert.ok(urls.includes(site.url('a.test', '/popup')), 'a popup is logged');
    assert.ok(urls.includes(secure.url('b.test')), 'a cross-site frame is logged');
    const hosts = new Set(log.filter(({ type }) => type === 'egress').map(({ host }) => host));
    assert.deepEqual([...hosts].sort(), ['a.test', 'b.test'], 'the browser calls nobody else');
    assert.deepEqual(
      log.filter((entry) => entry.refused),
      [],
    );
  });

  test(`${engine}: Puppeteer does its everyday work`, async () => {
    const browser = await puppeteer.connect({
      browserWSEndpoint: `ws://127.0.0.1:${server.port}/chromium?token=${server.key}&identity=${engine}`,
    });
    const [page, ...others] = await browser.pages();
    assert.equal(others.length, 0);
    const { id } = await (await browser.target().createCDPSession()).send('Vitrine.getSession');

    await page.goto(secure.url('a.test', `/frames?src=${secure.url('b.test')}`));
    const frame = await page.waitForFrame(secure.url('b.test'));
    assert.equal(await frame.$eval('h1', (h1) => h1.textContent), 'Hello');
    assert.equal(await page.evaluate(askWorker), 42);
    assert.ok(isPng(await page.screenshot()));
    assert.ok(isPdf(await page.pdf()));

    await page.goto(site.url('a.test', '/opener'));
    const opened = new Promise((resolve) => page.once('popup', resolve));
    await page.click('button');
    const popup = await opened;
    await until(async () => (await popup.title().catch(() => '')) === 'popup', 'the popup');

    const context = await browser.createBrowserContext();
    const tab = await context.newPage();
    await tab.setRequestInterception(true);
    tab.on('request', (request) => request.respond({ body: 'from the client' }));
    await tab.goto(site.url('a.test', '/routed'));
    assert.equal(await tab.evaluate('document.body.textContent'), 'from the client');
    await context.close();

    await browser.close();
    const ended = await server.get(id);
    assert.deepEqual(
      [ended.status, ended.endReason, ended.sealed],
      ['COMPLETED', 'browserClosed', true],
    );
  });
}

test('a certificate from an authority that the policy lacks is refused', async (t) => {
  await server.identity('strict');
  const { page, browser } = await openPage(t, server, { identity: 'strict' });
  await assert.rejects(page.goto(secure.url('a.test')), /ERR_CERT_AUTHORITY_INVALID/);
  const careless = await browser.newContext({ ignoreHTTPSErrors: true });
  await assert.rejects(careless.newPage(), /browser\.caCertificates/);
});

test('Playwright and Puppeteer share a browser, and one leaving ends its interception', async (t) => {
  const { page, connectUrl } = await openPage(t, server, { identity: 'shell' });
  const second = await puppeteer.connect({ browserWSEndpoint: connectUrl, defaultViewport: null });
  const [sameTab] = await second.pages();
  await page.evaluate('window.shared = 7');
  assert.equal(await sameTab.evaluate('shared'), 7);
  await sameTab.setRequestInterception(true);
  await second.disconnect();
  await page.goto(site.url('a.test'));
  assert.equal(await page.textContent('h1'), 'Hello');
});

test('a clean close disposes the contexts that the client made', async (t) => {
  const session = await openPage(t, server, { identity: 'shell', keepAlive: true });
  await (await session.browser.newPage()).goto(site.url('a.test'));
  await session.browser.close();
  const again = await chromium.connectOverCDP(session.connectUrl);
  await until(() => again.contexts()[0].pages().length === 1, 'the context to go');
});

test('a 45 MB upload and a 30 MB result arrive intact', async (t) => {
  const { page } = await openPage(t, server, { identity: 'shell' });
  await page.goto(secure.url('a.test', '/upload'));
  const buffer = Buffer.alloc(45e6, 'some bytes \xff\x00\x01', 'latin1');
  await page.setInputFiles(
    'input',
    { name: 'big.bin', mimeType: 'text/plain', buffer },
    { timeout: 120000 },
  );
  const digest = await page.evaluate(async () => {
    const bytes = await document.querySelector('input').files[0].arrayBuffer();
    return [...new Uint8Array(await crypto.subtle.digest('SHA-256', bytes))];
  });
  assert.deepEqual(Buffer.from(digest), createHash('sha256').update(buffer).digest());
  assert.ok((await page.evaluate(() => '0123456789'.repeat(3e6))) === '0123456789'.repeat(3e6));
});

test("the full engine's PDF viewer gives a client no way to the browser's own pages", async (t) => {
  const { id, context, page } = await openPage(t, server, { identity: 'full' });
  routes['/a.pdf'] = (_, response) =>
    void response.setHeader('content-type', 'application/pdf').end(pdf);
  const pdf = await page.pdf();
  await context.addInitScript('globalThis.chrome?.tabs?.create({ url: "chrome://version" })');
  await page.goto(site.url('a.test', '/a.pdf'));
  const navigations = () => server.log(id, 'navigate');
  await until(
    async () =>
      (await navigations()).some(({ url, frame }) => frame === 'child' && url.endsWith('.pdf')),
    'the viewer',
  );
  // A client gets no answer from a frame that is hidden from it.
  for (const frame of page.frames().filter((frame) => frame.url().startsWith('chrome-extension:')))
    assert.notEqual(
      await Promise.race([frame.evaluate('typeof chrome.tabs').catch(() => {}), letTimePass(1000)]),
      'object',
    );
  // A script that was registered beforehand can run in the viewer once; its tab must stay empty.
  const others = context.pages().filter((other) => other !== page);
  for (const other of others) {
    await other.waitForURL(/^chrome/);
    assert.equal(await other.evaluate('location.protocol'), 'chrome-error:');
  }
});
