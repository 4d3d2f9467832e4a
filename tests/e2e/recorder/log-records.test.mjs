// What the sealed log says of saves, cookies and files, also when a process is killed.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { openPage } from '../../support/clients.mjs';
import { logIn, openSite } from '../../support/logins.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { Server, startProcess, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite({
  '/set': (request, response) =>
    void response.setHeader('set-cookie', request.query.getAll('c')).end(),
  '/link': '<a href="/endless">Get</a><input type="file">',
  '/endless': (_, response) =>
    void response
      .setHeader('content-disposition', 'attachment; filename=ledger.txt')
      .write('x'.repeat(10000)),
});
const server = await Server.start();
after(() => server.stop());

let count = 0;
async function identity(policy, on = server) {
  const name = `logged${++count}`;
  await on.identity(name, { profile: { persist: true }, recording: { video: false }, ...policy });
  return name;
}
const setUrl = (cookie) => site.url('a.test', `/set?c=${encodeURIComponent(cookie)}`);
const saves = async (id, on = server) =>
  (await on.log(id, 'profile.save')).map((each) => [each.actor, each.reason, each.version]);
const sealedFile = (id, name) =>
  fs.readFileSync(`${server.data}/sessions/${id}/data/${name}`, 'utf8');
const token = (number) => `aB3dE5gH7j%3A${String(number).repeat(32)}`;
const storeToken = (name, context) =>
  server.api('POST', `/v1/identities/${name}/cookies?context=${context}`, [
    { name: 'me', value: token(1), domain: 'a.test', httpOnly: true, expires: 4e9 },
  ]);
const reading = (name, id) => ({
  identity: name,
  browserSettings: { context: { id, persist: false } },
});

test('a checkpoint and the save at the end are logged once each, before the end', async () => {
  const { id, client } = await openSite(server, site, await identity());
  await logIn(client, 'one');
  await client.send('Vitrine.checkpoint');
  const followed = (
    await server.fetch('GET', `/v1/sessions/${id}/actions`, {
      headers: { accept: 'text/event-stream' },
    })
  ).text();
  assert.equal((await server.release(id)).context.savedVersion, 2);
  assert.deepEqual(await saves(id), [
    ['agent', 'checkpoint', 1],
    ['system', 'sessionEnd', 2],
  ]);
  const log = await server.log(id);
  const end = log.at(-1);
  assert.deepEqual([end.type, end.reason, end.recovered], ['session.end', 'released', undefined]);
  const streamed = [...(await followed).matchAll(/^data: (.*)$/gm)];
  assert.deepEqual(
    streamed.map((match) => JSON.parse(match[1])),
    log,
  );
  await server.assertVerifies(id);
});

test('saves that fail say so, and name no version', async () => {
  const name = await identity();
  const { id, client } = await openSite(server, site, name);
  await logIn(client, 'lost');
  fs.mkdirSync(`${server.data}/profiles/${name}`, { recursive: true });
  fs.writeFileSync(`${server.data}/profiles/${name}/default`, 'no folder');
  const { error } = await client.ask('Vitrine.checkpoint');
  const { context } = await server.release(id);
  assert.deepEqual(await saves(id), [
    ['agent', 'checkpoint', undefined],
    ['system', 'sessionEnd', undefined],
  ]);
  const [first, last] = await server.log(id, 'profile.save');
  assert.ok(error.message.includes(first.failed));
  assert.equal(last.failed, context.error);
  assert.match(sealedFile(id, 'report.html'), /Could not save the profile/);
});

test("a read-only session's renewed and offered logins are logged, and an offer is deleted with its context", async (t) => {
  const name = await identity();
  const shop = (await server.api('POST', '/v1/contexts', { projectId: name })).id;
  await storeToken(name, shop);
  const [first, late] = [
    await openPage(t, server, reading(name, shop)),
    await openPage(t, server, reading(name, shop)),
  ];
  await first.page.goto(setUrl(`me=${token(2)}; HttpOnly; Max-Age=9999`));
  await until(async () => (await saves(first.id)).length, 'the renewal');
  for (const { page } of [first, late]) await page.goto(setUrl('me=other; HttpOnly'));
  await server.release(first.id);
  assert.deepEqual(await saves(first.id), [
    ['system', 'renewal', 2],
    ['system', 'offer', 1],
  ]);
  assert.equal((await server.log(first.id, 'profile.save'))[1].context, `${shop}.offered`);

  const stored = () => fs.readdirSync(`${server.data}/profiles/${name}`);
  await server.api('DELETE', `/v1/contexts/${shop}`);
  assert.deepEqual(stored(), []);
  await server.release(late.id);
  assert.deepEqual(stored(), [], 'a reader that ends later does not bring it back');
  assert.match((await server.log(late.id, 'profile.save'))[0].failed, /has no context/);
});

