// The console's cookie reaches every port of the host, and opens nothing from there.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { refusedUpgrade } from '../../support/clients.mjs';
import { launchOperator, openConsole, screenshots, signIn } from '../../support/console.mjs';
import { Server } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const server = await Server.start();
const browser = await launchOperator();
after(() => Promise.all([browser.close(), server.stop()]));
const sections = (page) => page.getByRole('navigation', { name: 'Sections' }).waitFor();

test('a server on another port gets nothing by replaying the cookie', async (t) => {
  const { id } = await server.create();
  const neighbour = await startSite({ '/v1/bait': 'Hello' });
  const context = await browser.newContext();
  t.after(() => context.close());
  const page = await context.newPage();
  await page.goto(server.url);
  await signIn(page, server.key);
  await page.goto(neighbour.url('127.0.0.1', '/v1/bait'));
  const { cookie } = neighbour.seen('/v1/bait')[0].headers;
  const [name, token] = cookie.split('=');
  assert.match(name, /^vitrine_/);
  assert.equal(await page.evaluate(() => localStorage.length), 0);

  const { key } = await server.api('POST', '/v1/keys', { name: 'neighbour', role: 'agent' });
  const origin = server.url;
  const own = await server.request('POST', '/v1/sign-in', { key, headers: { origin, cookie } });
  for (const proof of [undefined, '', token, ...Object.values(own.body.proofs)]) {
    const headers = { cookie, origin, 'sec-fetch-site': 'same-origin' };
    if (proof !== undefined) headers['x-vitrine-proof'] = proof;
    for (const [method, route] of [
      ['GET', '/v1/keys'],
      ['GET', `/v1/sessions/${id}/video?proof=${proof}`],
      ['POST', '/v1/sessions'],
      ['DELETE', '/v1/sign-in'],
    ])
      assert.equal((await server.fetch(method, route, { key: null, headers })).status, 401, route);
    const vnc = `ws://127.0.0.1:${server.port}/v1/sessions/${id}/vnc?proof=${proof}`;
    assert.equal((await refusedUpgrade(vnc, { headers })).status, 401);
  }

  // The other server has signed nobody out, and cannot do so with a cookie of its own either.
  await page.evaluate((each) => (document.cookie = `${each}=planted; path=/v1/sign-in`), name);
  await page.goto(server.url);
  await sections(page);
  await server.release(id);
});

test('the proof in an address opens only what the console links to', async () => {
  const { id } = await server.create();
  await server.release(id);
  const signed = await server.request('POST', '/v1/sign-in');
  const cookie = signed.headers.get('set-cookie').split(';')[0];
  const { link, header } = signed.body.proofs;
  const status = async (route, headers) =>
    (await server.fetch('HEAD', route, { key: null, headers })).status;
  const evidence = `/v1/sessions/${id}/evidence?proof=${link}`;
  assert.equal(await status(evidence, { cookie }), 200);
  assert.equal(await status(evidence, {}), 401);
  assert.equal(await status(`/v1/keys?proof=${link}`, { cookie }), 401);
  assert.equal(await status('/v1/keys', { cookie, 'x-vitrine-proof': link }), 401);
  assert.equal(await status('/v1/keys', { 'x-vitrine-proof': header }), 401);
  assert.equal(await status('/v1/keys', { cookie, 'x-vitrine-proof': header }), 200);
});

test('a new tab is signed in, and follows a new sign-in of another', async (t) => {
  const first = await openConsole(t, browser, server);
  const second = await first.context().newPage();
  await second.goto(`${server.url}/#/identities`);
  await second.getByRole('link', { name: 'default' }).waitFor();
  await screenshots(second, 'second-tab');
  await first.getByRole('button', { name: 'Sign out' }).click();
  await signIn(first, server.key);
  await second.reload();
  await sections(second);
});

test('a browser without storage stays signed in while the page is open', async (t) => {
  const page = await openConsole(t, browser, server, { key: null });
  await page.addInitScript(() =>
    Object.defineProperty(globalThis, 'localStorage', {
      get() {
        throw new DOMException('switched off', 'SecurityError');
      },
    }),
  );
  await page.reload();
  await signIn(page, server.key);
  await page.getByRole('link', { name: 'Identities' }).click();
  await page.getByRole('link', { name: 'default' }).waitFor();
});
