// A person in control: input, the address bar, tabs, dialogs, handoffs and logging in.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { openBare, openPage } from '../../support/clients.mjs';
import { Server, mustRun, until } from '../../support/server.mjs';
import { colourPage, startSite } from '../../support/site.mjs';
import { Viewer } from '../../support/vnc.mjs';

const field = (top, attributes) =>
  `<input ${attributes} style="position:fixed;left:0;top:${top}px;width:300px;height:40px">`;
const site = await startSite({
  '/form': `<body style="height:5000px;background:red"><form action=/done method=post>${field(0, 'name=who aria-label=Name')}${field(50, 'name=p type=password aria-label=Word')}<input type=submit hidden></form>`,
  '/done': (_, response) => (
    response.setHeader('set-cookie', 'login=yes; HttpOnly'),
    colourPage('lime', '<title>Done</title>')
  ),
  '/blue': colourPage('blue', '<title>Blue</title>'),
  '/opener': colourPage('red', `<script>onclick = () => open('/routed')</script>`),
  '/routed': `<script>new Worker('/worker.js').onmessage = ({ data }) => (document.documentElement.style.background = data)</script>`,
  '/worker.js': `fetch('/colour').then((answer) => answer.text()).then(postMessage)`,
  '/colour': 'blue',
  '/ask': colourPage(
    'red',
    `<script>onclick = () => (document.title = prompt('Code?', '0'))</script>`,
  ),
});
const url = (path) => site.url('shop.test', path);
const server = await Server.start();
after(() => server.stop());
await server.identity('shop');
const shop = { identity: 'shop' };
const keyOf = async (name, role) => (await server.api('POST', '/v1/keys', { name, role })).key;
const [day, night] = [await keyOf('day-shift', 'operator'), await keyOf('night-shift', 'operator')];

const ask = (id, action, more, key = day) =>
  server.request('POST', `/v1/sessions/${id}/control`, { body: { action, ...more }, key });
const steer = (id, action, more, key = day) =>
  server.api('POST', `/v1/sessions/${id}/control`, { action, ...more }, key);
const state = (id) => server.api('GET', `/v1/sessions/${id}/control`);
const typed = (id, text) =>
  until(
    async () => (await server.log(id, 'input')).at(-1)?.text?.endsWith(text),
    `the text ${text}`,
  );

test('only the input of the person in control counts, in any alphabet, and it is logged with the usual masking', async (t) => {
  const { id, page } = await openPage(t, server, shop);
  await page.goto(url('/form'));
  const [holder, other] = [
    await Viewer.connect(server, id, day),
    await Viewer.connect(server, id, night),
  ];
  await page.focus('[name=who]');
  holder.type('early');
  holder.ask(false);
  await until(() => holder.updates > 1, 'the viewer to be read');
  await until(async () => (await state(id)).holder === null, 'the host');

  assert.equal((await steer(id, 'take')).holder, 'day-shift');
  other.click(20, 70);
  other.type('intruder');
  other.insert('intruder');
  holder.click(20, 20);
  holder.type('wrong');
  await typed(id, 'wrong');
  holder.press('Control', 'a');
  holder.type('Zoë 東京 😀!');
  holder.press('Backspace');
  holder.press(0x6d6);
  holder.press('acute');
  holder.press('e');
  holder.copy(' señor');
  holder.press('Control', 'v');
  await typed(id, ' señor');
  await steer(id, 'type', { text: ' ✓' });
  holder.press('Tab');
  holder.type('hunter2-plum');
  holder.click(600, 400, 16);
  await until(
    async () => (await server.log(id, 'command')).some((entry) => entry.scroll),
    'the wheel',
  );
  await steer(id, 'release');

  assert.equal(await page.inputValue('[name=who]'), 'Zoë 東京 😀жé señor ✓');
  assert.equal(await page.inputValue('[name=p]'), 'hunter2-plum');
  await page.waitForFunction(() => scrollY === 100);
  await page.fill('[name=who]', 'agent again');
  await server.release(id);
  const log = await server.log(id);
  const inputs = log.filter(({ type }) => type === 'input');
  assert.deepEqual([inputs.at(-1).actor, inputs.at(-1).text], ['agent', 'agent again']);
  assert.equal(inputs.at(-2).masked, true);
  assert.equal(inputs.map(({ text }) => text).join(''), 'wrongZoë 東京 😀!жé señor ✓agent again');
  for (const entry of [
    ...inputs.slice(0, -1),
    ...log.filter(({ type }) => ['click', 'paste', 'takeover'].includes(type)),
  ])
    assert.deepEqual([entry.actor, entry.key], ['operator', 'day-shift'], JSON.stringify(entry));
  assert.deepEqual(
    log.filter((entry) => entry.keys).map((entry) => entry.keys),
    ['Control+a', 'Backspace', 'Tab'],
  );
  assert.ok(!log.some((entry) => entry.key === 'night-shift'));
  const bundle = await mustRun('unzip', ['-p', await server.bundle(id)], { encoding: 'latin1' });
  assert.doesNotMatch(bundle, /hunter2/);
  assert.match(bundle.replace(/<\/?bdi>/g, ''), /day-shift took control/);
  await server.assertVerifies(id);
});

