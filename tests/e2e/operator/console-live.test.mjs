// The console in a real browser: signing in, the wall, watching, taking over and approving.
import assert from 'node:assert/strict';
import path from 'node:path';
import { after, test } from 'node:test';
import { bareTab, openBare } from '../../support/clients.mjs';
import {
  launchOperator,
  openConsole,
  screenshots,
  shows,
  signIn,
  startProxy,
} from '../../support/console.mjs';
import { descendants, sessionProcesses } from '../../support/processes.mjs';
import { BIN, Server, mustRun, until } from '../../support/server.mjs';
import { colourPage, startSite } from '../../support/site.mjs';

const HOSTILE = `<img src=x onerror=alert(1)>\u202egpj.exe${'W'.repeat(3000)}`;
const SHOWN = '<img src=x onerror=alert(1)>[U+202E]gpj.exeWWW';
const site = await startSite({
  '/red': colourPage('#f00', '<title>Red</title>'),
  '/hostile': colourPage('#00f', `<title>${HOSTILE}</title>`),
  '/form': colourPage(
    '#fff',
    `<title>Form</title><div style="height:4000px">
    <textarea id="field" style="width:100%;height:100vh;font-size:30px"></textarea></div>`,
  ),
  '/login': (_, response) => {
    response.setHeader('set-cookie', 'who=clerk; Max-Age=3600; HttpOnly');
    return '<title>Logged in</title>';
  },
});
const [server, browser] = await Promise.all([Server.start(), launchOperator()]);
after(() => Promise.all([browser.close(), server.stop()]));

const requests = [{ methods: ['POST'], url: 'pay.test/transfer*', action: 'approve' }];
await server.identity('billing', { requests });
const makeKey = async (name, role, identities) =>
  (await server.api('POST', '/v1/keys', { name, role, identities })).key;
const operator = await makeKey('day-shift', 'operator');

const button = (page, name) => page.getByRole('button', { name, exact: true });
const see = (page, text) => page.getByText(text).first().waitFor();
const watch = (t, { id }, options) =>
  openConsole(t, browser, server, { key: operator, hash: `#/sessions/${id}`, ...options });

async function agentAt(t, route, host = 'shop.test') {
  const session = await openBare(t, server, { identity: 'billing' });
  const { client } = session;
  await client.send('Page.navigate', { url: site.url(host, route) }, client.tab);
  await until(() => client.evaluate('document.title'), 'the page');
  return session;
}

async function take(page) {
  await button(page, 'Take control').click();
  await page.getByLabel('Keyboard of the page').waitFor();
}

async function goTo(page, url) {
  await page.getByLabel('Address', { exact: true }).fill(url);
  await page.keyboard.press('Enter');
}

/** The agent's commands wait during a takeover, so the page tells the site what it holds. */
async function agentAtForm(t) {
  const session = await agentAt(t, '/form');
  const route = `/state/${session.id}`;
  await session.client.evaluate(`let count = 0;
    const tell = (extra) => fetch('${route}?' + new URLSearchParams(
      { count: ++count, text: field.value, scrolled: scrollY > 0, ...extra }));
    oninput = onscroll = () => tell();
    field.ondblclick = () => setTimeout(() => tell({ answer: prompt(${JSON.stringify(HOSTILE)}, 'x') }));`);
  const latest = () =>
    site
      .seen(route)
      .map(({ query }) => query)
      .sort((a, b) => b.get('count') - a.get('count'))[0];
  const holds = (name, value) => until(() => latest()?.get(name) === value, `${name}: ${value}`);
  return { ...session, holds };
}

async function runShownCommand(page) {
  const command = await page.locator('.empty pre.command').textContent();
  const env = { VITRINE_DATA: server.data, PATH: `${path.dirname(BIN)}:${process.env.PATH}` };
  return mustRun('sh', ['-c', command], { env });
}

