// What clients do to cookies that they may not see, in which context, and in a jar of any size.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { openBare, openPage } from '../../support/clients.mjs';
import { Server, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite({
  // Like most sites, this one gives each unknown visitor a session cookie.
  '/app': (request, response) => {
    if (!/sid=(MARKER|anonymous)/.test(request.headers.cookie ?? ''))
      response.setHeader('set-cookie', ['sid=anonymous; HttpOnly; Path=/', 'seen=1; Path=/']);
    response.setHeader('content-type', 'text/html').end('app');
  },
  '/set': (request, response) =>
    void response.setHeader('set-cookie', request.query.getAll('c')).end(),
  '/many': (request, response) => {
    const cookies = Array.from({ length: 100 }, (_, i) => `${request.query.get('name')}${i}=1`);
    response.setHeader('set-cookie', cookies).end();
  },
});
const server = await Server.start();
after(() => server.stop());

const LOGIN = { name: 'sid', value: 'MARKER', domain: 'a.test', path: '/', httpOnly: true };
let count = 0;
async function identity(cookies = [LOGIN], policy = {}) {
  const name = `jar${++count}`;
  await server.identity(name, { profile: { persist: true }, ...policy });
  await server.mustCli(['cookies', 'import', name, tempFile('c.json', JSON.stringify(cookies))]);
  return name;
}
async function stored(name, id) {
  await server.release(id);
  const { cookies } = await server.api('GET', `/v1/identities/${name}/cookies?format=playwright`);
  return cookies;
}
const storedLogin = async (name, id) =>
  (await stored(name, id)).filter((cookie) => cookie.name === 'sid').map(({ value }) => value);
const setUrl = (cookie, host = 'a.test') => site.url(host, `/set?c=${encodeURIComponent(cookie)}`);
const lastCookies = () => site.requests.findLast(({ url }) => !/favicon/.test(url)).headers.cookie;
async function sent(page, host = 'a.test') {
  await page.goto(site.url(host));
  return lastCookies();
}

// The client makes these requests itself, so it has to be able to look the name up.
const LOCAL = '127.0.0.1';
const localIdentity = () =>
  identity([{ ...LOGIN, domain: LOCAL }], { egress: { allow: [`${LOCAL}:${site.port}`] } });

test('page.request and a fulfilled route.fetch() leave the login alone', async (t) => {
  const name = await localIdentity();
  const { id, page } = await openPage(t, server, { identity: name });
  await page.request.get(site.url(LOCAL, '/app'));
  assert.doesNotMatch(lastCookies(), /MARKER/);
  assert.equal(await sent(page, LOCAL), 'sid=MARKER; seen=1');
  await page.request.get(setUrl('sid=; Max-Age=0', LOCAL));
  await page.route('**/app', async (route) =>
    route.fulfill({ response: await route.fetch({ headers: { cookie: 'sid=none' } }) }),
  );
  await page.goto(site.url(LOCAL, '/app'));
  assert.equal(await sent(page, LOCAL), 'sid=MARKER; seen=1');
  assert.deepEqual(await storedLogin(name, id), ['MARKER']);
  assert.ok((await server.log(id, 'cookie')).some(({ change }) => change === 'protected'));
});

test('a login that a site has set a moment ago is protected too', async (t) => {
  const { page, context } = await openPage(t, server, { identity: await identity() });
  await page.goto(setUrl('new=MARKER; HttpOnly', 'b.test'));
  await context.addCookies([{ name: 'new', value: 'mine', url: site.url('b.test') }]);
  assert.equal(await sent(page, 'b.test'), 'new=MARKER');
});

test('a client sees and replaces an HttpOnly cookie that it gave itself', async (t) => {
  const name = await localIdentity();
  const { id, page } = await openPage(t, server, { identity: name });
  for (const value of ['one', 'two']) {
    await page.request.get(setUrl(`own=${value}; HttpOnly`, LOCAL));
    await page.request.get(site.url(LOCAL));
    assert.match(lastCookies(), new RegExp(`own=${value}`));
  }
  assert.equal((await stored(name, id)).find((cookie) => cookie.name === 'own').value, 'two');
});

for (const engine of ['shell', 'full']) {
  test(`${engine}: a saved storage state keeps its login when it is restored, also in a new context or the next session`, async (t) => {
    const name = await identity([LOGIN], { browser: { engine } });
    const { id, browser, context, page } = await openPage(t, server, { identity: name });
    const state = await context.storageState();
    assert.doesNotMatch(JSON.stringify(state), /MARKER/);
    await context.setStorageState(state);
    assert.equal(await sent(page), 'sid=MARKER');

    const other = await browser.newPage();
    await other.goto(setUrl('sid=MARKER-other; HttpOnly'));
    const otherState = await other.context().storageState();
    await other.context().close();
    assert.equal(await sent(await browser.newPage({ storageState: state })), 'sid=MARKER');
    const again = await browser.newPage({ storageState: otherState });
    assert.equal(await sent(again), 'sid=MARKER-other');

    await page.goto(setUrl('sid=MARKER-rotated; HttpOnly'));
    await context.setStorageState(state);
    assert.equal(await sent(page), 'sid=MARKER-rotated');
    assert.deepEqual(await storedLogin(name, id), ['MARKER-rotated']);

    const next = await openPage(t, server, { identity: name });
    await next.context.setStorageState(state);
    assert.equal(await sent(next.page), 'sid=MARKER-rotated');
  });
}

test('the stand-in value of an HttpOnly cookie gives the real value to no other host, name or script', async (t) => {
  const { context, page } = await openPage(t, server, { identity: await identity() });
  const [cookie] = await context.cookies();
  await context.clearCookies();
  assert.equal(await sent(page), undefined);
  await context.addCookies([
    { ...cookie, domain: 'b.test' },
    { ...cookie, name: 'copy' },
    { ...cookie, httpOnly: false },
  ]);
  assert.equal(await sent(page, 'b.test'), undefined);
  assert.equal(await sent(page), 'sid=MARKER');
  assert.equal(await page.evaluate('document.cookie'), '');
  // A client cannot tell whether it has guessed the value, either.
  await context.clearCookies();
  await context.addCookies([LOGIN]);
  await context.clearCookies();
  await context.addCookies([cookie]);
  assert.deepEqual(await context.cookies(), [cookie]);
});

test("Puppeteer's calls leave the login alone, and put it back", async () => {
  const name = await identity();
  const { id, connectUrl } = await server.create({ identity: name });
  const browser = await puppeteer.connect({ browserWSEndpoint: connectUrl });
  const [page] = await browser.pages();
  await page.goto(setUrl('plain=1'));
  const cookies = await page.cookies();
  assert.doesNotMatch(JSON.stringify([cookies, await browser.cookies()]), /MARKER/);
  await page.setCookie({ name: 'sid', value: 'mine' });
  await page.deleteCookie(...cookies);
  await browser.deleteCookie(...(await browser.cookies()));
  assert.equal(await sent(page), 'sid=MARKER');

  const other = await (await browser.createBrowserContext()).newPage();
  await (await other.createCDPSession()).send('Network.clearBrowserCookies');
  assert.equal(await sent(other), undefined);
  await other.setCookie(...cookies);
  assert.equal(await sent(other), 'plain=1; sid=MARKER');
  assert.deepEqual(await storedLogin(name, id), ['MARKER']);
});

test('no command that writes, deletes or clears cookies loses the stored login', async (t) => {
  const name = await identity([LOGIN, { ...LOGIN, name: 'plain', httpOnly: false }]);
  const { id, client } = await openBare(t, server, { identity: name });
  const send = (method, params) => client.send(method, params, client.tab);
  const url = site.url('a.test');
  const visit = async () => (await send('Page.navigate', { url }), lastCookies());
  const mine = { name: 'sid', value: 'mine', url, httpOnly: true };
  await visit();
  // Chromium would not apply a Fetch.enable to a document that is about to be committed.
  await until(() => client.evaluate('location.hostname'), 'the page');
  assert.deepEqual(await send('Network.setCookie', mine), { success: false });
  await send('Network.setCookies', { cookies: [mine, { ...mine, url: site.url('A.TEST') }] });
  await send('Storage.setCookies', { cookies: [{ ...mine, domain: '.a.test' }] });
  await send('Network.deleteCookies', { name: 'sid', domain: 'a.test' });
  await send('Page.deleteCookie', { cookieName: 'sid', url });
  await assert.rejects(send('Network.setCookies', {}), /Invalid parameters/);

  const header = { name: 'Set-Cookie', value: 'sid=mine; HttpOnly' };
  const binaryResponseHeaders = btoa(`set-cookie: ${header.value}\0Set-Cookie: mock=1`);
  for (const [requestStage, method, headers] of [
    ['Request', 'Fetch.fulfillRequest', { binaryResponseHeaders }],
    ['Response', 'Fetch.continueResponse', { responseHeaders: [header] }],
  ]) {
    await send('Fetch.enable', { patterns: [{ urlPattern: '*/mock', requestStage }] });
    const paused = new Promise((resolve) =>
      client.socket.on(
        'message',
        (data) => /requestPaused/.test(data) && resolve(JSON.parse(data)),
      ),
    );
    const fetched = client.evaluate('fetch("/mock").then(({ status }) => status)');
    const { requestId } = (await paused).params;
    await send(method, { requestId, responseCode: 201, responsePhrase: 'Mock', ...headers });
    assert.equal(await fetched, 201);
  }
  assert.equal(await visit(), 'sid=MARKER; plain=MARKER; mock=1');

  await until(() => client.evaluate('location.hostname'), 'the page');
  const { cookies } = await send('Network.getCookies');
  for (const [method, params] of [
    ['Network.clearBrowserCookies'],
    ['Storage.clearDataForOrigin', { origin: url, storageTypes: 'cookies' }],
    ['Storage.clearDataForStorageKey', { storageKey: url, storageTypes: 'all' }],
    ['Storage.clearCookies'],
  ]) {
    await send('Network.setCookies', { cookies });
    assert.match(await visit(), /sid=MARKER/, method);
    await send(method, params);
    assert.equal(await visit(), undefined, method);
  }
  await send('Network.setCookie', mine);
  assert.equal(await visit(), 'sid=mine');
  assert.deepEqual(
    (await stored(name, id)).map(({ name, value }) => [name, value]),
    [['sid', 'MARKER']],
  );
});

test('with cookies.reveal, a client replaces and clears any cookie', async (t) => {
  const name = await identity([LOGIN, { ...LOGIN, name: 'gone' }], { cookies: { reveal: true } });
  const { id, context } = await openPage(t, server, { identity: name });
  await context.addCookies([{ ...LOGIN, value: 'mine' }]);
  await context.clearCookies({ name: 'gone' });
  assert.deepEqual(
    (await stored(name, id)).map(({ value }) => value),
    ['mine'],
  );
});

test('the latest change to a cookie in any context is saved, and a new context starts with it', async (t) => {
  const name = await identity();
  const { id, browser, page } = await openPage(t, server, { identity: name });
  const [one, two] = [await browser.newPage(), await browser.newPage()];
  for (const [cookie, order] of Object.entries({ x: [one, two, page], y: [page, two, one] }))
    for (const [value, each] of order.entries()) await each.goto(setUrl(`${cookie}=${value}`));
  await two.goto(setUrl('sid=; Max-Age=0'));
  const last = await browser.newPage();
  assert.equal(await sent(last), 'x=2; y=2');
  await last.goto(setUrl('z=2; HttpOnly'));
  assert.deepEqual(
    (await stored(name, id)).map(({ name, value }) => `${name}=${value}`),
    ['x=2', 'y=2', 'z=2'],
  );
});

const filler = (length, domainOf) =>
  Array.from({ length }, (_, i) => ({ name: `c${i}`, value: '1', domain: domainOf(i), path: '/' }));
const pairs = (header) => header.split('; ').length;

test('4,000 cookies stay stored, and each site that is visited gets its own', async (t) => {
  const cookies = [LOGIN, ...filler(3999, (i) => `site${Math.floor(i / 100)}.test`)];
  const name = await identity(cookies);
  const { id, context, page } = await openPage(t, server, { identity: name });
  await page.goto(setUrl('c3998=; Max-Age=0', 'site39.test'));
  assert.equal(pairs(lastCookies()), 99);
  // These cookies fill Chromium's jar, so that it evicts the first one.
  for (const index of [25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 0, 1, 2])
    assert.equal(pairs(await sent(page, `site${index}.test`)), 100, `site ${index}`);
  assert.equal(await sent(page), 'sid=MARKER');
  await context.setStorageState({ cookies: await context.cookies(), origins: [] });
  assert.equal(pairs(await sent(page, 'site0.test')), 100);
  assert.equal(await sent(page), 'sid=MARKER');
  const names = (list) => list.map(({ name }) => name).sort();
  assert.deepEqual(names(await stored(name, id)), names(cookies.slice(0, -1)));
});

test('a site with more cookies than Chromium holds for one keeps its login', async (t) => {
  const login = { ...LOGIN, domain: '.big.test' };
  const name = await identity([login, ...filler(400, (i) => `h${i % 4}.big.test`)]);
  const { id, page } = await openPage(t, server, { identity: name });
  for (const index of [0, 1, 2, 3, 0]) {
    assert.equal(pairs(await sent(page, `h${index}.big.test`)), 101, `host ${index}`);
    assert.match(lastCookies(), /sid=MARKER/);
  }
  assert.equal((await stored(name, id)).length, 401);
});

test('a login that Chromium evicts during a session stays stored, and comes back', async (t) => {
  const name = await identity();
  const { id, context, page } = await openPage(t, server, { identity: name });
  for (const prefix of ['p', 'q']) await page.goto(site.url('a.test', `/many?name=${prefix}`));
  await context.cookies();
  assert.match(await sent(page), /sid=MARKER/);
  assert.deepEqual(await storedLogin(name, id), ['MARKER']);
});
