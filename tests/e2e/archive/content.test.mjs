// What the archive keeps, and how people and other tools read it.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { after, test } from 'node:test';
import zlib from 'node:zlib';
import puppeteer from 'puppeteer-core';
import { WebSocketServer } from 'ws';
import { assertIndexIsWarcios, readArchive } from '../../support/archive.mjs';
import { openPage } from '../../support/clients.mjs';
import { launchOperator, openConsole } from '../../support/console.mjs';
import { install } from '../../support/needs.mjs';
import { Server, mustRun, tempFolder } from '../../support/server.mjs';
import { redirect, startSite } from '../../support/site.mjs';

const IBAN = 'DE02120300000000202051';
const BODIES = {
  '/latin1.js': Buffer.from('/* \xe4\xff */', 'latin1'),
  '/bom': Buffer.from('\ufeff{"a":1}'),
  '/random': randomBytes(3e6),
  '/zipped': Buffer.from('the same again '.repeat(500)),
  '/cached.js': Buffer.from(`/* \xe4 ${'x'.repeat(2000)} */`, 'latin1'),
  '/frame': Buffer.from('<img src=/in-frame>'),
  '/in-frame': Buffer.from([0x89, 0, 0xff, 1]),
  '/worker.js': Buffer.from('fetch("/in-worker").then((r) => r.text()).then(postMessage)'),
  '/in-worker': Buffer.from('for the worker'),
};
const withHeaders =
  (headers, body, status = 200) =>
  (_, response) =>
    void response.writeHead(status, headers).end(body);
const site = await startSite({
  ...BODIES,
  '/bank': `<h1>Bank</h1><form method=post action=/transfer><input name=amount><input name=account><button>Send</button></form>`,
  '/transfer': (request) => `<h1>Sent ${new URLSearchParams(`${request.body}`).get('amount')}</h1>`,
  '/zipped': withHeaders({ 'content-encoding': 'gzip' }, zlib.gzipSync(BODIES['/zipped'])),
  '/cached.js': withHeaders({ 'cache-control': 'max-age=600' }, BODIES['/cached.js']),
  '/range': withHeaders({ 'content-range': 'bytes 2-4/10' }, '234', 206),
  '/events': (_, response) =>
    void response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: one\n\n'),
  '/go': redirect(),
  '/all': () =>
    `<script src=/latin1.js></script><script src=/cached.js></script><iframe src="${site.url('other.test', '/frame')}"></iframe>`,
  '/shop': `<h1>Shop</h1><script>fetch('/price', { method: 'POST', headers: { 'content-type': 'application/json' },
    body: '{"item":"tea"}' }).then((r) => r.text()).then((text) => document.querySelector('h1').append(text))</script>`,
  '/price': ': 4 euros',
  '/large': (request) => Buffer.alloc(Number(request.query.get('mb')) * 2 ** 20, 'a'),
});
new WebSocketServer({ server: site.server }).on('connection', (socket) =>
  socket.on('message', (data) => socket.send(`heard ${data}`)),
);
const url = (path) => site.url('bank.test', path);

const server = await Server.start();
const operator = await launchOperator();
after(() => Promise.all([operator.close(), server.stop()]));
await server.identity('sent');
await server.identity('full', { recording: { archive: 'full' } });

const chat = (text) =>
  new Promise((resolve) => {
    const socket = new WebSocket(`ws://${location.host}/chat`);
    socket.onopen = () => socket.send(text);
    socket.onmessage = ({ data }) => resolve(data);
  });

async function transfer(page) {
  await page.goto(url('/bank'));
  await page.fill('[name=amount]', '500');
  await page.fill('[name=account]', IBAN);
  await page.click('button');
  await page.getByText('Sent 500').waitFor();
}