test('signing in keeps the route, hides the key, and ends with sign-out or revocation', async (t) => {
  const key = await makeKey('brief', 'operator');
  const page = await openConsole(t, browser, server, { key: null, hash: '#/approvals' });
  const urls = [];
  page.on('request', (request) => urls.push(request.url()));
  for (const wrong of ['nonsense', 'ключ']) {
    await page.reload();
    await page.getByLabel('API key').fill(wrong);
    await page.keyboard.press('Enter');
    await see(page, 'This key is not known here');
  }
  await screenshots(page, 'sign-in');
  await signIn(page, key);
  await page.reload();
  await see(page, 'Nothing waits for approval');
  const readable = () =>
    JSON.stringify([document.cookie, sessionStorage, ...Object.values(localStorage)]);
  assert.match(await page.evaluate(readable), /^\["",{},"[^,]*header[^,]*,[^,]*link[^,]*"]$/);
  assert.ok(!(await page.evaluate(readable)).includes(key));
  assert.ok(urls.length && !urls.some((url) => url.includes(key)));

  await button(page, 'Switch between light and dark').click();
  await button(page, 'Sign out').click();
  await page.getByLabel('API key').waitFor();
  await page.reload();
  await page.locator('html[data-theme=dark]').waitFor();
  await signIn(page, key);
  await server.api('DELETE', '/v1/keys/brief');
  await see(page, 'You were signed out: the key that you signed in with has been revoked');
});

test('the commands of the empty states work, and a session can be ended', async (t) => {
  const page = await openConsole(t, browser, server, { hash: '#/approvals' });
  await runShownCommand(page);
  await screenshots(page, 'no-approvals');
  const policy = await server.api('GET', '/v1/identities/careful');
  assert.equal(policy.requests[0].action, 'approve');

  await page.getByRole('link', { name: 'Live' }).click();
  await see(page, 'No session is running');
  await screenshots(page, 'no-sessions');
  await runShownCommand(page);
  await page.getByRole('link', { name: 'Blank tab' }).click();
  await button(page, 'End session').click();
  await screenshots(page, 'confirm');
  await button(page.getByRole('dialog'), 'End session').click();
  await see(page, 'The session has ended');
  const [session] = await server.api('GET', '/v1/sessions');
  assert.equal(session.endReason, 'released');
});

test("the empty wall's snippets connect Playwright and an MCP client", async (t) => {
  const page = await openConsole(t, browser, server, {
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  async function copied(name) {
    await button(page.getByRole('region', { name }), 'Copy').click();
    await button(page.getByRole('region', { name }), 'Copied').waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
  }
  const key = await makeKey('newcomer', 'agent', ['billing']);
  const { url, headers } = JSON.parse((await copied('MCP')).replace('KEY', key)).mcpServers.browser;
  const script = (await copied('Playwright')).replace(
    'https://example.com',
    site.url('shop.test', '/from-the-wall'),
  );
  const cwd = new URL('.', import.meta.url);
  await mustRun('node', ['--input-type=module', '-e', script], {
    cwd,
    env: { VITRINE_API_KEY: key },
  });
  assert.equal(site.seen('/from-the-wall').length, 1);
  const params = {
    protocolVersion: '2025-11-25',
    capabilities: {},
    clientInfo: { name: 'test', version: '1' },
  };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params });
  assert.ok(
    (await (await fetch(url, { method: 'POST', headers, body })).json()).result.capabilities.tools,
  );
});

