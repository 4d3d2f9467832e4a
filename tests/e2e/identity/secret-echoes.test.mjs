// A secret goes only to the listed paths, by every way that a site takes one, and never comes back.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { chromium } from 'playwright-core';
import { startTap } from '../../support/clients.mjs';
import { Server, run, tempFile } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const VALUE = 'MARKER <p@ss>&"ü\\%41';
const PLACEHOLDER = 'VITRINE_SECRET_key';
const basic = (password) => `Basic ${Buffer.from(`ann:${password}`).toString('base64')}`;
const html = (text) => text.replace(/&/g, '&amp;').replace(/[<>"]/g, (c) => `&#${c.charCodeAt()};`);
const given = ({ body, query }) =>
  new URLSearchParams(String(body)).get('password') ?? query.get('key');

function challenge({ headers }, response) {
  if (headers.authorization === basic(VALUE))
    return `Hello ${headers.authorization} ${html(VALUE)}`;
  response.writeHead(401, { 'www-authenticate': 'Basic realm="a"' }).end('Who?');
}
const site = await startSite({
  '/form': `<form method=post action=/open/page><input name=password value=${PLACEHOLDER}><input type=file name=f><button>Go</button></form>`,
  '/open/page': (request) => `<p>${html(given(request) ?? '')}</p><img src="/picture">`,
  '/open/json': (request, response) => {
    response.setHeader('x-echo', encodeURIComponent(given(request)));
    response.setHeader('content-encoding', 'gzip').setHeader('set-cookie', 'seen=1; Path=/');
    return gzipSync(JSON.stringify({ password: given(request) }));
  },
  '/open/onward': (request, response) => {
    site.routes['/stored'] = html(given(request));
    response.writeHead(303, { location: '/stored' }).end();
  },
  '/open/moved': (request, response) =>
    void response
      .writeHead(302, { location: `/open/page?key=${encodeURIComponent(given(request))}` })
      .end(),
  '/open/cached': ({ headers }, response) => {
    response.setHeader('cache-control', 'max-age=1000');
    return headers['x-token'];
  },
  '/open/events': (_, response) =>
    void response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: hi\n\n'),
  '/open/basic': challenge,
  '/open-not': challenge,
});
const server = await Server.start();
after(() => server.stop());
const origins = [site.url('a.test', '/open/*')];
await server.identity('echo', {
  cookies: { reveal: true },
  secrets: {
    key: { origins, fields: ['password'], parameters: ['key'], headers: ['Authorization'] },
    token: { origins, headers: ['X-Token'] },
    plain: { origins, fields: ['password'] },
  },
});
for (const [name, input] of Object.entries({ key: VALUE, token: 'MARKER-token', plain: VALUE }))
  await server.mustCli(['secret', 'set', 'echo', name], { input });

/** Checks at the end of the test that the client was sent no value, and that none was stored. */
async function open(t, options) {
  const { id, connectUrl } = await server.create({ identity: 'echo' });
  const tap = await startTap(connectUrl);
  const browser = await chromium.connectOverCDP(tap.url);
  const page = await (options ? browser.newPage(options) : browser.contexts()[0].pages()[0]);
  t.after(async () => {
    await server.release(id);
    assert.doesNotMatch(tap.received.join(), /MARKER/);
    assert.ok(!tap.received.join().includes(basic(VALUE).slice(6)));
    assert.equal((await run('grep', ['-r', 'MARKER', server.data])).status, 1);
  });
  await page.goto(site.url('a.test', '/form'));
  site.requests.length = 0;
  return { id, page };
}
const text = (page, url, init) =>
  page.evaluate(async ([url, init]) => (await fetch(url, init)).text(), [url, init]);
const form = {
  method: 'POST',
  headers: { 'content-type': 'application/x-www-form-urlencoded' },
  body: `password=${PLACEHOLDER}`,
};

test('a secret that the site echoes comes back as its placeholder: in a page, JSON, a header, a redirect and the cache', async (t) => {
  const { page } = await open(t);
  const answer = await page.evaluate(async (init) => {
    const response = await fetch('/open/json', init);
    return [await response.json(), response.headers.get('x-echo'), document.cookie];
  }, form);
  assert.deepEqual(answer, [{ password: PLACEHOLDER }, PLACEHOLDER, 'seen=1']);
  assert.equal(await text(page, '/open/onward', form), PLACEHOLDER);
  assert.match(await text(page, '/open/moved', form), new RegExp(`<p>${PLACEHOLDER}</p>`));
  const headers = { 'x-token': 'VITRINE_SECRET_token' };
  assert.equal(await text(page, '/open/cached', { headers }), 'VITRINE_SECRET_token');
  assert.equal(await text(page, '/open/cached', { cache: 'force-cache' }), 'VITRINE_SECRET_token');
  assert.equal(site.seen('/open/cached').length, 1);
  await Promise.all([page.waitForURL('**/open/page'), page.click('button')]);
  assert.equal(await page.textContent('p'), PLACEHOLDER);
  assert.equal(given(site.seen('/open/page').at(-1)), VALUE);
});

test('a placeholder is not swapped on a path that is not listed, however it is spelled', async (t) => {
  const { page } = await open(t);
  for (const path of ['/delete', '/open/..%2fdelete', '/open-not'])
    await assert.rejects(text(page, path, form), /this path is not in secrets\.key\.origins/);
  assert.deepEqual(site.requests, []);
});

test('a listed query parameter is swapped, and the page keeps the placeholder', async (t) => {
  const { page } = await open(t);
  const event = page.evaluate(
    (url) => new Promise((resolve) => (new EventSource(url).onmessage = (e) => resolve(e.data))),
    `/open/events?key=${PLACEHOLDER}`,
  );
  assert.equal(await event, 'hi');
  await assert.rejects(text(page, `/open/page?other=${PLACEHOLDER}`), /placeholder may stand only/);
  const url = site.url('a.test', `/open/page?a=1&key=${PLACEHOLDER}`);
  await page.goto(url);
  assert.deepEqual([page.url(), await page.textContent('p')], [url, PLACEHOLDER]);
  assert.deepEqual([...site.seen('/open/page')[0].query.values()], ['1', VALUE]);
  assert.equal(site.seen('/picture').length, 1);
});

test('HTTP Basic is swapped, and Chromium does not carry it to other paths', async (t) => {
  const { id, page } = await open(t, {
    httpCredentials: { username: 'ann', password: PLACEHOLDER },
  });
  const greeting = `Hello ${basic(PLACEHOLDER)} ${PLACEHOLDER}`;
  await page.goto(site.url('a.test', '/open/basic'));
  assert.equal(await page.textContent('body'), greeting);
  assert.equal(await text(page, '/open/basic?again'), greeting);
  assert.equal(await text(page, '/open-not'), 'Who?');
  assert.ok(site.seen('/open-not').every(({ headers }) => headers.authorization !== basic(VALUE)));
  const headers = { authorization: basic(PLACEHOLDER) };
  assert.equal(await text(page, '/open/basic?by-header', { headers }), greeting);
  assert.ok((await server.log(id, 'secret')).length >= 2);
});

test('HTTP Basic is not swapped for a secret that does not list the header', async (t) => {
  const httpCredentials = { username: 'ann', password: 'VITRINE_SECRET_plain' };
  const { page } = await open(t, { httpCredentials });
  assert.equal(await text(page, '/open/basic'), 'Who?');
});

test("a placeholder is swapped beside a file, from a script or from the browser's disk", async (t) => {
  const { id, page } = await open(t);
  const content = `a file that mentions ${PLACEHOLDER}`;
  const send = () =>
    page.evaluate(async () => {
      await fetch('/open/sent', { method: 'POST', body: new FormData(document.forms[0]) });
    });
  await page.setInputFiles('[type=file]', tempFile('a.txt', content));
  await send();
  const body = new FormData();
  body.set('file', new Blob([content]), 'b.txt');
  const staged = await server.request('POST', `/v1/sessions/${id}/uploads`, { body });
  const cdp = await page.context().newCDPSession(page);
  const { result } = await cdp.send('Runtime.evaluate', { expression: 'document.forms[0].f' });
  await cdp.send('DOM.setFileInputFiles', {
    objectId: result.objectId,
    files: [staged.body.browserPath],
  });
  await send();
  assert.deepEqual(
    site.seen('/open/sent').map(({ body }) => String(body).match(/(?<=\r\n\r\n).*/g)),
    [
      [VALUE, content],
      [VALUE, content],
    ],
  );
});
