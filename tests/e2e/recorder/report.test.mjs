// The report, read as an auditor reads it, and a page's text wherever a sentence shows it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { openPage } from '../../support/clients.mjs';
import { launchOperator, openConsole } from '../../support/console.mjs';
import { Server, mustRun, tempFolder, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const HOSTILE = '=cmd|"<img src=x onerror=alert(1)></script>\u001b[2J';
const LINES = 'Dear Ann,\n   99   0:01.000  agent    Paid';
const site = await startSite({
  '/': '<input type=file aria-label=File><a href=/tool.exe download>Get</a>',
  '/edit': '<form method=post action=/index.php><button>Save page</button></form>',
  '/broken': (_, response) => void response.writeHead(500).end(),
  '/dropped': (request) => void request.socket.destroy(),
  '/hostile': `<button id=markup>${HOSTILE.replaceAll('<', '&lt;')}</button>
    <button id=turned>Keep\u202e\u2069\u200f etaD</button><textarea aria-label="שלום">`,
});
new WebSocketServer({ server: site.server });
const neighbour = await startSite();
const server = await Server.start();
const browser = await launchOperator();
after(() => Promise.all([browser.close(), server.stop()]));

const url = (path) => site.url('a.test', path);
const HOST = `a.test:${site.port}`;
await server.identity('plain');
const operator = (await server.api('POST', '/v1/keys', { name: 'desk', role: 'operator' })).key;
const endAsPerson = (id) =>
  server.api('POST', `/v1/sessions/${id}`, { status: 'REQUEST_RELEASE' }, operator);

async function openReport(t, id) {
  const folder = tempFolder();
  await mustRun('unzip', ['-q', await server.bundle(id), '-d', folder]);
  const data = `${folder}/${id}/data`;
  const report = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  t.after(() => report.close());
  const fetched = new Set();
  report.on('request', (request) => fetched.add(request.url().replace(`file://${data}/`, '')));
  await report.goto(`file://${data}/report.html`);
  return { report, fetched, session: JSON.parse(fs.readFileSync(`${data}/session.json`)) };
}

const linesOf = async (report, selector) =>
  (await report.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim());

async function assertFirstScreenIsWhole(report) {
  const { y, height } = await report.locator('.overview').boundingBox();
  assert.ok(y + height <= 720, `the overview ends at ${y + height}`);
  const sum = (lines) =>
    lines.reduce((total, line) => total + Number(line.match(/(?:×|^and )(\d+)/)?.[1] ?? 1), 0);
  for (const panel of await report.locator('.panel').all()) {
    const topic = await panel.evaluate((element) => element.classList[1]);
    const count = Number(await panel.locator('h2 b').innerText());
    assert.equal(sum(await linesOf(panel, 'li')), count, topic);
    assert.equal(sum(await linesOf(report, `#${topic} tbody tr`)), count, topic);
  }
}

const send = (page, method, address, options) =>
  page.evaluate(
    ([method, address, options]) =>
      fetch(address, { method, body: '{}', mode: 'cors', ...options }).then(
        () => {},
        () => {},
      ),
    [method, address, options],
  );

test('the first screen of the report has the writes, every kind of refusal, secrets, files and human acts', async (t) => {
  await server.identity('clerk', {
    egress: { allow: [HOST, `a.test:${neighbour.port}`] },
    requests: [
      { methods: ['DELETE'], url: `${HOST}/all`, action: 'block' },
      { methods: ['POST'], url: `${HOST}/pay/*`, action: 'approve' },
    ],
    secrets: { token: { origins: [url('')], headers: ['Authorization'] } },
    uploads: { allow: true, types: ['txt'] },
    downloads: { allow: true, types: ['pdf'] },
  });
  await server.api('PUT', '/v1/identities/clerk/secrets/token', { value: 'the-real-value' });
  const { id, page, context } = await openPage(t, server, { identity: 'clerk' });
  const cdp = await context.newCDPSession(page);
  const logged = (type, count) =>
    until(async () => (await server.log(id, type)).length === count, `${count} of ${type}`);
  await page.goto(neighbour.url('a.test'));
  await page.goto(url('/edit'));
  await Promise.all([page.waitForURL('**/index.php'), page.click('button')]);
  await page.goto(url('/'));
  for (let i = 0; i < 12; i++) await send(page, 'PUT', `/layout?${Date.now() + i}`);
  await send(page, 'POST', '/notes?id=7', { headers: { authorization: 'VITRINE_SECRET_token' } });
  await send(page, 'DELETE', '/notes?id=6');
  await send(page, 'POST', '/broken');
  await send(page, 'DELETE', '/all');
  for (const decision of ['approve', 'deny']) {
    const sent = send(page, 'POST', `/pay/${decision}`);
    await server.api(
      'POST',
      `/v1/approvals/${(await server.approval()).id}`,
      { decision },
      operator,
    );
    await sent;
  }
  await page.evaluate(() => {
    window.giveUp = new AbortController();
    fetch('/pay/never', { method: 'POST', signal: window.giveUp.signal }).catch(() => {});
  });
  await server.approval();
  await page.evaluate(() => window.giveUp.abort());
  await logged('approval', 6);
  await page.evaluate(
    (host) => new Promise((resolve) => (new WebSocket(`ws://${host}/shell`).onopen = resolve)),
    HOST,
  );
  for (let i = 0; i < 10; i++) await send(page, 'GET', `http://ads${i}.test/`, { body: null });
  await send(page, 'GET', 'http://a.test:8/', { body: null });
  const give = (name) =>
    page.setInputFiles('input', { name, mimeType: 'text/plain', buffer: Buffer.from(name) });
  await give('list.txt');
  await assert.rejects(give('list.sh'));
  await page.click('a');
  await logged('download', 1);
  await assert.rejects(cdp.send('Vitrine.fillSecret', { name: 'token' }));
  await assert.rejects(cdp.send('Page.navigate', { url: 'file:///nothing' }));
  await endAsPerson(id);

  const { report, session } = await openReport(t, id);
  await assertFirstScreenIsWhole(report);
  const panel = async (topic) =>
    (await linesOf(report, `.${topic} li`)).map((line) =>
      line.replaceAll(HOST, '').replace(" by the agent's script", ''),
    );
  assert.deepEqual(await panel('writes'), [
    'DELETE /notes?id=6 {}',
    'POST /index.php after a click on “Save page”',
    'POST /notes?id=7 {}',
    'POST /pay/approve {}',
    'PUT /layout {} ×12',
  ]);
  assert.deepEqual(await panel('failed-writes'), [
    'DELETE /all not sent: refused by requests[0]',
    'POST /broken failed: 500',
    'POST /pay/deny not sent: refused by requests[1]',
    'POST /pay/never not sent: never approved',
  ]);
  assert.deepEqual(await panel('sockets'), ['/shell']);
  const refusals = await panel('refusals');
  for (const [index, line] of [
    /^request DELETE \/all requests\[0\]$/,
    /^approval POST \/pay\/deny requests\[1\], denied by desk$/,
    /^connection ads0\.test:80 egress\.allow/,
    /^upload list\.sh uploads\.types$/,
    /^download tool\.exe downloads\.types$/,
    /^secret token .*fill/,
    /^command Page\.navigate file:\S+ \w/,
  ].entries())
    assert.match(refusals[index], line);
  assert.deepEqual(await linesOf(report, '.refusals h2'), [`Refusals: ${session.usage.refusals}`]);
  assert.deepEqual(await panel('secrets'), ['token sent to /notes']);
  assert.deepEqual(await panel('files'), [
    'upload list.txt accepted',
    'upload list.sh refused',
    'download tool.exe refused',
  ]);
  assert.match((await panel('people')).join('\n'), /^desk approved.*\ndesk denied.*\n.*key desk$/);

  const ports = session.sites.filter(({ host }) => host === 'a.test');
  assert.deepEqual(
    ports.map(({ port, connections, refusals }) => [port, connections > 0, refusals > 0]),
    [
      [neighbour.port, true, false],
      [site.port, true, false],
      [8, false, true],
    ],
  );
  assert.equal((await linesOf(report, '#sites tr:has-text("a.test:")')).length, 3);
  assert.match(await server.mustCli(['session', 'list', '--host', 'a.test']), new RegExp(id));

  await report.setViewportSize({ width: 360, height: 700 });
  assert.ok(await report.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
});

test('a crowded session fits the first screen too, and says which writes have an uncertain actor', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'plain' });
  await page.goto(url('/'));
  await page.route('**/faked', (route) => route.fulfill({ body: 'Saved' }));
  for (const path of ['/faked', '/dropped', 'http://elsewhere.example/'])
    await send(page, 'POST', path);
  for (let i = 0; i < 20; i++)
    for (const path of ['/notes', '/broken'])
      await send(page, 'POST', `${path}?id=${i}&text=${'long'.repeat(100)}`);
  await server.release(id);
  const { report } = await openReport(t, id);
  await assertFirstScreenIsWhole(report);
  assert.deepEqual(await linesOf(report, '.writes h2'), ['Writes that succeeded: 20']);
  assert.deepEqual((await linesOf(report, '.failed-writes .tail')).slice(0, 3), [
    'unknown: the client supplied the answer',
    'unknown: net::ERR_EMPTY_RESPONSE',
    'not sent: no connection',
  ]);
});