test('text on the socket keeps its place among keys and clicks, up to its limit', async (t) => {
  const { id, page } = await openPage(t, server, shop);
  await page.goto(url('/form'));
  const [holder, other] = [
    await Viewer.connect(server, id, day),
    await Viewer.connect(server, id, night),
  ];
  await steer(id, 'take');
  other.insert('', 65537);
  assert.match((await other.closed).reason, /protocol/);
  const longest = 'é'.repeat(32768);
  holder.click(20, 70);
  holder.insert(longest);
  holder.click(20, 20);
  holder.type('a');
  for (const text of ['東', '', Buffer.from([0xff])]) holder.insert(text);
  holder.type('z');
  await typed(id, 'a東\ufffdz');
  await steer(id, 'release');
  assert.equal(await page.inputValue('[name=p]'), longest);
  assert.equal((await server.log(id, 'paste'))[0].characters, longest.length);
});

test("the agent's commands wait, in order, and do not freeze popups, workers or its own routes", async (t) => {
  const { id, page, context, connectUrl } = await openPage(t, server, shop);
  const second = await puppeteer.connect({ browserWSEndpoint: connectUrl, defaultViewport: null });
  await context.route('**/*', (route) => route.continue());
  await page.goto(url('/opener'));
  const viewer = await Viewer.connect(server, id, day);
  await steer(id, 'take');
  const done = [];
  const waiting = [1, 2, 3].map((n) =>
    page.evaluate((n) => (window.order = [...(window.order ?? []), n]), n).then(() => done.push(n)),
  );
  viewer.click(100, 100);
  await viewer.sees('blue');
  await steer(id, 'showTab', { tab: 1 });
  await steer(id, 'navigate', { url: url('/opener#moved') });
  await viewer.sees('red');
  assert.deepEqual(done, []);
  await steer(id, 'release');
  await Promise.all(waiting);
  assert.deepEqual(await page.evaluate('order'), [1, 2, 3]);
  await until(() => context.pages().length === 2, 'the popup');
  assert.equal(await context.pages()[1].evaluate('location.pathname'), '/routed');
  assert.equal((await second.pages()).length, 2);
});