test('the wall lists a session that asks for a person first, and releasing control answers the handoff', async (t) => {
  const red = await agentAt(t, '/red');
  const needy = await agentAt(t, '/hostile');
  const page = await openConsole(t, browser, server, { key: operator });
  const tiles = page.getByRole('list', { name: 'Running sessions' }).getByRole('link');
  await shows(tiles.first().getByRole('img'), [255, 0, 0]);
  await see(tiles.first(), site.url('shop.test', '/red'));
  await red.client.evaluate('document.body.style.background = "#0f0"');
  await shows(tiles.first().getByRole('img'), [0, 255, 0]);

  const handoff = needy.client.send('Vitrine.requestHandoff', { reason: HOSTILE.slice(0, 300) });
  await see(tiles.first(), 'Asks for a person');
  await tiles.first().getByRole('heading', { name: SHOWN }).waitFor();
  await until(async () => (await page.title()).startsWith('(1) '), 'a count in the title');
  await screenshots(page, 'wall');

  // At this size the second tile is out of view.
  await page.setViewportSize({ width: 390, height: 300 });
  const nextPoll = () => page.waitForRequest(/\/screen$/).then((request) => request.url());
  await until(async () => {
    const polls = [await nextPoll(), await nextPoll(), await nextPoll()];
    return polls.every((url) => url.includes(needy.id));
  }, 'the hidden tile to rest');

  await tiles.first().press('Enter');
  await see(page.getByRole('alert'), SHOWN);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.equal(await page.locator('main a:not([href^="#/"])').count(), 0);
  await page.setViewportSize({ width: 1280, height: 800 });
  await shows(page.locator('canvas'), [0, 0, 255]);
  await screenshots(page, 'handoff');
  await take(page);
  await button(page, 'Hand back').click();
  await handoff;
  await page.getByRole('alert').waitFor({ state: 'detached' });
});

test('an operator types, pastes, composes, scrolls and answers a dialog', async (t) => {
  const session = await agentAtForm(t);
  const page = await watch(t, session, { permissions: ['clipboard-write'] });
  const { keyboard, mouse } = page;
  await shows(page.locator('canvas'), [255, 255, 255]);
  const box = await page.locator('canvas').boundingBox();
  const middle = [box.x + box.width / 2, box.y + box.height / 2];
  await mouse.click(...middle);
  await keyboard.type('unheard');
  await take(page);
  await mouse.click(...middle);
  await keyboard.type('Hi ü!');
  await session.holds('text', 'Hi ü!');

  const devtools = await page.context().newCDPSession(page);
  await page.evaluate(() => navigator.clipboard.writeText('naïve 🙂'));
  await keyboard.press('Control+a');
  await keyboard.press('Control+v');
  await keyboard.press('Enter');
  await devtools.send('Input.dispatchKeyEvent', { type: 'keyDown', key: 'ж', text: 'ж' });
  await devtools.send('Input.imeSetComposition', {
    text: 'にほ',
    selectionStart: 2,
    selectionEnd: 2,
  });
  await devtools.send('Input.insertText', { text: '日本' });
  await session.holds('text', 'naïve 🙂\nж日本');
  for (const key of ['Shift+Home', 'Control+x', 'Control+v', 'Control+v'])
    await keyboard.press(key);
  await session.holds('text', 'naïve 🙂\nж日本ж日本');
  await screenshots(page, 'driving');

  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? '');
  await keyboard.press('Shift+Escape');
  await keyboard.press('Shift+Tab');
  assert.equal(await focused(), 'Address');
  await keyboard.press('Tab');
  await keyboard.press('Enter');
  assert.equal(await focused(), 'Keyboard of the page');

  await mouse.wheel(0, 120);
  await session.holds('scrolled', 'true');
  await mouse.dblclick(...middle);
  await see(page.getByRole('alertdialog'), SHOWN);
  await screenshots(page, 'dialog');
  await page.getByLabel('Answer').fill('42');
  await keyboard.press('Enter');
  await session.holds('answer', '42');
  await until(async () => (await focused()) === 'Keyboard of the page', 'the focus to return');
  await page.evaluate(() => navigator.clipboard.writeText('x'.repeat(65537)));
  await keyboard.press('Control+v');
  await see(page.getByRole('alert'), /65536|64 KiB/);
});

const KEY_UP_OF_EXCLAMATION = Buffer.from([4, 0, 0, 0, 0, 0, 0, 0x21]); // an RFB KeyEvent

