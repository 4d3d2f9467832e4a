// The console's pages for looking back: history, replay, evidence and the audit log.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import { chromium } from 'playwright-core';
import { BareClient, openBare } from '../../support/clients.mjs';
import { launchOperator, openConsole, screenshots, shows } from '../../support/console.mjs';
import { Server, letTimePass, tempFolder, until } from '../../support/server.mjs';
import { colourPage, startSite } from '../../support/site.mjs';

const MARKUP = '<img src=x onerror=alert(1)>';
const PAGE_FILE = '<script>alert(document.cookie)</script>';
let server, browser, story;
const keys = {};

const open = (t, hash, role) => openConsole(t, browser, server, { hash, key: keys[role] });
const button = (within, name) => within.getByRole('button', { name, exact: true });
const entries = (page) => page.getByRole('listbox').getByRole('option');
const current = (page, hasText) =>
  entries(page).and(page.locator('[aria-selected=true]', { hasText }));
const positionOf = async (page) => Number(await page.getByLabel('Position').inputValue());
const counts = (locator, count) =>
  until(async () => (await locator.count()) === count, `${count} of ${locator}`);

async function videoShows(page, colour) {
  const video = page.locator('video');
  await video.evaluate((element) => (element.width = 9)); // `shows` reads a width of 0 as "no picture yet"
  await shows(video, colour);
}

async function saved(page, control) {
  const [download] = await Promise.all([page.waitForEvent('download'), control.click()]);
  const file = path.join(tempFolder(), 'saved');
  await download.saveAs(file);
  return file;
}

async function confirm(page, opener, reason) {
  await button(page, `${opener}…`).click();
  await page.getByLabel('Reason').fill(reason);
  await button(page.getByRole('dialog'), opener).click();
}

async function brief(options, act) {
  const session = await server.create({ identity: 'blind', ...options });
  await act?.(await BareClient.connect(session.connectUrl));
  return server.release(session.id);
}

/**
 * Records a session with a red page, a hostile click and download, a long pause, a green page and a
 * refusal. An admin ends it.
 */
async function recordStory() {
  const site = await startSite({
    '/red': colourPage(
      '#f00',
      `<button>${MARKUP.replace('<', '&lt;')}\u202egnp.exe</button><a href=/file download>Get</a>`,
    ),
    '/green': colourPage('#0f0'),
    '/file': (_, response) => {
      response.setHeader('content-disposition', 'attachment; filename="page.html"');
      return PAGE_FILE;
    },
  });
  const userMetadata = { ticket: 'T-7', hostile: MARKUP + 'w'.repeat(3000) };
  const { id, connectUrl } = await server.create({ identity: 'shop', userMetadata }, keys.agent);
  const agent = await chromium.connectOverCDP(connectUrl);
  const page = agent.contexts()[0].pages()[0];
  await page.goto(site.url('shop.test', `/red?q=${'x'.repeat(3000)}`));
  await page.getByRole('button').click();
  await page.getByRole('link').click();
  await until(async () => (await server.log(id, 'download')).length, 'the download');
  await letTimePass(4500); // The player is to skip this idle time.
  await page.goto(site.url('shop.test', '/green'));
  await page.evaluate((url) => fetch(url).catch(() => {}), site.url('tracker.test'));
  await letTimePass(1200); // The video needs this much of the green page to seek in.
  await server.release(id);
  const log = await server.log(id);
  const at = (text) =>
    log.find((entry) => entry.type === 'navigate' && entry.url.includes(text)).ms;
  return { id, log, hash: `#/sessions/${id}`, redMs: at('/red'), greenMs: at('/green') };
}

before(async () => {
  [server, browser] = await Promise.all([Server.start(), launchOperator()]);
  await server.identity('shop', { egress: { deny: ['tracker.test'] } });
  await server.identity('blind', { recording: { video: false } });
  for (const role of ['agent', 'operator', 'auditor']) {
    const wanted = { name: `the-${role}`, role, identities: role === 'agent' ? ['shop'] : [] };
    keys[role] = (await server.api('POST', '/v1/keys', wanted)).key;
  }
  story = await recordStory();
});
after(() => Promise.all([browser.close(), server.stop()]));

