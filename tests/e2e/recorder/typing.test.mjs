// What the log says was typed, pressed and clicked, by whom, and what it masks in any text.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { openPage } from '../../support/clients.mjs';
import { Server, mustRun, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const CARD = '4242 4242 4242 4242';
const site = await startSite({
  '/': `<div id=note contenteditable>KEPT_OUT=1</div><textarea id=notes>KEPT_OUT=2</textarea>
    <input id=bullets aria-label=Entry oninput="value = '•'.repeat(value.length)">
    <input id=phone aria-label=Phone oninput="value = value.replace(/\\D/g, '').replace(/^.../, '($&) ')">
    <input id=day type=date aria-label=Day><input id=pw type=password>
    <input id=search aria-label=Search oninput="fetch('/suggest?q=' + encodeURIComponent(value))">
    <canvas id=desktop tabindex=0></canvas><p id=from draggable=true>Card A</p>
    <p id=to ondragover="event.preventDefault()">Done</p>
    <button id=pay onclick="fetch('/by-page', { method: 'POST' }); other.click(); notes.dispatchEvent(new Event('input'))">Pay with ${CARD}</button>
    <button id=other>Other</button><form method=post action=/by-form></form>`,
});
const server = await Server.start();
after(() => server.stop());

async function open(t, policy) {
  await server.identity('typist', policy);
  const session = await openPage(t, server, { identity: 'typist' });
  await session.page.goto(site.url('a.test'));
  return session;
}

async function sealed(id) {
  await server.release(id);
  const bundle = await server.bundle(id);
  const everything = await mustRun('unzip', ['-p', bundle, '*.jsonl', '*.json', '*.html']);
  return {
    log: await server.log(id),
    story: await server.mustCli(['session', 'log', id]),
    everything: everything.replace(/base64,[^"]+|\b[0-9a-f]{64}\b/g, ''),
  };
}

test('the log has the typed text and not the rest of the field, and only if the page shows that text', async (t) => {
  const { id, page } = await open(t);
  for (const [selector, text] of [
    ['#note', 'one'],
    ['#notes', 'two'],
    ['#bullets', 'MARKER'],
    ['#phone', '555-0100'],
    ['#desktop', 'MARKER'],
  ]) {
    await page.click(selector);
    await page.keyboard.type(text);
  }
  await page.fill('#day', '2026-03-17');
  await page.click('#pay');
  const { log, everything } = await sealed(id);
  assert.deepEqual(
    log
      .filter(({ type }) => type === 'input')
      .map(({ actor, role, text, reason }) => `${actor} ${role}: ${text ?? reason}`),
    [
      'agent editor: one',
      'agent field: two',
      'agent field: the page did not show it',
      'agent field: 555-0100',
      'agent element: the page did not show it',
      'agent field: 2026-03-17',
    ],
  );
  assert.doesNotMatch(everything, /MARKER|KEPT_OUT/);
});

test('keys, other buttons, double clicks and drags have entries, and Enter is no click', async (t) => {
  const { id, page } = await open(t);
  await page.press('#other', 'Enter');
  await page.keyboard.press('Control+Shift+K');
  await page.click('#other', { button: 'right' });
  await page.dblclick('#other');
  await page.dragAndDrop('#from', '#to');
  const { story } = await sealed(id);
  assert.deepEqual(story.match(/(?<=agent +)(Pressed|\w*-?[cC]licked|Dragged).*/g), [
    'Pressed Enter in the button "Other"',
    'Pressed Control+Shift+K in the button "Other"',
    'Right-clicked the button "Other"',
    'Clicked the button "Other"',
    'Clicked the button "Other" again, as click 2 of a series',
    'Dragged from the element "Card A" to "Done"',
  ]);
});

test('the log attributes an act to the agent or to the page, by whose script caused it', async (t) => {
  const { id, page, connectUrl } = await open(t, {
    requests: [{ url: 'a.test/refused', action: 'block' }],
  });
  const messages = [];
  page.on('console', (message) => message.type() === 'debug' && messages.push(message.text()));
  await Promise.all([page.waitForResponse('**/by-page'), page.click('#pay')]);
  await page.evaluate(async () => {
    await new Promise((resolve) => setTimeout(resolve, 10));
    await fetch('/by-playwright', { method: 'POST' });
    await fetch('/refused', { method: 'POST' }).catch(() => {});
  });
  const [tab] = await (await puppeteer.connect({ browserWSEndpoint: connectUrl })).pages();
  await tab.evaluate(() => fetch('/by-puppeteer', { method: 'POST' }));
  await Promise.all([page.waitForURL('**/by-form'), page.evaluate('document.forms[0].submit()')]);
  const { log } = await sealed(id);
  assert.deepEqual(
    log
      .filter(({ type, method }) => type === 'request' && method === 'POST')
      .map(({ actor, url }) => `${actor} ${new URL(url).pathname}`),
    [
      'page /by-page',
      'agent /by-playwright',
      'agent /refused',
      'agent /by-puppeteer',
      'agent /by-form',
    ],
  );
  assert.equal(log.find(({ type, byScript }) => type === 'click' && byScript).actor, 'page');
  assert.deepEqual(messages, []);
});

test('a card, a token and a typed password are masked wherever they turn up, and nothing else is', async (t) => {
  const { id, page, context } = await open(t);
  const cdp = await context.newCDPSession(page);
  page.on('dialog', (dialog) => dialog.accept());
  await page.fill('#pw', 'MARKER-pw');
  await page.click('#pay');
  await page.evaluate((card) => alert(`Charge ${card}? Your password is MARKER-pw`), CARD);
  await cdp.send('Vitrine.annotate', {
    text: `Order 402100000017 by ${CARD.replaceAll(' ', '-')}`,
  });
  await page.fill('#notes', 'export DB_PASSWORD=MARKER-db; sort(key=len)');
  await page.focus('#search');
  await page.keyboard.type(CARD.slice(0, 13));
  const halfTyped = ({ name }) => name === 'Search';
  await until(async () => (await server.log(id, 'input')).some(halfTyped), 'the first half');
  await cdp.send('Vitrine.annotate', { text: 'Half way' });
  await page.keyboard.type(CARD.slice(13));
  await until(() => site.seen('/suggest').length === CARD.length, 'every suggestion');
  await page.goto(site.url('a.test', `/paid?n=${CARD}&_xsrf=MARKER-x&other=MARKER-pw&page=2`));
  const { story, everything } = await sealed(id);
  assert.deepEqual(
    everything.match(/.{0,80}(MARKER|4242( |-|%20)?4242|4242( |%20)424\b).{0,20}/g),
    null,
  );
  for (const sentence of [
    'hidden text in the field "pw" (masked because it is a password field)',
    'Clicked the button "Pay with [card ending 4242]"',
    '"Charge [card ending 4242]? Your password is [masked text]"',
    '"Order 402100000017 by [card ending 4242]"',
    'export DB_PASSWORD=*** sort(key=len)',
    '?n=[card ending 4242]&_xsrf=***&other=[masked text]&page=2',
  ])
    assert.ok(story.includes(sentence), `${sentence} should be in:\n${story}`);
});

test('full recording logs no password, however a client passes it', async (t) => {
  const { id, page, context, connectUrl } = await open(t, { recording: { commands: 'full' } });
  await page.fill('#pw', 'MARKER-1');
  await page.keyboard.insertText('MARKER-2');
  await page.evaluate("pw.value = 'MARKER-3'");
  await page.$eval('#pw', (field, text) => (field.value = text), 'MARKER-4');
  await page.evaluate((login) => void login, { user: 'ann', password: 'MARKER-5' });
  await context.addCookies([{ name: 'sid', value: 'MARKER-6', url: site.url('a.test') }]);
  await page.setExtraHTTPHeaders({ Authorization: 'Bearer MARKER-7' });
  page.on('dialog', (dialog) => dialog.accept('MARKER-8'));
  await page.evaluate('prompt()');
  const [tab] = await (await puppeteer.connect({ browserWSEndpoint: connectUrl })).pages();
  await tab.locator('#pw').fill('MARKER-9');
  const { everything } = await sealed(id);
  assert.deepEqual(everything.match(/.{0,200}MARKER.{0,3}/g), null);
  assert.match(everything, /field\.value = text/);
  assert.match(everything, /"ann\\"/);
});
