// What the agent must not learn: HttpOnly cookies and secrets.
import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { WebSocketServer } from 'ws';
import { bareTab, openPage, startTap } from '../../support/clients.mjs';
import { allProcesses } from '../../support/processes.mjs';
import { Server, run, until } from '../../support/server.mjs';
import { redirect, startSite } from '../../support/site.mjs';

const PASSWORD = 'MARKER p@ss&w=rd+"ü\\%41';
const site = await startSite({
  '/login': (_, response) => {
    response.writeEarlyHints({
      link: '</x>; rel=preload; as=script',
      'set-cookie': 'early=MARKER; HttpOnly',
    });
    const cookies = [
      'sid=MARKER; HttpOnly',
      'plain=visible',
      'bad=MARKER; httponly; SameSite=None',
      'far=MARKER; HttpOnly; Path=/far',
    ];
    response.writeHead(302, { location: '/', 'set-cookie': cookies }).end();
  },
  '/form': (
    request,
  ) => `<form method="post" action="${request.query.get('to') ?? '/session'}" enctype="${request.query.get('type') ?? ''}">
    <input name="user" value="ann"><input name="password" type="password"><button>Go</button></form>`,
  '/embed': (request) => `<iframe src="${request.query.get('src')}"></iframe>`,
  '/again': redirect(307),
});
new WebSocketServer({ server: site.server }).on('headers', (headers) =>
  headers.push('Set-Cookie: ws=MARKER; HttpOnly'),
);
const server = await Server.start();
after(() => server.stop());
const origins = [site.url('a.test', '')];

await server.identity('login', {
  secrets: {
    password: { origins, fields: ['password'] },
    token: { origins, headers: ['Authorization'] },
    typed: { origins, fill: true },
    code: { origins, fill: true, totp: true },
    unset: { origins, fields: ['password'] },
  },
});
const values = {
  password: PASSWORD,
  token: 'MARKER-token',
  typed: 'MARKER typed!',
  code: 'gezd gnbv gy3t qojq gezd gnbv gy3t qojq',
};
for (const [name, value] of Object.entries(values))
  await server.mustCli(['secret', 'set', 'login', name], { input: `${value}\r\n` });

async function tapped(t, identity) {
  const session = await server.create({ identity });
  t.after(() => server.release(session.id));
  const tap = await startTap(session.connectUrl);
  const watcher = await bareTab(tap.url);
  for (const domain of ['Network', 'Audits', 'Log', 'Runtime'])
    await watcher.send(`${domain}.enable`, {}, watcher.tab);
  const browser = await chromium.connectOverCDP(tap.url);
  return {
    ...session,
    tap,
    watcher,
    browser,
    context: browser.contexts()[0],
    page: browser.contexts()[0].pages()[0],
  };
}

async function exerciseCookies(t, identity) {
  const { tap, watcher, page, context } = await tapped(t, identity);
  const loggedIn = () => assert.match(site.requests.at(-1).headers.cookie, /sid=MARKER/);
  await watcher.send(
    'Fetch.enable',
    { patterns: [{ requestStage: 'Request' }, { requestStage: 'Response' }] },
    watcher.tab,
  );
  watcher.socket.on('message', (data) => {
    const { method, params } = JSON.parse(data);
    if (method === 'Fetch.requestPaused')
      watcher.ask('Fetch.continueRequest', { requestId: params.requestId }, watcher.tab);
  });
  await page.route('**', async (route) =>
    route.continue({ headers: { ...route.request().headers(), 'x-added': '1' } }),
  );
  const response = await page.goto(site.url('a.test', '/login'));
  loggedIn();
  assert.match((await response.request().allHeaders()).cookie, /plain=visible/);
  await page.evaluate(
    () => new Promise((resolve) => (new WebSocket(`ws://${location.host}`).onopen = resolve)),
  );
  await context.addCookies((await context.storageState()).cookies);
  for (const method of ['Network.getCookies', 'Network.getAllCookies', 'Storage.getCookies'])
    assert.ok(
      (await watcher.send(method, {}, watcher.tab)).cookies.some(({ name }) => name === 'plain'),
    );
  const second = await puppeteer.connect({ browserWSEndpoint: tap.url });
  const tab = await second.newPage();
  await tab.setRequestInterception(true);
  tab.on('request', (request) => request.continue({ headers: request.headers() }));
  await tab.goto(site.url('a.test'));
  loggedIn();
  await second.cookies();
  await tab.goto(site.url('b.test', `/embed?src=${site.url('a.test')}`));
  return { received: tap.received.join('\n'), watcher };
}

