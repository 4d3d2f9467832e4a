// The /json routes, sockets for single pages, and URLs in the style of browserless.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { BareClient, openBare, refusedUpgrade } from '../../support/clients.mjs';
import { Server, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite();
const server = await Server.start();
after(() => server.stop());
await server.identity('shop');
const ws = server.url.replace('http', 'ws');
const below = ({ connectUrl }, path) => new URL(connectUrl).pathname + path;
const ask = (method, route, options) => server.request(method, route, { key: null, ...options });
const list = async (session) => (await ask('GET', below(session, '/json/list'))).body;
const steer = (id, action) => server.api('POST', `/v1/sessions/${id}/control`, { action });

async function create(t) {
  const session = await server.create({ identity: 'shop' });
  t.after(() => server.release(session.id));
  return { ...session, token: session.connectUrl.split('/').at(-1) };
}

test('without a token or a key, nobody gets a session or a URL', async (t) => {
  const session = await create(t);
  const [{ id }] = await list(session);
  const wrong = session.token.replace(/.$/, (last) => (last === '0' ? '1' : '0'));
  const routes = ['', '/list', '/version', '/new', `/activate/${id}`, `/close/${id}`];
  for (const route of routes.map((end) => `/json${end}`))
    for (const path of [route, `${route}?token=${wrong}`, `/devtools/browser/${wrong}${route}`])
      assert.equal((await ask(route.endsWith('new') ? 'PUT' : 'GET', path)).status, 401, path);
  for (const path of ['/connect/json/version/', `/json/list?token=${server.key}`])
    assert.equal((await ask('GET', path)).status, 401, path);
  for (const path of [`/devtools/page/${id}`, `/devtools/browser/${wrong}/devtools/page/${id}`])
    assert.equal((await refusedUpgrade(ws + path)).status, 401, path);

  const { key } = await server.api('POST', '/v1/keys', { name: 'reader', role: 'auditor' });
  for (const path of ['/json/version', '/connect/json/version']) {
    assert.equal((await ask('GET', `${path}?apiKey=${key}`)).status, 403);
    const { body } = await ask('GET', `${path}?apiKey=${server.key}&identity=shop`);
    assert.equal(body.webSocketDebuggerUrl, `${ws}/connect?apiKey=${server.key}&identity=shop`);
  }
  assert.equal((await ask('GET', `/v1/sessions?apiKey=${server.key}`)).status, 401);
  assert.equal((await server.api('GET', '/v1/sessions')).length, 1);
});

test("DevTools' origin opens a socket with a token, and nothing else", async (t) => {
  const session = await create(t);
  const origin = 'devtools://devtools';
  const url = `${session.connectUrl}/devtools/page/current`;
  await BareClient.connect(url, { origin });
  const refused = async (...args) => (await refusedUpgrade(...args)).status;
  assert.equal(await refused(url.replace(session.token, session.id), { origin }), 401);
  assert.equal(await refused(url, { origin: 'https://page.test' }), 403);
  assert.equal(await refused(`${ws}/connect?apiKey=${server.key}`, { origin }), 403);
  assert.equal((await ask('GET', below(session, '/json'), { headers: { origin } })).status, 403);
});

test("/json/protocol is Chromium's, with every method of Vitrine's own", async () => {
  const { domains } = (await ask('GET', '/json/protocol')).body;
  const methods = (name) =>
    domains.find(({ domain }) => domain === name).commands.map((command) => command.name);
  assert.ok(methods('Page').includes('navigate') && methods('Runtime').includes('evaluate'));
  const rules = fs.readFileSync(new URL('../../../cdp/rules.c', import.meta.url), 'utf8');
  const own = [...rules.matchAll(/"Vitrine\.(\w+)"/g)].map(([, name]) => name);
  const forClients = own.filter((name) => name !== 'beginTool'); // only vitrine-tools may send it
  assert.deepEqual(methods('Vitrine').sort(), forClients.sort());
});

test('tabs are opened, listed, shown and closed under the rules, and each step is logged', async (t) => {
  const session = await create(t);
  const version = await ask('GET', '/json/version/', { key: session.token });
  assert.equal(version.body.webSocketDebuggerUrl, session.connectUrl);
  const [first] = await list(session);
  const url = site.url('shop.test', '/find?q=a+b%26c&n=2');
  const opened = [
    await ask('PUT', `/json/new?${url}&token=${session.token}`),
    await ask('PUT', below(session, `/json/new?${encodeURIComponent(url)}`)),
  ].map(({ body }) => body);
  await until(() => site.seen('/find').length === 2, 'both tabs');
  for (const request of site.seen('/find')) assert.equal(request.url, '/find?q=a+b%26c&n=2');
  const refusal = await ask('PUT', below(session, '/json/new?file:///'));
  assert.equal(refusal.status, 403);
  assert.match(refusal.body.message, /only http:/);

  const act = async (path) => (await server.fetch('GET', below(session, path))).status;
  assert.equal(await act(`/json/activate/${opened[0].id}`), 200);
  assert.equal((await list(session))[0].id, opened[0].id);
  for (const { id } of opened) assert.equal(await act(`/json/close/${id}`), 200);
  await until(async () => (await list(session)).length === 1, 'the tabs to close');
  assert.deepEqual(await list(session), [first]);
  assert.equal(await act('/json/close/NONE'), 404);

  await server.release(session.id);
  assert.equal((await server.get(session.id)).endReason, 'released');
  const made = (await server.log(session.id, 'command')).filter((entry) => entry.url);
  assert.deepEqual(
    made.map((entry) => [entry.method, Boolean(entry.refused)]),
    [false, false, true].map((refused) => ['Target.createTarget', refused]),
  );
  assert.equal(await act('/json/list'), 404);
});

test("a page's socket is a client like any other, and closes with its page", async (t) => {
  const session = await create(t);
  const missing = await refusedUpgrade(`${session.connectUrl}/devtools/page/NONE`);
  assert.deepEqual([missing.status, /no such page/.test(missing.message)], [404, true]);
  const tab = (await ask('PUT', below(session, '/json/new'))).body;
  const brief = await BareClient.connect(tab.webSocketDebuggerUrl);
  await brief.evaluate('window.mark = 7');
  await brief.close();

  const client = await BareClient.connect(tab.webSocketDebuggerUrl);
  assert.equal(await client.evaluate('mark'), 7);
  await client.send('Page.enable');
  await assert.rejects(client.send('Page.navigate', { url: 'file:///' }), /Vitrine refused/);
  await client.send('Page.navigate', { url: site.url('shop.test') });
  await until(() => client.events.some(({ method }) => method === 'Page.loadEventFired'), 'load');
  assert.ok(client.events.every((event) => !event.sessionId && !/^Target/.test(event.method)));
  await server.fetch('GET', below(session, `/json/close/${tab.id}`));
  assert.deepEqual(await client.closed, { code: 1000, reason: 'pageClosed' });

  const last = await BareClient.connect(`${session.connectUrl}/devtools/page/current`);
  await server.release(session.id);
  assert.deepEqual(await last.closed, { code: 1000, reason: 'released' });
  const log = await server.log(session.id);
  const refused = log.find((entry) => entry.refused);
  assert.deepEqual([refused.method, refused.tab], ['Page.navigate', 2]);
  assert.equal(log.filter(({ type }) => type === 'tab.open').length, 2);
  await server.assertVerifies(session.id);
});

test('page sockets and /json requests wait while a person has control, and an aborted request never runs', async (t) => {
  const session = await create(t);
  const client = await BareClient.connect(`${session.connectUrl}/devtools/page/current`);
  const count = async (type) => (await server.log(session.id, type)).length;
  await steer(session.id, 'take');
  const impatient = new AbortController();
  const newTab = server.url + below(session, '/json/new');
  const givenUp = fetch(newTab, { method: 'PUT', signal: impatient.signal }).catch(() => {});
  await until(async () => (await count('client.connect')) === 2, 'the request');
  impatient.abort();
  await givenUp;
  await until(() => count('client.disconnect'), 'the request to be dropped');

  const waiting = Promise.all([client.evaluate('1 + 1'), list(session)]);
  await until(async () => (await count('client.connect')) === 3, 'the second request');
  await server.api('GET', `/v1/sessions/${session.id}/control`); // a round trip through the host
  assert.equal(await count('command'), 0);
  await steer(session.id, 'release');
  const [sum, tabs] = await waiting;
  assert.deepEqual([sum, tabs.length], [2, 1]);
});

test('discovery does not keep a session whose last client has closed', async (t) => {
  const session = await openBare(t, server);
  await list(session);
  await session.client.close();
  assert.equal((await server.sealed(session.id)).endReason, 'clientClosed');
});

test('the parameters of browserless are applied, or refused by name', async () => {
  const launch = JSON.stringify({ headless: true, args: ['--window-size=801,603'] });
  for (const size of [
    '--window-size=801,603',
    `launch=${encodeURIComponent(launch)}`,
    `launch=${encodeURIComponent(btoa(launch))}`,
  ]) {
    const query = `token=${server.key}&timeout=90000&trackingId=job-1&stealth=false&${size}`;
    const client = await (await BareClient.connect(`${ws}/chrome?${query}`)).attach();
    assert.deepEqual(await client.evaluate('[innerWidth, innerHeight]'), [801, 603]);
    const session = await client.send('Vitrine.getSession');
    assert.equal(session.userMetadata.trackingId, 'job-1');
    assert.equal(Date.parse(session.expiresAt) - Date.parse(session.createdAt), 90000);
    await client.close();
  }
  for (const [rest, why] of [
    ['?stealth=true', /stealth/],
    ['?headless=false', /no window/],
    ['?timeout=30', /milliseconds/],
    ['?--proxy-server=proxy.test', /--proxy-server/],
    ['?--window-size=wide', /1280,720/],
    ['?launch={"args":["--disable-web-security"]}', /launch: args\[0\]/],
    ['?launch=!', /launch/],
    ['/playwright?', /connectOverCDP/],
  ]) {
    const { status, message } = await refusedUpgrade(`${ws}/chromium${rest}&token=${server.key}`);
    assert.equal(status, 400, rest);
    assert.match(message, why);
  }
});