test('the timeline describes entries in the same words as the report, and keeps hostile text inert', async (t) => {
  const page = await open(t, story.hash);
  await entries(page).filter({ hasText: 'Session ended' }).waitFor();
  const printed = await server.mustCli(['session', 'log', story.id]);
  const sentences = await entries(page).locator('.sentence').allTextContents();
  assert.ok(sentences.length >= 7);
  for (const sentence of sentences.filter((text) => !/…|U\+/.test(text)))
    assert.ok(printed.includes(sentence), sentence);

  await entries(page)
    .filter({ hasText: `Clicked the button "${MARKUP}[U+202E]gnp.exe"` })
    .click();
  await button(page, 'Raw fields').click();
  await page.getByLabel('Current entry').getByText('prev', { exact: true }).waitFor();
  await screenshots(page, 'replay');
  await entries(page).filter({ hasText: '/red?q=xxx' }).click();
  assert.equal(await page.locator('main img, main a[href*=".test"]').count(), 0);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
});

test('a click seeks, keys step, and a link returns to the moment', async (t) => {
  const page = await open(t, `${story.hash}?at=${story.greenMs - 1000}`);
  const video = page.locator('video');
  await videoShows(page, [255, 0, 0]);
  await entries(page).filter({ hasText: 'Session ended' }).click();
  await videoShows(page, [0, 255, 0]);
  await entries(page).filter({ hasText: '/green' }).click();
  await current(page, '/green').waitFor();
  assert.equal(
    Math.round(await video.evaluate((element) => element.currentTime * 1000)),
    story.greenMs,
  );

  for (const [key, text] of [
    ['n', 'Refused a connection to tracker.test'],
    ['k', 'Ran a script'],
    ['k', '/green'],
    ['j', 'Ran a script'],
    ['j', 'Refused a connection'],
    ['n', 'Session ended'],
    ['p', 'Refused a connection'],
    ['Home', 'Session started'],
    ['End', 'Session ended'],
    ['ArrowUp', 'Refused a connection'],
  ]) {
    await page.keyboard.press(key);
    await current(page, text).waitFor();
  }
  const refusalMs = story.log.find((entry) => entry.verdict === 'deny').ms;
  const slider = page.getByLabel('Position');
  const track = await slider.boundingBox();
  for (const [kind, ms] of [
    ['refusal', refusalMs],
    ['human', story.log.at(-1).ms],
  ]) {
    const mark = await page.locator(`.scrubber .${kind}`).boundingBox();
    const share = (mark.x - track.x) / track.width;
    assert.ok(Math.abs(share - ms / (await slider.getAttribute('max'))) < 0.03, kind);
  }

  await button(page, 'Link to this moment').click();
  await page.waitForURL(`**?at=${refusalMs}&entry=*`);
  await page.reload();
  await current(page, 'Refused a connection').waitFor();
  await page.keyboard.press('ArrowLeft');
  await until(
    async () => (await positionOf(page)) === Math.max(0, refusalMs - 5000),
    'a step back',
  );
});

test('playback highlights entries, changes speed and skips idle time', async (t) => {
  const page = await open(t, story.hash);
  const video = page.locator('video');
  await entries(page).filter({ hasText: 'Downloaded' }).click();
  await button(page, 'Skip idle time').click();
  await page.getByLabel('Speed').selectOption('2');
  await button(page, 'Play').click();
  await current(page, 'Session ended').waitFor();
  await button(page, 'Play').waitFor();
  const { rate, resumedMs } = await video.evaluate(({ playbackRate, played }) => ({
    rate: playbackRate,
    resumedMs: played.start(played.length - 1) * 1000,
  }));
  assert.equal(rate, 2);
  assert.ok(Math.abs(resumedMs - (story.greenMs - 500)) < 5, `resumed at ${resumedMs}`);
});

test('the timeline filters by kind and text, and hides routine entries', async (t) => {
  const page = await open(t, story.hash);
  await page.getByLabel('Kind').selectOption('Refusals');
  await counts(entries(page), 1);
  await page.getByLabel('Kind').selectOption('All kinds');
  await page.getByLabel('Filter by text').pressSequentially('page.NAVIGATE command');
  await page.getByText('No entry fits').waitFor();
  await page.getByLabel('Routine').check();
  await counts(entries(page), 2);
});

test('the video of a running session is loaded again when a seek passes its end', async (t) => {
  const { id, client } = await openBare(t, server, { identity: 'shop' });
  const paint = (colour) => client.evaluate(`document.body.style.background = '${colour}'`);
  await paint('#f00');
  const hasVideo = async () => (await server.fetch('HEAD', `/v1/sessions/${id}/video`)).ok;
  await until(hasVideo, 'the first video');
  const page = await open(t, `#/sessions/${id}/replay`);
  const video = page.locator('video');
  await until(() => video.evaluate(({ readyState }) => readyState), 'the video to load');
  await paint('#0f0');
  const green = videoShows(page, [0, 255, 0]).then(() => true);
  do {
    await client.send('Vitrine.annotate', { text: 'later' });
    await page.getByRole('listbox').press('End');
  } while (!(await Promise.race([green, letTimePass(300)])));
});