for (const engine of ['shell', 'full']) {
  test(`${engine}: without reveal, no byte to a client holds an HttpOnly value, and the login works`, async (t) => {
    await server.identity('hidden', { browser: { engine } });
    const { received, watcher } = await exerciseCookies(t, 'hidden');
    assert.deepEqual(received.match(/^.{0,60}(?=.*MARKER)/gm), null);
    assert.match(
      (await watcher.ask('Tracing.start', { categories: 'netlog' })).error.message,
      /cookies\.reveal/,
    );
  });
}

test('with cookies.reveal, a client does see HttpOnly values', async (t) => {
  await server.identity('shown', { cookies: { reveal: true } });
  assert.match((await exerciseCookies(t, 'shown')).received, /MARKER/);
});

async function submit(page, query, fields, host = 'a.test') {
  await page.goto(site.url(host, `/form?${new URLSearchParams(query)}`));
  for (const [name, text] of Object.entries(fields)) await page.fill(`[name=${name}]`, text);
  await Promise.all([page.waitForNavigation(), page.click('button')]);
}
const post = (page, url, init) =>
  page.evaluate(
    ([url, init]) =>
      fetch(url, { method: 'POST', ...init }).then(
        () => 'sent',
        () => 'blocked',
      ),
    [url, init],
  );
const asJson = (body) => ({ headers: { 'content-type': 'application/json' }, body });

test('a placeholder is swapped in forms, JSON, multipart and headers, and the value shows nowhere else', async (t) => {
  const { id, page, tap, watcher } = await tapped(t, 'login');
  const last = () => site.seen('/session').at(-1);
  await submit(page, {}, { password: 'VITRINE_SECRET_password' });
  assert.deepEqual(
    [...new URLSearchParams(String(last().body))],
    [
      ['user', 'ann'],
      ['password', PASSWORD],
    ],
  );
  await submit(page, { type: 'multipart/form-data' }, { password: 'VITRINE_SECRET_password' });
  assert.ok(String(last().body).includes(`name="password"\r\n\r\n${PASSWORD}\r\n--`));
  await post(
    page,
    '/session',
    asJson('{"n": 12345678901234567890, "user": {"password": "VITRINE_SECRET_password"}}'),
  );
  assert.equal(
    String(last().body),
    `{"n": 12345678901234567890, "user": {"password": ${JSON.stringify(PASSWORD)}}}`,
  );
  await post(page, '/session', { headers: { authorization: 'Bearer VITRINE_SECRET_token' } });
  assert.equal(last().headers.authorization, 'Bearer MARKER-token');
  await submit(page, { to: '/again?to=/session' }, { password: 'VITRINE_SECRET_password' });
  assert.equal(
    new URLSearchParams(String(last().body)).get('password'),
    PASSWORD,
    'a 307 within the origin',
  );

  for (const { method, params } of watcher.events)
    if (method === 'Network.requestWillBeSent')
      await watcher.ask('Network.getRequestPostData', { requestId: params.requestId }, watcher.tab);
  const received = tap.received.join('\n');
  const decoded = [...received.matchAll(/"bytes":"([^"]+)"/g)].map(([, text]) => atob(text));
  assert.doesNotMatch(
    received + decoded + server.output + allProcesses().map(({ command }) => command),
    /MARKER/,
  );
  await server.release(id);
  assert.deepEqual(
    (await server.log(id, 'secret')).slice(0, 4).map(({ secret }) => secret),
    ['password', 'password', 'password', 'token'],
  );
  assert.equal((await run('grep', ['-r', 'MARKER', server.data])).status, 1);
});

