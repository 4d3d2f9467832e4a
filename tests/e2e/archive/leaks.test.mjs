// Marker values go through a session in every way, and are searched for in every byte of its bundle.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { assertAbsent, readArchive, unpackedBytes } from '../../support/archive.mjs';
import { openPage } from '../../support/clients.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { Server } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const awkward = (core) => `${core} &ä+%2F"\\/`;
const JWT = 'eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJNYXJrZXIifQ.MarkerJwtSignature0123456789';

// The page sends a value on in many encodings, and the site repeats all that it gets.
const SPREAD = `async function spread(value) {
  const base64 = (text) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));
  const form = new FormData();
  form.append('a', value);
  const json = JSON.stringify({ a: value });
  const bodies = [value, form, json, new URLSearchParams({ a: value }), new URLSearchParams({ a: json }),
    JSON.stringify({ a: json }), encodeURIComponent(encodeURIComponent(value)), base64(json),
    ...['', 'x', 'xy'].map((before) => new URLSearchParams({ a: base64(before + value + '.'.repeat(600)) }))];
  for (const body of bodies) await (await fetch('/echo', { method: 'POST', body, headers: { 'x-note': encodeURIComponent(value) } })).text();
  await new Promise((resolve) => { socket.onmessage = resolve; socket.send(json); });
}`;
const site = await startSite({
  '/': (_, response) => {
    response.setHeader('set-cookie', ['sid=MarkerHttpOnly1; HttpOnly', 'csrf=MarkerCookie2']);
    return `<meta name=csrf content=MarkerCookie2><form method=post action=/echo><input name=user value=Ada>
      <input type=password name=a1><input type=password name=a2><input type=password name=a3><input name=cvv><input name=nickname>
      <button>Send</button></form><input type=password id=live><script>${SPREAD}
      const socket = new WebSocket('ws://' + location.host);
      live.oninput = ({ data }) => socket.send(JSON.stringify(['key', data]));</script>`;
  },
  '/echo': ({ body, headers }) =>
    Buffer.concat([body, Buffer.from(`\n${headers.cookie} ${headers.authorization}`)]),
});
new WebSocketServer({ server: site.server }).on('connection', (socket) =>
  socket.on('message', (data) => socket.send(`${data}`)),
);
const server = await Server.start();
after(() => server.stop());

async function start(t, archive) {
  const secrets = { vault: { origins: [site.url('a.test', '')], fill: true } };
  await server.identity(archive, { secrets, recording: { archive, maskFields: ['nickname'] } });
  await server.mustCli(['secret', 'set', archive, 'vault'], { input: awkward('MarkerSecret3') });
  const session = await openPage(t, server, { identity: archive });
  await session.page.goto(site.url('a.test'));
  await session.page.waitForFunction('socket.readyState === 1');
  return session;
}

for (const archive of ['sent', 'full'])
  test(`${archive}: no secret, cookie, credential or masked text is in the bundle`, async (t) => {
    const { id, page, context } = await start(t, archive);
    const spread = (expression) => page.evaluate(`spread(${expression})`);
    // It is an argument before anyone knows that it is a password.
    await page.evaluate((value) => globalThis.spread(value), awkward('MarkerTyped4'));
    await page.fill('[name=a1]', awkward('MarkerTyped4'));
    await page.focus('[name=a2]');
    await (await context.newCDPSession(page)).send('Vitrine.fillSecret', { name: 'vault' });
    await spread('document.forms[0].a2.value');
    await page.evaluate(`document.forms[0].a3.value = 'MarkerByScript5'`);
    await spread('document.forms[0].a3.value');
    await page.fill('[name=nickname]', 'MarkerPolicy6');
    await spread('document.forms[0].nickname.value');
    await page.fill('[name=cvv]', '7391');
    await page.evaluate(
      `fetch('/short', { method: 'POST', body: JSON.stringify({ c: document.forms[0].cvv.value }) })`,
    );
    await page.locator('#live').pressSequentially('zq#MarkerKeys7');
    await page.evaluate(`document.cookie = 'own=MarkerCookie8'`);
    await spread('document.cookie');
    await page.evaluate(async (jwt) => {
      const post = (body, headers) =>
        fetch('/quiet?access_token=MarkerQuery9', { method: 'POST', body, headers });
      await fetch('/echo', { headers: { authorization: ['Bearer', 'MarkerBearer10'].join(' ') } });
      await post(
        JSON.stringify({
          a: { client_secret: 'MarkerNamed11' },
          b: jwt,
          c: 'MarkerX7f3Kq9Zp2Lm8Rt4Vw6Yb',
          card: '4111 1111 1111 1111',
          amount: 500,
        }),
        { 'x-api-key': 'MarkerHeader12' },
      );
      await fetch('/zipped', {
        method: 'POST',
        body: await new Response(
          new Blob(['text']).stream().pipeThrough(new CompressionStream('gzip')),
        ).arrayBuffer(),
      });
    }, JWT);
    await page.click('button');
    await page.waitForURL('**/echo');
    await server.release(id);

    const bytes = await unpackedBytes(await server.bundle(id));
    const cores =
      'HttpOnly1 Cookie2 Secret3 Typed4 ByScript5 Policy6 Keys7 Cookie8 Query9 Bearer10 Named11 Header12 JwtSignature X7f3Kq9Zp2';
    const received = site.requests
      .map(({ url, headers, body }) => url + JSON.stringify(headers) + body)
      .join();
    for (const core of cores.split(' ')) {
      assert.ok(
        core === 'Keys7' || received.includes(`Marker${core}`),
        `the site never got ${core}`,
      );
      assertAbsent(bytes, `Marker${core}`);
    }
    const kept = await readArchive(server, id);
    const sent = (route) => `${kept.requests(route).at(-1).body}`;
    assert.match(sent('/short'), /^{"c":"__MASKED\w*"}$/);
    assert.match(sent('/quiet'), /"card":"__MASKED_card1111__","amount":500}$/);
    assert.match(sent('/echo'), /^user=Ada&a1=__MASKED\w+&a2=__MASKED_secretvault__&/);
    assert.deepEqual(
      [sent('/zipped'), kept.requests('/zipped')[0].warc.get('WARC-Truncated')],
      ['', 'unspecified'],
    );
    const keys = kept
      .resources('message')
      .filter(
        ({ body, warc }) =>
          body.includes('"key"') && /"sent":true/.test(warc.get('WARC-JSON-Metadata')),
      );
    assert.equal(keys.length, 'zq#MarkerKeys7'.length);
    for (const { body } of keys) assert.match(`${body}`, /^\["key","__MASKED__"\]$/);
  });

test('a session whose host is killed gets its archive, and its spool shows nothing', async (t) => {
  const { id, page } = await start(t, 'full');
  await page.evaluate(() =>
    fetch('/note', { method: 'POST', body: 'plain words before the typing' }),
  );
  await page.locator('[name=a1]').pressSequentially('MarkerTyped4');
  await page.evaluate('spread(document.forms[0].a1.value)');
  const spool = fs.readFileSync(`${server.data}/live/${id}/archive.spool`, 'latin1');
  assert.ok(spool.length > 10000 && !/plain words|Marker/.test(spool));
  process.kill(sessionProcesses(id).host.pid, 'SIGKILL');
  assert.equal((await server.sealed(id)).endReason, 'hostCrashed');
  await server.assertVerifies(id);
  assert.equal(
    `${(await readArchive(server, id)).requests('/note')[0].body}`,
    'plain words before the typing',
  );
  assertAbsent(await unpackedBytes(await server.bundle(id)), 'MarkerTyped4');
});