test('by default the archive has what was sent and run, and people can read it', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'sent' });
  await transfer(page);
  for (const n of [1, 2]) await page.evaluate((given) => `<b>${given.n}</b>`, { n });
  await page.evaluate(chat, 'hello there');
  const session = await server.release(id);
  assert.deepEqual(session.archive, {
    mode: 'sent',
    requests: 2,
    responses: 0,
    messages: 1,
    scripts: 2,
    cut: 0,
    limitReached: false,
  });
  await server.assertVerifies(id);
  const archive = await readArchive(server, id);
  assert.equal(`${archive.requests('/transfer')[0].body}`, `amount=500&account=${IBAN}`);
  assert.deepEqual(
    archive.resources('message').map(({ body }) => `${body}`),
    ['hello there'],
  );
  assert.equal(
    archive.resources('script').filter(({ body }) => body.includes('given.n')).length,
    1,
  );
  assert.ok(archive.resources('script').some(({ body }) => body.includes('InjectedScript')));
  await assertIndexIsWarcios(archive);

  const sentence = `Sent to bank.test:${site.port}/transfer: amount 500, account ${IBAN} (POST: 200)`;
  const log = await server.mustCli(['session', 'log', id]);
  assert.ok(log.includes(sentence), log);
  assert.match(log, /Sent 1 message on a WebSocket to bank.test:\d+\/chat: hello there/);
  const scripts = [...log.matchAll(/^ *(\d+) .*Ran a script.*/gm)];
  assert.equal(scripts.length, 3, log);
  const source = '(given) => `<b>${given.n}</b>`';
  assert.equal(
    await server.mustCli(['session', 'content', id, scripts[1][1]]),
    `${source}\n// Arguments: [{"n":2}]`,
  );

  const folder = tempFolder();
  await mustRun('unzip', ['-q', await server.bundle(id), '-d', folder]);
  const report = await operator.newPage();
  await report.goto(`file://${folder}/${id}/data/report.html`);
  assert.match(await report.locator('.overview').innerText(), /amount 500, account DE02/);
  await report.locator('#scripts summary').first().click();
  assert.equal(await report.locator('#scripts pre').first().innerText(), source);

  const view = await openConsole(t, operator, server, { hash: `#/sessions/${id}/replay` });
  await view.getByText('amount 500, account').first().waitFor();
  await view.getByText('given.n').first().click();
  await view.getByRole('button', { name: 'Open the script' }).click();
  await view.getByRole('dialog').getByText('// Arguments: [{"n":1}]').waitFor();
  assert.equal(await view.locator('dialog b').count(), 0);
  await view.keyboard.press('Escape');
  const [download] = await Promise.all([
    view.waitForEvent('download'),
    view.getByRole('link', { name: 'HAR' }).click(),
  ]);
  assert.equal(JSON.parse(fs.readFileSync(await download.path())).log.entries.length, 2);
});

test("Puppeteer's own scripts are folded away too", async () => {
  const { id, connectUrl } = await server.create({ identity: 'sent' });
  const [page] = await (await puppeteer.connect({ browserWSEndpoint: connectUrl })).pages();
  await page.goto(url('/bank'));
  await page.locator('[name=amount]').fill('7');
  await page.evaluate((a, b) => a + b, 1, 2);
  await page.waitForFunction((n) => n > 1, {}, 3);
  await server.release(id);
  const log = await server.mustCli(['session', 'log', id]);
  assert.deepEqual(log.match(/(?<=Ran a script in tab 1: ).*/g), [
    '(a, b) => a + b with [1,2]',
    '(n) => n > 1 with [3]',
  ]);
});

test('a full archive has every response byte for byte, and gives a HAR', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'full' });
  await page.goto(url('/go?to=/all'));
  await page.goto(url('/all'));
  await page.evaluate(async () => {
    for (const path of ['/bom', '/random', '/zipped']) await (await fetch(path)).arrayBuffer();
    await (await fetch('/range', { headers: { range: 'bytes=2-4' } })).text();
    const form = new FormData();
    form.append('note', 'two words');
    const json = { 'content-type': 'application/json' };
    for (const [body, headers] of [
      [form],
      [Uint8Array.of(0, 255, 1)],
      ['{"a":[1,2.5,{"b":null}],"ü":"Ä #"}', json],
      [new URLSearchParams('b=Ä b&a=/')],
      ['plain'],
    ])
      await (await fetch('/post?Z=1&a=2', { method: 'POST', body, headers })).text();
    for (const source of [new Worker('/worker.js'), new EventSource('/events')].map(
      (each) => new Promise((resolve) => (each.onmessage = resolve)),
    ))
      await source;
  });
  await page.evaluate(chat, 'hello');
  await server.release(id);
  const archive = await readArchive(server, id);
  for (const [route, body] of Object.entries(BODIES)) {
    assert.ok(archive.responses(route).length, route);
    for (const response of archive.responses(route)) assert.ok(response.body.equals(body), route);
  }
  assert.deepEqual(
    [site.seen('/cached.js').length, archive.responses('/cached.js').length],
    [1, 2],
  );
  const [[moved], [range], [events]] = ['/go', '/range', '/events'].map(archive.responses);
  assert.deepEqual([moved.http.statusCode, moved.http.headers.get('location')], [302, '/all']);
  assert.deepEqual([range.http.statusCode, `${range.body}`], [206, '234']);
  assert.deepEqual(
    [`${events.body}`, events.warc.get('WARC-Truncated')],
    ['data: one\n\n', 'disconnect'],
  );
  assert.deepEqual(
    archive.resources('message').map(({ body }) => `${body}`),
    ['hello', 'heard hello'],
  );
  await assertIndexIsWarcios(archive);

  const har = `${tempFolder()}/session.har`;
  await server.mustCli(['session', 'archive', id, '--har', '-o', har]);
  const context = await operator.newContext();
  await context.routeFromHAR(har);
  const other = await context.newPage();
  await other.goto(url('/all'));
  assert.equal(
    await other.evaluate(async () => (await (await fetch('/random')).arrayBuffer()).byteLength),
    3e6,
  );
  await context.close();
  for (const query of ['', '?format=har', '?format=notes', '?format=entry&seq=1']) {
    const { headers } = await server.fetch('GET', `/v1/sessions/${id}/archive${query}`);
    assert.match(headers.get('content-security-policy'), /sandbox/);
    assert.equal(headers.get('x-content-type-options'), 'nosniff');
  }
});