test('a paste does not overtake the keys before it', async (t) => {
  const session = await agentAtForm(t);
  const page = await watch(t, session, { permissions: ['clipboard-write'] });
  await take(page);
  await page.locator('canvas').click();
  await page.keyboard.type('old');
  await session.holds('text', 'old');
  await page.evaluate(() => navigator.clipboard.writeText('new'));
  const sent = [];
  const cdp = await page.context().newCDPSession(page);
  cdp.on('Network.webSocketFrameSent', ({ response }) =>
    sent.push(Buffer.from(response.payloadData, 'base64')),
  );
  await cdp.send('Network.enable');
  const viewers = descendants(server.process.pid).filter(({ command }) =>
    command.includes('/vitrine-live '),
  );
  for (const { pid } of viewers) process.kill(pid, 'SIGSTOP');
  for (const key of ['Control+a', 'Control+v', '!']) await page.keyboard.press(key);
  // A paste that took a faster way than the keys would have arrived before this round trip ends.
  await until(() => sent.some((frame) => frame.includes(KEY_UP_OF_EXCLAMATION)), 'the last key');
  await server.api('GET', `/v1/sessions/${session.id}/control`);
  for (const { pid } of viewers) process.kill(pid, 'SIGCONT');
  await session.holds('text', 'new!');
});

test("a Mac's Cmd acts as Ctrl, and control is taken from another only on purpose", async (t) => {
  const session = await agentAtForm(t);
  await server.api('POST', `/v1/sessions/${session.id}/control`, { action: 'take' });
  const page = await watch(t, session);
  await page.addInitScript(() =>
    Object.defineProperty(navigator, 'platform', { value: 'MacIntel' }),
  );
  await page.reload();
  await see(page, 'admin has control');
  await button(page, 'Take control').click();
  await button(page.getByRole('dialog'), 'Take control').click();
  await page.getByLabel('Keyboard of the page').waitFor();
  await page.locator('canvas').click();
  await page.keyboard.type('old');
  await page.keyboard.press('Meta+a');
  await page.keyboard.type('new');
  await session.holds('text', 'new');
});

test('logging in with the address bar and tabs saves a version of the profile', async (t) => {
  await server.identity('member', { profile: { persist: true } });
  const session = await server.api('POST', '/v1/identities/member/login', {}, operator);
  t.after(() => server.release(session.id));
  const page = await watch(t, session);
  const shownTab = page.getByRole('list', { name: 'Tabs' }).locator('[aria-current=true]');
  await goTo(page, 'file:///etc/hostname');
  await see(page.getByRole('alert'), /http/);
  await goTo(page, site.url('shop.test', '/red'));
  await see(shownTab, 'Red');
  await goTo(page, site.url('shop.test', '/login'));
  await see(shownTab, 'Logged in');
  await button(page, 'Back').click();
  await see(shownTab, 'Red');
  await button(page, 'Forward').click();
  await see(shownTab, 'Logged in');
  const loads = site.seen('/login').length;
  await button(page, 'Reload').click();
  await until(() => site.seen('/login').length > loads, 'the reload');

  await button(page, 'New tab').click();
  await see(shownTab, 'Blank tab');
  await goTo(page, site.url('shop.test', '/red'));
  await shows(page.locator('canvas'), [255, 0, 0]);
  await button(page, 'Logged in').click();
  await shows(page.locator('canvas'), [255, 255, 255]);
  await screenshots(page, 'login');
  await button(page, 'Close Red').click();
  await button(page, 'Red').waitFor({ state: 'detached' });

  await button(page, 'Save login and finish').click();
  await see(page, 'saved as version 1');
  await screenshots(page, 'saved');
  assert.match(JSON.stringify(await server.api('GET', '/v1/identities/member/cookies')), /"who"/);
});