test('a running session without video grows, plays, and is sealed in place', async (t) => {
  const { id, connectUrl } = await server.create({ identity: 'blind' });
  const client = await BareClient.connect(connectUrl);
  const page = await open(t, `#/sessions/${id}/replay`);
  await page.getByText('recording.video off').waitFor();
  await page.getByText('Not sealed yet').waitFor();
  await client.send('Vitrine.annotate', { text: 'still here' });
  await entries(page).filter({ hasText: 'still here' }).waitFor();
  await page.getByLabel('Speed').selectOption('16');
  await button(page, 'Play').click();
  await current(page, 'still here').waitFor();
  await screenshots(page, 'replay-running');
  await server.release(id);
  await page.getByText('The seal is intact').waitFor();
  await page.getByText(`of ${(await server.log(id)).length} entries`).waitFor();
  await counts(entries(page).filter({ hasText: 'still here' }), 1);
});

test('100,000 entries make few DOM elements, and playback stops following when the reader scrolls', async (t) => {
  const { id } = await brief({}, async (client) => {
    for (let batch = 0; batch < 100; batch++)
      await Promise.all(Array.from({ length: 1000 }, () => client.ask('Browser.getVersion')));
  });
  const page = await open(t, `#/sessions/${id}?all=1`);
  await page.getByText(/^100,0\d\d entries$/).waitFor();
  await page.getByRole('listbox').press('End');
  await current(page, 'Session ended').waitFor();
  assert.ok((await page.locator('*').count()) < 1000);

  await page.getByLabel('Speed').selectOption('0.5');
  await button(page, 'Play').click();
  await current(page, 'Browser.getVersion').waitFor();
  await page.getByRole('listbox').hover();
  await until(async () => {
    await page.mouse.wheel(0, 4000000);
    return button(page, 'Back to the current entry').isVisible();
  }, 'the list to leave the playback');
  const ms = await positionOf(page);
  await until(async () => (await positionOf(page)) > ms, 'playback to go on');
  await button(page, 'Pause').click();
  await entries(page).filter({ hasText: 'Session ended' }).waitFor();
  await button(page, 'Back to the current entry').click();
  await current(page, 'Browser.getVersion').waitFor();
});

test('files and bundles are downloads, and a changed file breaks the seal', async (t) => {
  const page = await open(t, story.hash, 'auditor');
  await page.getByText('The seal is intact').waitFor();
  const file = await saved(page, page.getByRole('link', { name: 'Save' }));
  assert.equal(fs.readFileSync(file, 'utf8'), PAGE_FILE);
  const bundle = await saved(page, page.getByRole('link', { name: 'Export' }));
  assert.match(await server.mustCli(['verify', bundle]), /^OK/);

  const policy = path.join(server.data, 'sessions', story.id, 'data/policy.json');
  const original = fs.readFileSync(policy);
  fs.chmodSync(policy, 0o600);
  t.after(() => fs.writeFileSync(policy, original));
  fs.appendFileSync(policy, ' ');
  await button(page, 'Check again').click();
  await page
    .getByRole('alert')
    .filter({ hasText: /seal is broken.*policy\.json/ })
    .waitFor();
  assert.equal(await page.getByText('The seal is intact').count(), 0);
  await page.getByRole('link', { name: 'Audit log' }).click();
  await button(page, 'Check the log').click();
  await page
    .getByRole('alert')
    .filter({ hasText: /check failed.*policy\.json/ })
    .waitFor();
});