test('ReplayWeb.page shows the pages as the agent saw them', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'full' });
  await page.goto(url('/shop'));
  await page.getByText('Shop: 4 euros').waitFor();
  await server.release(id);
  const [folder, wacz] = [
    await install('replayweb'),
    await server.bytes(`/v1/sessions/${id}/archive`),
  ];
  const player = await startSite({
    '/': `<script src=/replay/ui.js></script><replay-web-page style="height: 600px; display: block" replayBase=/replay/ source=/a.wacz url="${url('/shop')}"></replay-web-page>`,
    '/replay/blank': '<title>Blank</title>',
    '/replay/ui.js': fs.readFileSync(`${folder}/ui.js`),
    '/replay/sw.js': fs.readFileSync(`${folder}/sw.js`),
    '/a.wacz': wacz,
  });
  const asked = site.requests.length;
  const viewer = await operator.newPage();
  // The player opens its frame without waiting for its service worker, and hangs if that is late.
  await viewer.goto(player.url('127.0.0.1', '/replay/blank'));
  await viewer.evaluate(async () => {
    await navigator.serviceWorker.register('sw.js?serveIndex=1');
    await navigator.serviceWorker.ready;
  });
  await viewer.goto(player.url('127.0.0.1', '/'));
  await viewer.frameLocator('iframe').frameLocator('iframe').getByText('Shop: 4 euros').waitFor();
  assert.equal(site.requests.length, asked);
  await viewer.close();
});

test('what passes a limit is marked as cut, and what is sent still has room', async (t) => {
  await server.identity('small', {
    recording: { archive: 'full' },
    limits: { archiveMb: 4, archiveBodyMb: 1 },
  });
  const { id, page } = await openPage(t, server, { identity: 'small' });
  await page.goto(url('/bank'));
  await page.evaluate(async () => {
    await fetch('/upload', { method: 'POST', body: 'b'.repeat(2 ** 21) });
    for (const mb of [3, 1, 1]) await (await fetch(`/large?mb=${mb}`)).text();
  });
  await transfer(page);
  const session = await server.release(id);
  assert.equal(session.archive.limitReached, true);
  const archive = await readArchive(server, id);
  for (const record of [archive.requests('/upload')[0], archive.responses('/large')[0]])
    assert.deepEqual([record.body.length, record.warc.get('WARC-Truncated')], [2 ** 20, 'length']);
  assert.equal(`${archive.requests('/transfer')[0].body}`, `amount=500&account=${IBAN}`);
  const report = await mustRun('unzip', ['-p', await server.bundle(id), '*/report.html']);
  for (const words of [
    'Cut in the archive',
    'larger than limits.archiveBodyMb',
    'The archive reached limits.archiveMb',
  ])
    assert.ok(report.includes(words), words);
});

test('there is no archive if it is off, before the seal, or after an erasure', async (t) => {
  await server.identity('off', { recording: { archive: 'off' } });
  const ask = async (id, query = '') =>
    (await server.request('GET', `/v1/sessions/${id}/archive${query}`)).body.message;
  const off = await openPage(t, server, { identity: 'off' });
  await transfer(off.page);
  await server.release(off.id);
  assert.match(await ask(off.id), /has no archive; set recording.archive/);
  const { id } = await server.create({ identity: 'sent' });
  assert.match(await ask(id), /seal/);
  await server.release(id);
  assert.match(await ask(id, '?format=zip'), /format: must be wacz, har/);
  await server.mustCli(['erase', id, '--reason', 'asked']);
  assert.match(await ask(id), /erased/);
});