test('a request is approved in the list, and another denied on the live page', async (t) => {
  const session = await agentAt(t, '/red', 'pay.test');
  const pay = (amount) =>
    session.client.evaluate(`fetch('/transfer', { method: 'POST', body: new URLSearchParams(
      { amount: ${amount}, password: 'hunter2' }) }).then((answer) => answer.ok, () => false)`);
  const page = await openConsole(t, browser, server, { key: operator, hash: '#/approvals' });
  const first = pay(100);
  const card = page.getByRole('article');
  await see(card, 'amount=100');
  await page.getByRole('link', { name: /Approvals 1 waiting/ }).waitFor();
  await shows(card.getByRole('img'), [255, 0, 0]);
  assert.equal(await page.title(), '(1) Approvals · Vitrine');
  const text = await card.textContent();
  assert.ok(text.includes(site.url('pay.test', '/transfer')) && !text.includes('hunter2'), text);
  assert.match(text, /POST to pay\.test.*Denied in \d/);
  await screenshots(page, 'approvals');
  assert.equal(site.seen('/transfer').length, 0);
  await button(card, 'Approve').click();
  assert.equal(await first, true);

  await page.goto(`${server.url}/#/sessions/${session.id}`);
  const second = pay(9000);
  await see(card, 'amount=9000');
  await card.getByLabel('Reason').fill('too much');
  await screenshots(page, 'live-approval');
  await button(card, 'Deny').click();
  assert.equal(await second, false);
  assert.equal(site.seen('/transfer').length, 1);
  const { verdict, key, reason } = (await server.log(session.id, 'approval')).at(-1);
  assert.deepEqual([verdict, key, reason], ['deny', 'day-shift', 'too much']);
});

test('an operator cannot decide for its own session', async (t) => {
  const { id, connectUrl } = await server.create({ identity: 'billing' }, operator);
  t.after(() => server.release(id));
  const client = await bareTab(connectUrl);
  const page = await openConsole(t, browser, server, { key: operator, hash: '#/approvals' });
  await client.send('Page.navigate', { url: site.url('pay.test', '/red') }, client.tab);
  await until(() => client.evaluate('document.title'), 'the page');
  await client.evaluate(`void fetch('/transfer', { method: 'POST' })`);
  await see(page, 'another key has to decide');
  assert.equal(await page.getByRole('article').getByRole('button').count(), 0);
});

test('each role is offered only what it may do', async (t) => {
  const agent = await makeKey('bot', 'agent', ['billing']);
  const session = await server.create({}, agent);
  t.after(() => server.release(session.id));
  for (const [key, sections, buttons] of [
    [agent, 'Live,History', 'End session'],
    [operator, 'Live,Approvals,Review,History,Identities', 'End session,Take control'],
    [await makeKey('aude', 'auditor'), 'Live,Review,History,Identities,Audit log', ''],
  ]) {
    const page = await watch(t, session, { key });
    await page.locator('canvas').waitFor();
    assert.equal(String(await page.locator('nav a').allTextContents()), sections);
    assert.equal(String(await page.locator('main button:enabled').allTextContents()), buttons);
    await page.close();
  }
});

test('below a path prefix, the live view survives a dropped connection, and a crash is explained', async (t) => {
  const session = await agentAt(t, '/red');
  const proxy = await startProxy(t, server);
  const page = await openConsole(t, browser, proxy, {
    key: operator,
    hash: `#/sessions/${session.id}`,
  });
  await shows(page.locator('canvas'), [255, 0, 0]);
  proxy.cut();
  await session.client.evaluate('document.body.style.background = "#0f0"');
  await shows(page.locator('canvas'), [0, 255, 0]);

  process.kill(sessionProcesses(session.id).browser.pid, 'SIGKILL');
  await see(page, 'Reason: the browser crashed');
  await screenshots(page, 'crashed');
  await page.getByRole('link', { name: 'Watch the replay' }).click();
  await page.locator('video').waitFor();
});
