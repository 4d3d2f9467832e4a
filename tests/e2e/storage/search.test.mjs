// Finding sessions by what happened in them, exporting what was found, and checking that in a browser.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import { launchOperator, openConsole, screenshots } from '../../support/console.mjs';
import { Server, mustRun, tempFile, tempFolder, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite({
  '/pay': `<title>Überweisung 請求書の支払い</title><form onsubmit="return false"><input aria-label=Invoice>
    <input type=password aria-label=PIN><button>Pay</button></form><button>Cancel</button><a href=/file>Get</a>`,
  '/file': (_, response) =>
    void response
      .setHeader('content-disposition', 'attachment; filename=receipt-march.txt')
      .end('paid'),
});
let server = await Server.start();
const browser = await launchOperator();
after(() => Promise.all([browser.close(), server.stop()]));

async function record(identity, invoice, button) {
  await server.identity(identity);
  const { id, connectUrl } = await server.create({ identity });
  const [page] = (await chromium.connectOverCDP(connectUrl)).contexts()[0].pages();
  await page.goto(site.url(`${identity}.test`, '/pay'));
  await page.getByLabel('Invoice').fill(invoice);
  await page.getByLabel('PIN').fill('hiddenword');
  await page.getByText(button).click();
  if (button === 'Get')
    await until(async () => (await server.log(id, 'download')).length, 'the download');
  return (await server.release(id)).id;
}
const paid = await record('billing', 'INV-2027-001 zebrawood', 'Pay');
const cancelled = await record('billing', 'Pay later', 'Cancel');
const fetched = await record('archive', 'INV-2027-0019 quokkaland', 'Get');

const search = (text, key, more = '') =>
  server.api('GET', `/v1/sessions?text=${encodeURIComponent(text)}${more}`, undefined, key);
const found = async (...args) => (await search(...args)).map(({ id }) => id);
const see = (page, text) => page.getByText(text).first().waitFor();

test('a search finds the words of one sentence, in titles, URLs, file names and hashes too', async () => {
  const all = [fetched, cancelled, paid];
  for (const [text, ids] of Object.entries({
    'clicked pay': [paid],
    'INV-2027-001': [paid],
    'INV-2027-001*': [fetched, paid],
    uberweisung: all,
    請求書: all,
    書請: [],
    'archive.test': [fetched],
    'receipt-march.txt': [fetched],
    [createHash('sha256').update('paid').digest('hex')]: [fetched],
    hiddenword: [],
    'zebrawood OR quokkaland': [],
    '"Pay" (clicked) -': [paid],
  }))
    assert.deepEqual(await found(text), ids, text);
  const [{ match }] = await search('clicked pay');
  const click = (await server.log(paid, 'click')).at(-1);
  assert.deepEqual(match, { seq: click.seq, ms: click.ms, sentence: 'Clicked the button "Pay"' });
  assert.deepEqual(
    await found('typed', undefined, `&identity=billing&limit=1&before=${cancelled}`),
    [paid],
  );
  assert.match(
    (await server.request('GET', '/v1/sessions?text=*')).body.message,
    /^text: give from 1 to 16 words/,
  );
  assert.match(
    await server.mustCli(['session', 'list', '--text', '支払い']),
    /is titled "Überweisung 請求書の支払い"/,
  );
});

test('a key finds only what it may see', async () => {
  const keyOf = async (role) =>
    (await server.api('POST', '/v1/keys', { name: role, role, identities: ['archive'] })).key;
  assert.deepEqual(await found('typed', await keyOf('auditor')), [fetched]);
  assert.deepEqual(await found('typed', await keyOf('agent')), []);
});

test('a hit opens the replay at its entry, and on a phone the video stays in view', async (t) => {
  const page = await openConsole(t, browser, server, {
    hash: '#/history',
    viewport: { width: 390, height: 800 },
  });
  await page.getByLabel('What happened').fill('clicked Pay');
  await page.keyboard.press('Enter');
  const hit = page.getByRole('link', { name: 'Clicked the button "Pay"' });
  await hit.waitFor();
  await screenshots(page, 'search');
  const isInView = (locator) =>
    locator.evaluate((element) => {
      const { top, right, bottom } = element.getBoundingClientRect();
      return (
        top >= 0 &&
        right <= innerWidth &&
        bottom <= innerHeight &&
        element.scrollWidth <= element.clientWidth + 1
      );
    });
  await hit.scrollIntoViewIfNeeded();
  assert.ok(await isInView(page.locator('.badge', { hasText: 'Completed' })));
  await hit.click();
  const current = page.locator('[role=option][aria-selected=true]', {
    hasText: 'Clicked the button "Pay"',
  });
  await current.waitFor();
  await page.getByRole('button', { name: 'Link to this moment' }).click();
  await page.reload();
  await current.waitFor();
  await page.getByRole('button', { name: 'Raw fields' }).click();
  assert.ok(await isInView(page.locator('video')));
  await screenshots(page, 'replay-raw');

  await page.getByRole('link', { name: 'Audit log' }).click();
  await page.getByRole('button', { name: 'Raw fields' }).click();
  const row = page.getByRole('listbox').getByRole('option').first();
  for (const part of ['.when', '.actor']) assert.ok(await isInView(row.locator(part)), part);
  assert.ok((await page.getByRole('listbox').boundingBox()).height > 120);
  await screenshots(page, 'audit-raw');
  await page.getByRole('button', { name: 'Check the log' }).press('Enter');
  await see(page, 'every seal are intact');
  assert.equal(await page.evaluate(() => document.activeElement.textContent), 'Check the log');
});

test('an export opens on a signed index, and a saved page checks it offline', async (t) => {
  const folder = tempFolder();
  const zip = path.join(folder, 'export.zip');
  await server.mustCli(['export', '--text', 'INV-2027-001*', '-o', zip]);
  assert.match(await server.mustCli(['audit']), new RegExp(`Exported ${paid}, ${fetched}`));
  await mustRun('unzip', ['-q', zip, '-d', `${folder}/open`]);
  const page = await browser.newPage({ offline: true });
  t.after(() => page.close());
  await page.goto(`file://${folder}/open/index.html`);
  assert.match(
    await page.innerText('body'),
    /2 exported sessions\s+Exported by admin at [^]*text: INV-2027-001\*[^]*archive/,
  );
  await page.getByRole('link', { name: paid }).click();
  await see(page, 'Clicked the button');

  await page.goto(`file://${tempFile('verify.html', await server.bytes('/verify.html'))}`);
  async function check(bundle, expected, key = `${server.data}/signing.pub`) {
    await page.getByLabel('Bundle').setInputFiles(bundle);
    await page.getByLabel('Public keys').setInputFiles(key);
    await page.getByRole('button', { name: 'Check' }).press('Enter');
    await see(page, expected);
  }
  await check(zip, 'It holds 2 sessions, exactly as sealed');
  await screenshots(page, 'verify');
  const key = fs.readFileSync(`${server.data}/signing.pub`, 'utf8');
  await check(
    await server.bundle(paid),
    'It holds 1 session',
    tempFile('key.txt', Buffer.from(`\ufeff${key.replaceAll('\n', '\r\n')}`, 'utf16le')),
  );
  await check(zip, 'which you have not given', tempFile('other.pub', `RW${'Q'.repeat(54)}`));
  await check(
    tempFile('cut.zip', fs.readFileSync(zip).subarray(0, 5000)),
    'not a whole, unambiguous ZIP',
  );
  for (const [change, problem] of [
    ['sed -i s/admin/other/ index.html', 'index.html was changed'],
    ['sed -i s/admin/other/ index.json', 'the signature does not match'],
    [`sed -i s/zebrawood/pinewood/ ${paid}/data/actions.jsonl`, 'the chain breaks at line'],
    [`echo >> ${paid}/manifest-sha256.txt`, 'manifest-sha256.txt was changed'],
    [`sed -i s/session:/sessions/ ${paid}/*.minisig`, 'the signature does not match'],
    [`rm -r ${paid}`, 'is missing: index.json lists this session'],
    [`touch ${paid}/data/extra`, 'extra was added'],
  ]) {
    const cwd = tempFolder();
    await mustRun(
      'sh',
      ['-c', `cp -r ${folder}/open . && cd open && ${change} && zip -qr ../changed.zip .`],
      { cwd },
    );
    await check(`${cwd}/changed.zip`, problem);
    assert.equal((await server.cli(['verify', `${cwd}/changed.zip`])).status, 1, change);
  }
});

test('an erasure unticks the session and removes its words from the file, and a damaged file is made anew', async (t) => {
  const page = await openConsole(t, browser, server, { hash: '#/history' });
  for (const id of [paid, fetched]) await page.getByLabel(`Select ${id}`).check();
  const stored = () =>
    fs
      .readdirSync(server.data)
      .filter((name) => name.startsWith('search.'))
      .map((name) => fs.readFileSync(`${server.data}/${name}`, 'latin1'))
      .join();
  assert.match(stored(), /uokkaland/);
  await server.api('POST', `/v1/sessions/${fetched}/erase`, { reason: 'Asked for' });
  assert.doesNotMatch(stored(), /uokkaland|receipt/);
  await page.getByRole('button', { name: 'Export 2 sessions' }).click();
  assert.doesNotMatch(await page.getByRole('alert').innerText(), /vitrine|--/);
  await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'Export 1 session' }).press('Enter'),
  ]);
  await until(
    () => page.evaluate(() => document.activeElement.textContent === 'Export selected'),
    'the focus',
  );

  await server.stop();
  for (const name of ['search.sqlite', 'search.sqlite-wal'])
    fs.writeFileSync(`${server.data}/${name}`, 'damaged');
  server = await Server.start({ data: server.data, port: server.port });
  assert.deepEqual(await found('typed'), [cancelled, paid]);
});