test('a hold stops an erasure until it is lifted, and the audit log tells of each', async (t) => {
  const { id } = await brief();
  const page = await open(t, `#/sessions/${id}`);
  await confirm(page, 'Hold', 'Case 12');
  await page.getByText(/legal hold by admin on .*: Case 12/).waitFor();
  assert.ok(await button(page, 'Erase…').isDisabled());
  await confirm(page, 'Hold', 'Case 13');
  const holds = page.locator('.hold');
  await counts(holds, 2);
  await holds.last().scrollIntoViewIfNeeded();
  await screenshots(page, 'holds');
  await button(holds.filter({ hasText: 'Case 13' }), 'Lift hold…').click();
  await page.getByLabel('Reason').fill('Withdrawn');
  await button(page.getByRole('dialog'), 'Lift hold').click();
  await counts(holds, 1);
  assert.match(await holds.textContent(), /Case 12/);
  assert.ok(await button(page, 'Erase…').isDisabled());
  await confirm(page, 'Lift hold', 'Case closed');
  await confirm(page, 'Erase', MARKUP);
  await page.getByText('This session was erased').waitFor();
  assert.equal((await server.get(id)).erased.reason, MARKUP);

  await page.getByRole('link', { name: 'Audit log' }).click();
  await button(page, 'Check the log').click();
  await page.getByText(/every seal are intact.* 1 erased/).waitFor();
  await screenshots(page, 'audit');
  await page.getByLabel('Kind').selectOption('Holds and erasures');
  await counts(entries(page), 5);
  assert.deepEqual(await entries(page).locator('.sentence').allTextContents(), [
    `Erased ${id} of blind: ${MARKUP}`,
    `Lifted the hold of admin on ${id}: Case closed`,
    `Lifted the hold of admin on ${id}: Withdrawn`,
    `Put ${id} under a legal hold: Case 13`,
    `Put ${id} under a legal hold: Case 12`,
  ]);
  await server.api('POST', `/v1/sessions/${story.id}/hold`, { reason: 'Later' });
  await button(page, 'Load newer').click();
  await entries(page).filter({ hasText: 'Later' }).click();
  await page.getByLabel('Head of an earlier check').fill('0123'.repeat(16));
  await button(page, 'Check the log').click();
  await page.getByText('The check failed').waitFor();
  await page.getByRole('link', { name: 'Open the session' }).click();
  await page.getByText(/legal hold by admin on .*: Later/).waitFor();
});

test('the history page searches by its URL, pages through results, and exports a selection', async (t) => {
  const { id } = await brief();
  const page = await open(t, '#/history?limit=1', 'auditor');
  const rows = page.locator('tbody tr');
  await page.getByLabel(`Select ${id}`).check();
  await page.getByRole('link', { name: 'Older' }).click();
  await rows.filter({ hasNotText: id }).waitFor();

  const filter = {
    Identity: 'shop',
    Key: 'the-agent',
    'Host reached': 'shop.test',
    Metadata: 'ticket=T-7',
    'From (UTC)': '2020-01-01',
  };
  for (const [label, value] of Object.entries(filter))
    await page.getByLabel(label, { exact: true }).fill(value);
  await page.getByLabel('Refusals').selectOption('Some');
  await button(page, 'Search').click();
  await page.getByLabel(`Select ${story.id}`).check();
  const bundle = await saved(page, button(page, 'Export 2 sessions'));
  assert.match(
    await server.mustCli(['verify', bundle]),
    new RegExp(`^OK(?=.*${id})(?=.*${story.id})`, 's'),
  );

  await page.reload();
  await counts(rows, 1);
  assert.equal(await page.getByLabel('Metadata').inputValue(), 'ticket=T-7');
  assert.equal(await page.getByLabel('Refusals').inputValue(), 'true');
  await page.getByLabel('Status').selectOption('Failed');
  await button(page, 'Search').click();
  await page.getByText('No session fits').waitFor();
  await page.getByLabel('Host reached').fill('not a host');
  await button(page, 'Search').click();
  await page.getByRole('alert').filter({ hasText: 'host' }).waitFor();
  await page.getByRole('link', { name: 'Clear filters' }).click();
  await counts(rows, (await server.api('GET', '/v1/sessions')).length);
  assert.equal(await page.getByLabel('Identity').inputValue(), '');
  await screenshots(page, 'history');
});

test('each role is offered only what it may do', async (t) => {
  const offers = {
    agent: [],
    operator: ['Check again'],
    auditor: ['Export', 'Hold…', 'Check again', 'Lift hold…'],
  };
  await server.api('POST', `/v1/sessions/${story.id}/hold`, { reason: 'Later' });
  for (const [role, offered] of Object.entries(offers)) {
    const page = await open(t, story.hash, role);
    await page.getByRole('link', { name: 'Save' }).waitFor();
    const controls = await page.getByLabel('Evidence').locator('button, .button').allTextContents();
    assert.deepEqual(controls, offered);
    await page.getByRole('link', { name: 'History' }).click();
    await page.getByRole('cell', { name: story.id }).last().waitFor();
    assert.equal((await page.getByRole('checkbox').count()) > 0, role === 'auditor');
  }
});