test('the address bar and tabs stay under the policy, and are logged', async (t) => {
  const { id } = await openBare(t, server, shop);
  const viewer = await Viewer.connect(server, id, day);
  assert.equal((await ask(id, 'reload')).status, 409);
  await steer(id, 'take');
  for (const [action, more, colour] of [
    ['navigate', { url: url('/form') }, 'red'],
    ['navigate', { url: ` ${url('/blue?token=t0ps3cret')} ` }, 'blue'],
    ['back', {}, 'red'],
    ['forward', {}, 'blue'],
    ['newTab', {}, 'white'],
    ['showTab', { tab: 1 }, 'blue'],
  ]) {
    await steer(id, action, more);
    await viewer.sees(colour);
  }
  const { tabs } = await state(id);
  const [first, second] = tabs.map((tab) => tab.targetId);
  assert.match(`${first} ${second}`, /^([0-9A-F]{32}) (?!\1)[0-9A-F]{32}$/);
  assert.deepEqual(tabs, [
    { tab: 1, targetId: first, title: 'Blue', url: url('/blue?token=***'), shown: true },
    { tab: 2, targetId: second, title: 'about:blank', url: 'about:blank', shown: false },
  ]);
  await steer(id, 'closeTab', { tab: 1 });
  await viewer.sees('white');
  for (const [action, more, status] of [
    ['closeTab', { tab: 2 }, 409],
    ['showTab', { tab: 9 }, 404],
    ['showTab', {}, 400],
    ['dialog', { accept: true }, 409],
    ...['file:///etc/passwd', 'chrome://version', 'javascript:alert(1)', 'two words'].map((url) => [
      'navigate',
      { url },
      400,
    ]),
  ])
    assert.equal((await ask(id, action, more)).status, status, JSON.stringify(more));
  await steer(id, 'navigate', { url: 'elsewhere.invalid' });
  await until(
    async () =>
      (await server.log(id, 'egress')).some(
        ({ host, port, verdict }) => `${host}:${port} ${verdict}` === 'elsewhere.invalid:443 deny',
      ),
    'the refusal',
  );
  const log = await server.log(id);
  assert.deepEqual(
    log.filter(({ type }) => type === 'control').map(({ action }) => action),
    'navigate navigate back forward newTab showTab closeTab navigate'.split(' '),
  );
  assert.deepEqual(
    log.filter(({ type }) => type === 'tab.show').map(({ tab }) => tab),
    [2, 1, 2],
  );
  assert.ok(
    log
      .filter(({ type }) => type === 'navigate')
      .slice(0, 4)
      .every(({ key }) => key === 'day-shift'),
  );
  assert.doesNotMatch(JSON.stringify(log), /t0ps3cret/);
});

test('a dialog is for the person, although Playwright would dismiss it', async (t) => {
  const { id, page } = await openPage(t, server, shop);
  await page.goto(url('/ask'));
  const viewer = await Viewer.connect(server, id, day);
  const opened = () => until(async () => (await state(id)).dialog, 'the dialog');
  await steer(id, 'take');
  viewer.click(50, 50);
  assert.deepEqual(await opened(), { tab: 1, kind: 'prompt', message: 'Code?', defaultText: '0' });
  await steer(id, 'dialog', { accept: true, text: '471108' });
  await until(async () => (await state(id)).tabs[0].title === '471108', 'the answer');
  const [answer] = await server.log(id, 'dialog.answer');
  assert.deepEqual([answer.key, answer.answer, answer.masked], ['day-shift', 'accepted', true]);
  viewer.click(200, 200);
  await opened();
  await steer(id, 'release');
  assert.equal(await page.title(), 'null');
});

test('clicks land where they are seen when the client has made the page larger or smaller', async (t) => {
  const { id, page } = await openPage(t, server, shop);
  const viewer = await Viewer.connect(server, id, day);
  for (const [width, height, colour, expected] of [
    [2560, 1440, 'red', [1400, 800]],
    [640, 400, 'blue', [380, 240]],
  ]) {
    await page.setViewportSize({ width, height });
    await page.setContent(
      colourPage(
        colour,
        '<script>onmousedown = (event) => (window.at = [event.x, event.y])</script>',
      ),
    );
    await viewer.sees(colour);
    await steer(id, 'take');
    const before = (await server.log(id, 'click')).length;
    viewer.click(700, 400);
    await until(async () => (await server.log(id, 'click')).length > before, 'the click');
    await steer(id, 'release');
    assert.deepEqual(await page.evaluate('at'), expected);
  }
});

test("a person sees a list's menu, and chooses from it with the mouse", async (t) => {
  const { id, page } = await openPage(t, server, shop);
  await page.setContent(
    `<select aria-label=Size style="width:300px;height:30px"><option>S<option style="background:blue;height:200px">M</select>`,
  );
  const viewer = await Viewer.connect(server, id, day);
  await steer(id, 'take');
  viewer.click(100, 20);
  await until(() => viewer.colour(200, 150) === 'blue', 'the menu');
  viewer.click(200, 150);
  await until(async () => (await server.log(id, 'select'))[0]?.text === 'M', 'the choice');
  viewer.click(900, 600);
  await steer(id, 'release');
  await page.waitForFunction('!document.adoptedStyleSheets.length');
});