test('a request with a placeholder in any other place is blocked and logged, and no redirect carries the value away', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'login' });
  const before = site.requests.length;
  const placeholder = 'VITRINE_SECRET_password';
  const attempts = [
    [{}, { user: placeholder }],
    [{}, { password: `x${placeholder}` }],
    [{}, { password: `${placeholder}x` }],
    [{ type: 'multipart/form-data' }, { user: placeholder, password: placeholder }],
    [{ type: 'text/plain' }, { password: placeholder }],
    [{}, { password: 'VITRINE_SECRET_unset' }],
    [{ to: site.url('b.test', '/session') }, { password: placeholder }],
    [{ to: `/again?to=${site.url('b.test', '/session')}` }, { password: placeholder }],
  ];
  for (const attempt of attempts) {
    await submit(page, ...attempt);
    assert.equal(await page.title(), 'Blocked by Vitrine', JSON.stringify(attempt));
  }
  await page.goto(site.url('a.test'));
  const fetches = [
    [`/session?password=${placeholder}`],
    ['/session', asJson(`{"user": "${placeholder}"}`)],
    ['/session', asJson(`{"password": ["${placeholder}"]}`)],
    ['/session', { headers: { 'x-echo': 'VITRINE_SECRET_token' } }],
  ];
  for (const [url, init] of fetches) assert.equal(await post(page, url, init), 'blocked', url);
  await post(page, `/again?to=${site.url('b.test', '/elsewhere')}`, {
    headers: { authorization: 'VITRINE_SECRET_token' },
  });
  const reached = site.requests.slice(before);
  assert.deepEqual(
    reached.filter(({ path }) => path === '/session'),
    [],
  );
  assert.doesNotMatch(
    JSON.stringify(
      reached.filter(({ headers }) => headers.host.startsWith('b.')).map(({ headers }) => headers),
    ),
    /MARKER/,
  );
  assert.ok(
    (await server.log(id, 'request')).filter(({ rule }) => rule === 'secrets').length >=
      attempts.length + fetches.length,
  );
});

test('fillSecret types only where the policy opts in, and only into a frame of its origins', async (t) => {
  const { id, page, context } = await openPage(t, server, { identity: 'login' });
  const cdp = await context.newCDPSession(page);
  const fill = (name) => cdp.send('Vitrine.fillSecret', { name });
  await page.goto(site.url('b.test', '/form'));
  await page.focus('[name=password]');
  await assert.rejects(fill('typed'), /secrets\.typed\.origins/);
  await page.goto(site.url('b.test', `/embed?src=${site.url('a.test', '/form')}`));
  const frame = page.frameLocator('iframe');
  await frame.locator('[name=password]').focus();
  await assert.rejects(fill('password'), /"fill": true/);
  await fill('typed');
  assert.equal(await frame.locator('[name=password]').inputValue(), 'VITRINE_SECRET_typed');
  await frame.locator('[name=user]').focus();
  const steps = [Date.now()];
  await fill('code');
  steps.push(Date.now());
  const before = site.seen('/session').length;
  await frame.locator('button').click();
  const sent = new URLSearchParams(
    String((await until(() => site.seen('/session')[before], 'the form')).body),
  );
  assert.equal(sent.get('password'), values.typed);
  const codes = steps.map((ms) => {
    const counter = Buffer.alloc(8);
    counter.writeUInt32BE(Math.floor(ms / 30000), 4);
    const mac = createHmac('sha1', '12345678901234567890').update(counter).digest();
    return String(mac.readUInt32BE(mac[19] & 15) & 0x7fffffff)
      .padStart(6, '0')
      .slice(-6);
  });
  assert.ok(codes.includes(sent.get('user')));
  assert.deepEqual(
    (await server.log(id, 'secret')).filter((entry) => !entry.refused).map(({ secret }) => secret),
    ['typed', 'code'],
  );
});
