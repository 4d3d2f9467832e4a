// A session runs again from its archive, with its agent or without.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { openPage } from '../../support/clients.mjs';
import { Server, mustRun, tempFile, tempFolder } from '../../support/server.mjs';
import { makeCertificates, startSite } from '../../support/site.mjs';

const { ca, tls } = await makeCertificates(['shop.test', 'pay.test']);
let count = 0;
const site = await startSite(
  {
    '/login': (request, response) => {
      response.setHeader('set-cookie', [
        `remember=${request.query.get('as')}-0123456789; Max-Age=9999999; HttpOnly`,
        'b=2',
      ]);
      return `<script>localStorage.user = '${request.query.get('as')}'</script>`;
    },
    '/': (_, response) => {
      response.setHeader('content-security-policy', "connect-src 'self'");
      return `<script>const first = [Math.random(), Math.random()]</script>`;
    },
    '/count': () => `${++count}`,
    '/page': ({ body }) => `page ${JSON.parse(body).page}`,
    '/order':
      () => `<body style="background: white"><form method=post action=/confirm><label>Amount <input name=amount value=1></label>
      <label>PIN <input type=password name=p></label><label>Size <select name=size><option>S<option>L</select></label>
      <label><input type=checkbox name=gift> Gift</label><input type=hidden name=extra><button onclick="return confirm('Sure?')">Order</button></form>
      <iframe src="${site.url('pay.test', '/terms')}"></iframe>`,
    '/terms': `<button style="margin: 50px" onclick="fetch('/agree', { method: 'POST', body: 'yes' }).then(() => (this.textContent = 'Agreed'))">Agree</button>`,
    '/confirm': '<body style="background: lime"><a href="/receipt" target=_blank>Receipt</a>',
  },
  tls,
);
new WebSocketServer({ server: site.server }).on('connection', (socket) =>
  socket.on('message', (data) =>
    socket.send(JSON.stringify({ to: JSON.parse(data).id, count: ++count })),
  ),
);
const url = (path) => site.url('shop.test', path);
const server = await Server.start();
after(() => server.stop());
const policy = { browser: { caCertificates: [ca] }, recording: { archive: 'full' } };
await server.identity('shopper', policy);

const kinds = async (id) => (await server.log(id, 'divergence')).map(({ kind }) => kind);

async function browse(page) {
  await page.goto(url('/'));
  return page.evaluate(async () => {
    const text = async (...request) => (await fetch(...request)).text();
    const post = (body) => text('/page', { method: 'POST', body: JSON.stringify(body) });
    const socket = new WebSocket(`wss://${location.host}/chat`);
    await new Promise((resolve) => (socket.onopen = resolve));
    const ask = (id) =>
      new Promise((resolve) => {
        socket.onmessage = ({ data }) =>
          JSON.parse(data).to === id && resolve(JSON.parse(data).count);
        socket.send(JSON.stringify({ id }));
      });
    return {
      random: globalThis.eval('first'),
      user: localStorage.user,
      counts: [
        await text(`/count?_=${crypto.randomUUID()}`),
        await text(`/count?_=x`),
        await text(`/count?t=${Date.now()}`),
      ],
      pages: [
        await post({ page: 1, password: crypto.randomUUID() }),
        await post({ page: 2, at: Date.now() }),
      ],
      answers: [await ask(crypto.randomUUID()), await ask(crypto.randomUUID())],
      clockLag: Date.now(),
      uuid: crypto.randomUUID(),
    };
  });
}