test('a server killed between the save and the seal still has the version', async () => {
  const first = await Server.start({ args: ['--pool', '0'] });
  const name = await identity({}, first);
  const { id, client } = await openSite(first, site, name);
  await logIn(client, 'kept');
  // The seal waits for this lock.
  const lock = startProcess('flock', [`${first.data}/live/${id}`, 'sh', '-c', 'echo; cat']);
  await once(lock.stdout, 'data');
  first.release(id).catch(() => {});
  const profile = `${first.data}/profiles/${name}/default`;
  await until(() => fs.existsSync(`${profile}/1`), 'the version');
  await first.stop('SIGKILL');
  lock.stdin.end();
  const second = await Server.start({ data: first.data, args: ['--pool', '0'] });
  const { context, endReason } = await second.sealed(id);
  assert.deepEqual([context.savedVersion, context.error, endReason], [1, undefined, 'released']);
  assert.deepEqual(await saves(id, second), [['system', 'sessionEnd', 1]]);
  assert.deepEqual(fs.readdirSync(profile), ['1']);
  await second.assertVerifies(id);
  await second.stop();
});

test('a host killed during a download leaves the file listed as not kept', async (t) => {
  const name = await identity();
  const { id, page } = await openPage(t, server, { identity: name });
  await page.goto(setUrl('sid=1'));
  await page.goto(site.url('a.test', '/link'));
  const file = { name: 'sent.txt', mimeType: 'text/plain', buffer: Buffer.from('whole') };
  await page.locator('input').setInputFiles(file);
  await page.context().cookies();
  await Promise.all([page.waitForEvent('download'), page.click('a')]);
  process.kill(sessionProcesses(id).host.pid, 'SIGKILL');
  await server.sealed(id);
  const log = await server.log(id);
  assert.deepEqual(
    log.filter(({ type }) => /load/.test(type)).map((each) => [each.type, each.verdict]),
    [
      ['upload.start', undefined],
      ['upload', 'allow'],
      ['download.start', undefined],
      ['download', 'failed'],
    ],
  );
  const sealed = JSON.parse(sealedFile(id, 'session.json'));
  for (const files of [sealed.files, await server.api('GET', `/v1/sessions/${id}/files`)]) {
    const { name, verdict, path, reason } = files[1];
    assert.deepEqual([files.length, name, verdict, path], [2, 'ledger.txt', 'failed', undefined]);
    assert.match(reason, /host stopped/);
  }
  assert.match(sealedFile(id, 'report.html'), /Did not keep the download.{0,40}ledger\.txt/);
  const save = log.at(-2);
  assert.deepEqual([save.type, save.version], ['profile.save', 1]);
  assert.match(save.incomplete, /site data/);
  await server.assertVerifies(id);
});

test('each change of a cookie has its actor and its cause', async (t) => {
  const { id, key, context, page } = await openPage(t, server, { identity: await identity() });
  const url = site.url('a.test');
  const cdp = await context.newCDPSession(page);
  let seen = 0;
  async function expect(...wanted) {
    await context.cookies();
    const log = (await server.log(id, 'cookie')).slice(seen);
    seen += log.length;
    assert.deepEqual(
      log.map((each) => `${each.name} ${each.change} ${each.actor} ${each.cause}`).sort(),
      wanted,
    );
    for (const each of log) assert.equal(each.key, each.actor === 'agent' ? key : undefined);
  }
  await page.goto(setUrl('hidden=1; HttpOnly'));
  await expect('hidden set page page');
  await context.addCookies([{ name: 'a', value: '1', url }]);
  await expect('a set agent command');
  await page.goto(setUrl('a=; Max-Age=0'));
  await expect('a removed page page');
  await page.goto(setUrl('a=1'));
  await expect('a set page page');
  await cdp.send('Network.deleteCookies', { name: 'a', url });
  await cdp.send('Network.deleteCookies', { name: 'hidden', url });
  await expect('a removed agent command', 'hidden protected agent command');

  await page.route('**/supplied*', (route) =>
    route.fulfill({
      headers: { 'set-cookie': new URL(route.request().url()).searchParams.get('c') },
    }),
  );
  await page.goto(site.url('a.test', '/supplied?c=b=1'));
  await expect('b set agent response');
  await page.goto(site.url('a.test', '/supplied?c=b=;Max-Age=0'));
  await expect('b removed agent response');

  await page.goto(setUrl('brief=1; Max-Age=3'));
  await expect('brief set page page');
  await until(async () => (await context.cookies()).length === 1, 'the cookie to expire');
  await expect('brief removed system expiry');
  await context.clearCookies();
  await expect('hidden removed agent command');

  const flood = (from, to) =>
    page.evaluate(
      (all) => all.forEach((each) => (document.cookie = each)),
      Array.from({ length: to - from }, (_, i) => `c${from + i}=1`),
    );
  await flood(0, 180);
  await until(async () => (await context.cookies()).length === 180, 'a full site');
  await flood(180, 181);
  await context.cookies();
  const gone = (await server.log(id, 'cookie')).slice(seen).filter((each) => each.change !== 'set');
  assert.deepEqual(
    new Set(gone.map((each) => `${each.change} ${each.actor} ${each.cause}`)),
    new Set(['evicted system eviction']),
  );
});

test('a token that Vitrine copies to another context is not logged as the act of a page', async (t) => {
  const name = await identity();
  await storeToken(name, 'default');
  const { id, browser, context, page } = await openPage(t, server, { identity: name });
  await browser.newPage();
  await page.goto(setUrl(`me=${token(2)}; HttpOnly; Max-Age=9999`));
  await context.cookies();
  await server.release(id);
  assert.deepEqual(
    (await server.log(id, 'cookie')).map((each) => `${each.actor} ${each.cause}`),
    ['page page', 'system loading'],
  );
});
