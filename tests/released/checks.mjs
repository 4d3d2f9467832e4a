// Checks everything that write.mjs stored, by using it.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { openPage } from '../support/clients.mjs';
import { mustRun, tempFile, until } from '../support/server.mjs';
import { coloursOf } from '../support/video.mjs';
import { FILES, ORIGIN, PROXY_LOGIN, SECRETS, siteData } from './site.mjs';

const COLOURS = { files: 'red', held: 'lime', context: 'blue' };
const idsOf = (sessions) => sessions.map(({ id }) => id);

/** `actual` without the members that `model` lacks, since a later server may add to a reply. */
function restrictTo(model, actual) {
  if (!model || !actual || typeof model !== 'object' || typeof actual !== 'object') return actual;
  if (Array.isArray(actual)) return actual.map((item, i) => restrictTo(model[i], item));
  return Object.fromEntries(
    Object.keys(model).map((name) => [name, restrictTo(model[name], actual[name])]),
  );
}

/** Runs as subtests of `t`. The later ones change what is stored. */
export async function checkEverything(t, { server, shop, known }) {
  const { keys, ids } = known;
  const statusOf = async (method, route, key, body) =>
    (await server.request(method, route, { key, body })).status;
  const act = (id, verb, key) =>
    statusOf('POST', `/v1/sessions/${id}/${verb}`, key, { reason: `to ${verb}` });
  const openBilling = (t, id = 'default', persist = false) =>
    openPage(t, server, { identity: 'billing', browserSettings: { context: { id, persist } } });

  /** The cookies that a new session sends, and its localStorage and IndexedDB. */
  async function loginOf(t, context) {
    const { id, page } = await openBilling(t, context);
    await page.goto(ORIGIN);
    const cookies = shop.requests.at(-1).headers.cookie.split('; ').sort();
    const login = [...cookies, ...(await siteData(page))];
    await server.release(id);
    return login;
  }

  await t.test('each list and record reads as it did', async () => {
    for (const [route, answer] of Object.entries(known.answers))
      assert.deepEqual(restrictTo(answer, await server.api('GET', route)), answer, route);
  });

  await t.test('each key has its role, and the revoked one is refused', async () => {
    const routes = ['/v1/sessions', '/v1/approvals', '/v1/audit/verify', '/v1/keys'];
    for (const [name, statuses] of Object.entries({
      agent: [200, 403, 403, 403],
      operator: [200, 200, 403, 403],
      auditor: [200, 403, 200, 403],
      admin: [200, 200, 200, 200],
      revoked: [401, 401, 401, 401],
    }))
      assert.deepEqual(
        await Promise.all(routes.map((route) => statusOf('GET', route, keys[name]))),
        statuses,
        name,
      );
    assert.equal(await statusOf('POST', '/v1/sessions', keys.agent, { identity: 'tooled' }), 403);
    const again = { name: 'test-revoked', role: 'admin' };
    assert.equal(await statusOf('POST', '/v1/keys', keys.admin, again), 409);
  });

  await t.test('a search finds each session', async () => {
    const found = async (query, key) =>
      idsOf(await server.api('GET', `/v1/sessions?${query}`, undefined, key));
    const kept = [ids.context, ids.held, ids.files];
    const all = [ids.context, ids.held, ids.erased, ids.files];
    assert.deepEqual(await found('', keys.agent), all);
    assert.deepEqual(await found('identity=billing&key=test-agent&status=COMPLETED'), all);
    assert.deepEqual(await found('host=shop.test'), kept);
    assert.deepEqual(await found('refused=true'), [ids.files]);
    for (const name of Object.keys(COLOURS))
      assert.deepEqual(await found(`userMetadata.job=${name}`), [ids[name]]);
    assert.deepEqual(await found('userMetadata.job=erased'), []);
  });

  await t.test('each session replays, exports and verifies', async () => {
    for (const [route, hash] of Object.entries(known.hashes)) {
      const bytes = await server.bytes(route);
      assert.equal(createHash('sha256').update(bytes).digest('hex'), hash, route);
    }
    for (const [name, colour] of Object.entries(COLOURS)) {
      assert.deepEqual(await coloursOf(await server.video(ids[name])), [colour]);
      assert.equal((await server.api('GET', `/v1/sessions/${ids[name]}/verify`)).ok, true);
      await server.assertVerifies(ids[name]);
    }
    assert.match(await server.mustCli(['session', 'log', ids.files]), /invoice\.csv/);
  });

  await t.test('the download and the upload have their bytes', async () => {
    const route = `/v1/sessions/${ids.files}`;
    const contents = {};
    for (const { id, name } of await server.api('GET', `${route}/files`))
      contents[name] = String(await server.bytes(`${route}/files/${id}`));
    assert.deepEqual(contents, FILES);
    const downloads = tempFile('downloads.zip', await server.bytes(`${route}/downloads`));
    assert.equal(await mustRun('unzip', ['-p', downloads]), FILES['invoice.csv']);
  });

  await t.test('the erased session and the deleted identity stay gone', async () => {
    for (const part of ['actions', 'video', 'evidence'])
      assert.equal(await statusOf('GET', `/v1/sessions/${ids.erased}/${part}`), 404, part);
    assert.equal(await statusOf('POST', '/v1/sessions', undefined, { identity: 'deleted' }), 404);
  });

  await t.test('the secrets reach the site, and the request rule applies', async (t) => {
    const { page, context } = await openBilling(t);
    await page.goto(ORIGIN);
    await page.focus('[name=password]');
    await (await context.newCDPSession(page)).send('Vitrine.fillSecret', { name: 'pin' });
    const submit = async () => {
      await Promise.all([page.waitForURL('**/session'), page.click('button')]);
      return new URLSearchParams(String(shop.seen('/session').at(-1).body)).get('password');
    };
    assert.equal(await submit(), SECRETS.pin);
    await page.goto(ORIGIN);
    await page.fill('[name=password]', 'VITRINE_SECRET_password');
    assert.equal(await submit(), SECRETS.password);
    const headers = { authorization: 'Bearer VITRINE_SECRET_token' };
    await page.evaluate((headers) => fetch('/api', { headers }), headers);
    assert.equal(shop.seen('/api').at(-1).headers.authorization, `Bearer ${SECRETS.token}`);
    await page.evaluate(() => fetch('/admin').catch(() => {}));
    assert.deepEqual(shop.seen('/admin'), []);
  });

  await t.test('the proxy gets its stored password', async (t) => {
    const { page } = await openPage(t, server, { identity: 'proxied' });
    await page.goto('http://far.test/');
    const { headers } = shop.seen('http://far.test/').at(-1);
    assert.equal(headers['proxy-authorization'], `Basic ${btoa(PROXY_LOGIN)}`);
  });

  await t.test('the extension loads', async (t) => {
    const { page } = await openPage(t, server, { identity: 'tooled' });
    await page.goto(ORIGIN);
    await until(async () => (await page.title()) === 'marked', "the extension's title");
  });

  await t.test('a browser is logged in from the profile, and from the context', async (t) => {
    assert.deepEqual(await loginOf(t), ['imported=yes', 'sid=held', 'held', 'held']);
    assert.deepEqual(await loginOf(t, known.context), ['sid=context', 'context', 'context']);
  });

  await t.test('the profile rolls back, and takes a new version', async (t) => {
    await server.api('POST', '/v1/identities/billing/profile/rollback', { version: 2 });
    const { id, page } = await openBilling(t, 'default', true);
    await page.goto(`${ORIGIN}/login?as=later`);
    assert.match(shop.seen('/login').at(-1).headers.cookie, /sid=files/);
    assert.equal((await server.release(id)).context.savedVersion, 5);
    assert.deepEqual(await loginOf(t), ['imported=yes', 'sid=later', 'files', 'files']);

    const both = await server.fetch('POST', '/v1/exports', { body: { ids: [ids.files, id] } });
    const bundle = tempFile('both.zip', Buffer.from(await both.arrayBuffer()));
    assert.match(await server.mustCli(['verify', bundle]), /^OK/);
  });

  await t.test('the context is still for the key that made it to delete', async () => {
    const route = `/v1/contexts/${known.context}`;
    assert.equal(await statusOf('DELETE', route, keys.operator), 403);
    assert.ok((await server.fetch('DELETE', route, { key: keys.agent })).ok);
    assert.equal(await statusOf('GET', route), 404);
  });

  await t.test('the hold prevents an erasure until it is lifted', async () => {
    assert.equal(await act(ids.held, 'erase'), 409);
    assert.equal(await act(ids.held, 'unhold', keys.auditor), 200);
    assert.equal(await act(ids.held, 'erase'), 200);
  });
}

/** The server's own audit log begins with the released build's, goes on, and verifies. */
export async function checkAuditGoesOn(server, known) {
  const log = String(await server.bytes('/v1/audit'));
  assert.equal(log.slice(0, known.audit.length), known.audit);
  assert.match(log.slice(known.audit.length), new RegExp(`"type":"erase".*${known.ids.held}`));
  assert.match(await server.mustCli(['audit', '--verify']), /^OK/);
}