test('a re-run has the recorded answers, profile, clock and random numbers, and reaches nothing', async (t) => {
  await server.identity('member', { ...policy, profile: { persist: true } });
  const logIn = async (name) => {
    const { id, page } = await openPage(t, server, { identity: 'member' });
    await page.goto(url(`/login?as=${name}`));
    await server.release(id);
  };
  await logIn('ada');
  const recorded = await openPage(t, server, { identity: 'member' });
  const first = await browse(recorded.page);
  await recorded.page.goto(url('/login?as=bob'));
  await recorded.page.goto(url('/'));
  assert.notDeepEqual(await recorded.page.evaluate('first'), first.random);
  const { startedAt } = await server.release(recorded.id);
  await logIn('eve');
  const versions = await server.mustCli(['profile', 'list', 'member']);

  const connections = site.connections;
  const rerun = await openPage(t, server, { rerun: recorded.id });
  const second = await browse(rerun.page);
  assert.deepEqual({ ...second, clockLag: 0, uuid: 0 }, { ...first, clockLag: 0, uuid: 0 });
  assert.equal(second.user, 'ada');
  assert.notEqual(second.uuid, first.uuid);
  const lag = Date.now() - (await rerun.page.evaluate(() => new Date().getTime()));
  assert.ok(
    Math.abs(lag - (Date.parse(rerun.startedAt) - Date.parse(startedAt))) < 1000 && lag > 0,
    `${lag}`,
  );
  assert.deepEqual(await kinds(rerun.id), ['ids']);

  const ask = (path, body) =>
    rerun.page.evaluate(
      ([path, body]) =>
        fetch(path, { method: body ? 'POST' : 'GET', body }).then((r) => r.text(), String),
      [path, body],
    );
  assert.equal(await ask('/count?_=1'), first.counts[1]);
  assert.match(await ask('/page', '{"page":3}'), /^page/);
  assert.match(await ask('/never'), /Failed to fetch/);
  assert.deepEqual(await kinds(rerun.id), ['ids', 'repeat', 'body', 'miss']);
  await rerun.page.goto(url('/login?as=bob'));
  const ended = await server.release(rerun.id);
  assert.equal(site.connections, connections);
  assert.deepEqual([ended.rerun.session, ended.context.persist], [recorded.id, false]);
  assert.equal(await server.mustCli(['profile', 'list', 'member']), versions);
  const files = await mustRun('unzip', [
    '-p',
    await server.bundle(rerun.id),
    '*/report.html',
    '*/session.json',
  ]);
  assert.match(files, /This is a re-run of/);
  assert.match(files, /"rerun": {/);
});

test('a re-run is given no secret', async (t) => {
  await server.identity('holder', {
    ...policy,
    secrets: { pin: { origins: [url('')], fill: true } },
  });
  await server.mustCli(['secret', 'set', 'holder', 'pin'], { input: 'the-real-value' });
  const typed = async (options) => {
    const { id, page, context } = await openPage(t, server, options);
    await page.goto(url('/order'));
    await page.focus('[name=p]');
    await (await context.newCDPSession(page)).send('Vitrine.fillSecret', { name: 'pin' });
    const length = await page.evaluate('document.forms[0].p.value.length');
    await server.release(id);
    return { id, length };
  };
  const recorded = await typed({ identity: 'holder' });
  assert.equal(recorded.length, 'the-real-value'.length);
  assert.notEqual((await typed({ rerun: recorded.id })).length, recorded.length);
});

async function recordOrder(t, unlogged = '') {
  const { id, page, context } = await openPage(t, server, { identity: 'shopper' });
  page.on('dialog', (dialog) => dialog.accept());
  await page.goto(url('/order'));
  await page.evaluate(unlogged);
  await page.getByLabel('Amount').fill('500');
  await page.getByLabel('PIN').pressSequentially('Marker-1234');
  await page.getByLabel('Size').selectOption('L');
  await page.getByLabel('Gift').check();
  await page.frameLocator('iframe').getByText('Agree').click();
  await page.frameLocator('iframe').getByText('Agreed').waitFor();
  await page.getByText('Order').click();
  const [receipt] = await Promise.all([
    context.waitForEvent('page'),
    page.getByText('Receipt').click(),
  ]);
  await receipt.getByText('Hello').click();
  await server.release(id);
  return id;
}

test('`vitrine rerun` reproduces a session from its bundle, on a server that never saw it', async (t) => {
  const bundle = await server.bundle(await recordOrder(t));
  const other = await Server.start({ args: ['--pool', '0'] });
  t.after(() => other.stop());
  const connections = site.connections;
  assert.match((await other.cli(['rerun', bundle])).all, /no identity "shopper"/);
  const result = await other.cli(['rerun', bundle, '--identity', 'default']);
  assert.match(result.all, /^The session was reproduced in \d+ steps\nDivergences: 0\./);
  assert.equal(result.status, 0);
  const log = await other.mustCli(['session', 'log', result.stdout.match(/log (\S+)/)[1]]);
  assert.match(log, /confirm: amount 500, p \[masked\], size L, gift on/);

  const agent = `import { chromium } from 'playwright-core';
    const browser = await chromium.connectOverCDP(process.env.VITRINE_CDP_URL);
    const page = browser.contexts()[0].pages()[0];
    await page.goto('${url('/order')}');
    console.log(await page.locator('button').innerText());
    await page.goto('${url('/elsewhere')}');
    await browser.close();`;
  const folder = tempFolder();
  await mustRun('unzip', ['-q', bundle, '-d', folder]);
  const ran = await other.cli(
    [
      'run',
      '--rerun',
      folder,
      '--identity',
      'default',
      '--',
      'node',
      '--input-type=module',
      '-e',
      agent,
    ],
    { cwd: new URL('../..', import.meta.url) },
  );
  assert.equal(ran.stdout, 'Order\n', ran.all);
  assert.match(
    ran.stderr,
    /The re-run differs in GET .*\/elsewhere: the archive has no such request/,
  );
  assert.equal(site.connections, connections);
});

test('`vitrine rerun` says where a session first differed, with both pictures', async (t) => {
  const id = await recordOrder(t, `document.forms[0].extra.value = 'by-script'`);
  const pictures = tempFolder();
  const result = await server.cli(['rerun', id, '--pictures', pictures]);
  assert.equal(result.status, 1, result.all);
  assert.match(
    result.stdout,
    /differed after \d+ steps: the page sent POST .*\/confirm, and its body differs from the recorded one at "extra=by-script"/,
  );
  const files = fs.readdirSync(pictures).sort();
  assert.deepEqual(
    files.map((name) => name.match(/-(\w+)\.jpg$/)[1]),
    ['recorded', 'repeated'],
  );
  for (const name of files)
    assert.match(
      await mustRun('ffprobe', [
        '-v',
        'error',
        '-show_entries',
        'stream=width',
        `${pictures}/${name}`,
      ]),
      /width=1280/,
    );
});

test('a damaged, foreign or partial archive is refused with the reason', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'shopper' });
  await page.goto(url('/'));
  await server.release(id);
  const whole = await server.bytes(`/v1/sessions/${id}/archive`);
  const flipped = Buffer.from(whole);
  flipped[300] ^= 1;
  const foreign = tempFolder();
  fs.writeFileSync(`${foreign}/datapackage.json`, '{"profile": "data-package", "resources": []}');
  await mustRun('python3', ['-m', 'zipfile', '-c', 'other.wacz', 'datapackage.json'], {
    cwd: foreign,
  });
  await server.identity('brief');
  const brief = await server.create({ identity: 'brief' });
  await server.release(brief.id);
  const before = (await server.api('GET', '/v1/sessions')).length;
  for (const [source, reason] of [
    [tempFile('a.wacz', flipped), /cannot be used: .*(damaged|not a whole ZIP).*export/],
    [tempFile('a.wacz', whole.subarray(0, 500)), /not a whole ZIP/],
    [tempFile('a.wacz', ''), /is empty/],
    [tempFile('a.zip', 'text'), /not a whole ZIP/],
    [tempFile('a.zip', whole), /holds no session/],
    [`${foreign}/other.wacz`, /not made by Vitrine/],
    [brief.id, /only what was sent; record the session with recording.archive set to "full"/],
    ['no-such-session', /no session/],
  ])
    assert.match((await server.cli(['rerun', source])).stderr, reason);
  const persisting = { rerun: id, browserSettings: { context: { persist: true } } };
  assert.match(
    (await server.request('POST', '/v1/sessions', { body: persisting })).body.message,
    /saves no profile/,
  );
  const key = (
    await server.mustCli(['key', 'create', 'bot', '--role', 'agent', '--identity', 'shopper'])
  ).trim();
  assert.equal(
    (await server.request('POST', '/v1/sessions', { body: { rerun: id }, key })).status,
    404,
  );
  assert.equal((await server.api('GET', '/v1/sessions')).length, before);
});

test('WebSockets keep their order, even if a write now comes before their handshakes', async (t) => {
  const talk = async (page, writesAfter) => {
    await page.goto(url('/'));
    return page.evaluate(async (writesAfter) => {
      const counts = [];
      for (let opened = 0; opened < 2; opened++) {
        if (opened === writesAfter) await fetch('/agree', { method: 'POST' });
        const socket = new WebSocket(`wss://${location.host}/chat`);
        socket.onopen = () => socket.send('{"id":1}');
        const { data } = await new Promise((resolve) => (socket.onmessage = resolve));
        counts.push(JSON.parse(data).count);
      }
      return counts;
    }, writesAfter);
  };
  const first = await openPage(t, server, { identity: 'shopper' });
  const recorded = await talk(first.page, 1);
  await server.release(first.id);
  assert.deepEqual(await talk((await openPage(t, server, { rerun: first.id })).page, 0), recorded);
});