test('one person has control at a time, and loses it with their key', async (t) => {
  const { id, client } = await openBare(t, server, shop);
  const leaver = await keyOf('leaver', 'operator');
  await steer(id, 'take');
  assert.match((await ask(id, 'take', {}, leaver)).body.message, /day-shift has control/);
  assert.equal((await ask(id, 'release', {}, leaver)).status, 409);
  await steer(id, 'take', { force: true }, leaver);
  assert.equal((await ask(id, 'type', { text: 'x' })).status, 409);
  const waiting = client.evaluate('1 + 1');
  await server.api('DELETE', '/v1/keys/leaver');
  assert.equal(await waiting, 2);
  assert.deepEqual(
    (await server.log(id, 'takeover')).map(({ key, change }) => `${key} ${change}`),
    ['day-shift take', 'leaver take', 'leaver abandon'],
  );
});

test('an agent can ask for a person and wait, past its idle limit', async (t) => {
  await server.identity('hasty', { limits: { idleSeconds: 2 } });
  const { id, client } = await openBare(t, server, { identity: 'hasty' });
  assert.match((await client.ask('Vitrine.requestHandoff', {})).error.message, /reason/);
  const unanswered = await client.ask('Vitrine.requestHandoff', {
    reason: 'Anyone?',
    timeoutSeconds: 3,
  });
  assert.match(unanswered.error.message, /nobody took control/);
  const handoff = client.send('Vitrine.requestHandoff', { reason: 'Solve the puzzle' });
  await until(
    async () => (await server.get(id)).attention.handoff?.reason === 'Solve the puzzle',
    'the handoff',
  );
  assert.match(
    (await client.ask('Vitrine.requestHandoff', { reason: 'Again' })).error.message,
    /already/,
  );
  await steer(id, 'take');
  assert.deepEqual(await steer(id, 'release').then(({ holder, handoff }) => [holder, handoff]), [
    null,
    null,
  ]);
  assert.deepEqual(await handoff, { key: 'day-shift' });
});

test('an agent that leaves does not end the session while a person has control, and cannot flood it', async (t) => {
  const { id, client } = await openBare(t, server, shop);
  await steer(id, 'take');
  for (let i = 0; i < 10000; i++) client.ask('Browser.getVersion');
  assert.match((await client.ask('Browser.getVersion')).error.message, /a person has control/);
  await client.close();
  await until(async () => (await server.log(id, 'client.disconnect')).length, 'the agent to leave');
  await steer(id, 'reload');
  await ask(id, 'release');
  assert.equal((await server.sealed(id)).endReason, 'clientClosed');
  assert.ok((await server.log(id, 'command')).length < 10);
});

test('a person logs in as an identity, and its agents then start logged in', async (t) => {
  await server.identity('reader');
  const start = (body) => server.request('POST', '/v1/identities/reader/login', { body, key: day });
  assert.equal((await start({ url: 'file:///' })).status, 400);
  const { body: session } = await start({ url: url('/form') });
  assert.deepEqual([session.login, session.attention.holder], [true, 'day-shift']);
  assert.equal((await start({})).status, 409);
  const viewer = await Viewer.connect(server, session.id, day);
  await viewer.sees('red');
  viewer.click(20, 70);
  viewer.type('open-sesame');
  viewer.press('Enter');
  await viewer.sees('lime');
  assert.equal(String(site.seen('/done').at(-1).body), 'who=&p=open-sesame');
  const ended = await server.api(
    'POST',
    `/v1/sessions/${session.id}`,
    { status: 'REQUEST_RELEASE' },
    day,
  );
  assert.equal(ended.context.savedVersion, 1);
  assert.doesNotMatch(JSON.stringify(await server.log(session.id)), /sesame/);

  const { page } = await openPage(t, server, { identity: 'reader' });
  await page.goto(url('/later'));
  assert.equal(site.seen('/later')[0].headers.cookie, 'login=yes');
});
