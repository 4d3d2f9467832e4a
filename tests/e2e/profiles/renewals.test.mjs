// Logins that a site replaces in a read-only session, and saves that are cut short.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { PASSWORD, USER, startGitea } from '../../support/apps.mjs';
import { openPage } from '../../support/clients.mjs';
import { logIn, openSite } from '../../support/logins.mjs';
import { isAlive, sessionProcesses } from '../../support/processes.mjs';
import { Server, letTimePass, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite({
  '/set': (request, response) =>
    void response.setHeader('set-cookie', request.query.getAll('c')).end(),
});
const server = await Server.start();
after(() => server.stop());

const READ_ONLY = { browserSettings: { context: { persist: false } } };
const token = (series, number) => `${series}%3A${String(number).repeat(32)}`;
const [OURS, THEIRS] = ['aB3dE5gH7j', 'zY8xW6vU4t'];
const FAR = Math.floor(Date.now() / 1000) + 86400;

const importCookies = (name, cookies) =>
  server.mustCli(['cookies', 'import', name, tempFile('c.json', JSON.stringify(cookies))]);
const storedCookies = async (name) =>
  (await server.api('GET', `/v1/identities/${name}/cookies?format=playwright`)).cookies;
const values = async (name) => (await storedCookies(name)).map(({ value }) => value);

let count = 0;
async function identity(value = token(OURS, 1), policy = {}) {
  const name = `reader${++count}`;
  await server.identity(name, { profile: { persist: true }, ...policy });
  await importCookies(name, [
    { name: 'me', value, domain: 'a.test', httpOnly: true, expires: FAR },
  ]);
  return name;
}
const give = (page, value, name = 'me') =>
  page.goto(
    site.url('a.test', `/set?c=${encodeURIComponent(`${name}=${value}; HttpOnly; Max-Age=9999`)}`),
  );

test("Gitea's remember-me token stays valid across read-only sessions, which cannot log it out", async (t) => {
  const gitea = await startGitea();
  t.after(gitea.stop);
  const signIn = async (page) => {
    await page.goto(gitea.url('/user/login'));
    await page.locator('[name=user_name]').fill(USER);
    await page.locator('[name=password]').fill(PASSWORD);
    await page.locator('[name=remember]').evaluate((box) => (box.checked = true));
    await page.getByRole('button', { name: 'Sign In' }).click();
    await page.waitForURL(gitea.url());
  };
  await server.identity('person', { profile: { persist: true } });
  const person = await openPage(t, server, { identity: 'person' });
  await signIn(person.page);
  await server.release(person.id);
  // Its session cookie is left out, as if that had run out at the site.
  await server.identity('gitea', {});
  await importCookies(
    'gitea',
    (await storedCookies('person')).filter(({ name }) => name === 'gitea_incredible'),
  );

  for (const version of [1, 2]) {
    const { id, browser, page } = await openPage(t, server, { identity: 'gitea' });
    await page.goto(gitea.url('/user/settings'));
    assert.equal(page.url(), gitea.url('/user/settings'), `reader ${version} is logged in`);
    await browser.close();
    const { context } = await server.sealed(id);
    assert.deepEqual([context.renewedVersion, context.offeredIn], [version + 1, undefined]);
  }

  // Both contexts start with one token, which Gitea takes only once.
  const both = await openPage(t, server, { identity: 'gitea' });
  for (const page of [await both.browser.newPage(), both.page]) {
    await page.goto(gitea.url('/user/settings'), { waitUntil: 'commit' });
    assert.equal(page.url(), gitea.url('/user/settings'));
  }
  assert.equal((await server.release(both.id)).context.offeredIn, undefined);

  const before = await values('gitea');
  const { id, context, page } = await openPage(t, server, { identity: 'gitea' });
  await context.clearCookies();
  await signIn(page);
  assert.equal((await server.release(id)).context.offeredIn, 'default.offered');
  assert.deepEqual(await values('gitea'), before, 'another login is not stored');
});

test('a running read-only session stores the next token of a series, and nothing else', async (t) => {
  const name = await identity();
  const { id, page } = await openPage(t, server, { identity: name, ...READ_ONLY });
  await give(page, 'planted', 'other');
  await give(page, token(OURS, 2));
  await until(async () => (await values(name))[0] === token(OURS, 2), 'the token');
  await give(page, token(OURS, 3));
  await page.context().cookies();
  await page.goto(site.url('a.test', '/set?c=me%3D%3BMax-Age%3D0'));
  await server.release(id);
  assert.deepEqual(await values(name), [token(OURS, 3)]);
});

test('a token that the client of a read-only session writes is not kept, even where cookies are revealed', async (t) => {
  const name = await identity(undefined, { cookies: { reveal: true } });
  const { id, context } = await openPage(t, server, { identity: name, ...READ_ONLY });
  await context.addCookies([{ ...(await context.cookies())[0], value: token(OURS, 2) }]);
  assert.equal((await server.release(id)).context.offeredIn, undefined);
  assert.deepEqual(await values(name), [token(OURS, 1)]);
});

test('a replaced login that is not a renewal waits for an admin, who is told and can adopt it', async (t) => {
  for (const [before, replacement] of [
    [token(OURS, 1), token(THEIRS, 2)],
    ['first', 'second'],
  ]) {
    const name = await identity(before);
    assert.match((await server.cli(['profile', 'adopt', name])).stderr, /no read-only session/);
    const { id, page } = await openPage(t, server, { identity: name, ...READ_ONLY });
    await give(page, replacement);
    assert.equal((await server.release(id)).context.offeredIn, 'default.offered');
    assert.deepEqual(await values(name), [before]);
    const told = async () => (await server.cli(['profile', 'list', name])).stderr;
    assert.match(await told(), new RegExp(`${id}.*profile adopt`));
    await server.mustCli(['profile', 'adopt', name]);
    assert.deepEqual([await values(name), await told()], [[replacement], '']);
  }
});

test('a renewed token waits for the writing session to end, and never replaces a newer login', async (t) => {
  for (const written of [undefined, token(THEIRS, 1)]) {
    const name = await identity();
    const writer = await openPage(t, server, { identity: name });
    const reader = await openPage(t, server, { identity: name, ...READ_ONLY });
    await give(reader.page, token(OURS, 2));
    await server.release(reader.id);
    if (written) await give(writer.page, written);
    await server.release(writer.id);
    assert.deepEqual(await values(name), [written ?? token(OURS, 2)]);
  }
});

test('a session whose host is killed as it ends says that its site data is not saved', async () => {
  const name = await identity();
  const { id, client } = await openSite(server, site, name);
  await logIn(client, 'new');
  const { host, browser, recorder } = sessionProcesses(id);
  process.kill(browser.pid, 'SIGSTOP'); // so that the host cannot get as far as the save
  const released = server.release(id);
  await until(() => !isAlive(recorder.pid), 'the session to begin its end');
  process.kill(host.pid, 'SIGKILL');
  await released;
  const ended = await server.sealed(id);
  assert.deepEqual([ended.status, ended.endReason], ['ERROR', 'hostCrashed']);
  for (const text of [ended.endMessage, ended.context.error]) assert.match(text, /not saved whole/);
});

test('an identity can be deleted while a checkpoint waits its turn', async (t) => {
  // MALLOC_PERTURB_ makes the server crash if it uses memory that it has freed.
  const own = await Server.start({ env: { MALLOC_PERTURB_: '165' } });
  t.after(() => own.stop());
  for (const name of ['doomed', 'large']) await own.identity(name, { profile: { persist: true } });
  const body = Array.from({ length: 15000 }, (_, i) => ({
    name: `c${i}`,
    value: '1',
    domain: 'a.test',
  }));
  await own.request('POST', '/v1/identities/large/cookies', { body });
  const { id, client } = await openSite(own, site, 'doomed');
  await logIn(client, 'new');
  client.ask('Vitrine.checkpoint');
  // A checkpoint gives Chromium over a second to write, and then queues its save. Work on stored
  // profiles runs one at a time, so requests that span that moment keep the save waiting.
  await letTimePass(1000);
  const busy = Array.from({ length: 24 }, () => own.api('GET', '/v1/identities/large/cookies'));
  await letTimePass(700);
  await own.api('DELETE', '/v1/identities/doomed');
  await Promise.all(busy);
  assert.equal((await own.sealed(id)).endReason, 'identityDeleted');
  assert.deepEqual(await own.api('GET', '/v1/identities/large/profile?context=none'), []);
});