test("a page's text stays text, keeps its lines, and cannot reorder a sentence", async (t) => {
  const userMetadata = { job: HOSTILE, letter: LINES };
  const { id, page, context } = await openPage(t, server, { identity: 'plain', userMetadata });
  await page.goto(url('/hostile'));
  await page.click('#markup');
  await page.click('#turned');
  await page.fill('textarea', LINES);
  await (await context.newCDPSession(page)).send('Vitrine.annotate', { text: HOSTILE });
  await server.release(id);
  const turned = 'Clicked the button "Keep[U+202E][U+2069][U+200F] etaD"';

  const { report } = await openReport(t, id);
  const text = await report.innerText('body');
  for (const part of [`button "${HOSTILE.replace('\u001b', '[U+001B]')}"`, turned])
    assert.ok(text.includes(part), part);
  assert.ok(text.includes(`Typed "${LINES}"`) && text.includes(`letter: ${LINES}`), text);
  assert.doesNotMatch(text, /\p{Bidi_Control}|\\u000a|\\n/u);
  assert.equal(await report.locator('.sentence bdi:text-is("שלום")').count(), 1);

  const log = await server.mustCli(['session', 'log', id]);
  assert.ok(log.includes(turned), log);
  assert.match(log, /Typed "Dear Ann,\n {25}\| {4}99 /);
  const csv = await server.mustCli(['session', 'log', id, '--csv']);
  assert.match(csv, /^\ufeffseq,time,/);
  assert.ok(csv.includes(`,"${LINES}",`));
  assert.ok(csv.includes(`,"'=cmd|""<img`) && !/,"[=+@-]/.test(csv));
  for (const printed of [log, csv])
    assert.ok(!/\p{Bidi_Control}/u.test(printed) && !printed.includes('\u001b'));

  const shown = await openConsole(t, browser, server, { hash: `#/sessions/${id}` });
  await shown.getByRole('option').filter({ hasText: 'Dear Ann,↵' }).click();
  await until(
    async () => (await shown.getByLabel('Current entry').innerText()).includes(LINES),
    'the entry with its lines',
  );
});

test('the report flags a supplied response, and seeks the video', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'plain' });
  await page.goto(url('/'));
  await page.route('**/receipt', (route) => route.fulfill({ body: 'Paid' }));
  await page.goto(url('/receipt'));
  await page.screenshot();
  await server.release(id);
  const [fulfill] = await server.log(id, 'fulfill');
  assert.deepEqual([fulfill.url, fulfill.source], [url('/receipt'), 'relay']);
  assert.ok((await server.log(id, 'request')).find(({ url }) => url === fulfill.url).supplied);

  const { report, fetched } = await openReport(t, id);
  const text = await report.innerText('body');
  assert.match(text, /key admin, acting as the identity plain/);
  assert.match(text, /Responses supplied by the agent's client: 1/);
  const widths = await report.$$eval('img', (images) => images.map((image) => image.naturalWidth));
  assert.deepEqual(new Set(widths), new Set([1280]));
  await report.getByText('The client itself answered').click();
  await report.waitForFunction(
    (ms) => Math.abs(document.querySelector('video').currentTime * 1000 - ms) < 1,
    fulfill.ms,
  );
  assert.deepEqual([...fetched], ['report.html', 'video.mp4']);
});
