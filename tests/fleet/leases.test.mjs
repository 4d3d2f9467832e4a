// Stored profiles in a fleet: any node serves any identity, and one writes at a time.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, describe, test } from 'node:test';
import { openPage } from '../support/clients.mjs';
import { logIn, openSite, storeLogin, storedLogin } from '../support/logins.mjs';
import { tempFolder, until } from '../support/server.mjs';
import { makeCertificates, startSite } from '../support/site.mjs';
import { newFleet } from './nodes.mjs';
import { BUCKETS, s3 } from './store.mjs';

const site = await startSite({});
const fleet = newFleet({ bucket: BUCKETS.locked });
const [a, b] = [await fleet.start('a'), await fleet.start('b')];
after(() => fleet.stop());

async function identity(name, alsoOn = b) {
  await a.identity(name, { profile: { persist: true }, recording: { video: false } });
  for (const node of [b, alsoOn])
    await until(async () => (await node.fetch('GET', `/v1/identities/${name}`)).ok, name);
  return name;
}

const headKey = (name) => `profiles/${name}/0/default/head.json`;
const head = async (name) => JSON.parse((await fleet.s3('GET', headKey(name))).body).content;
const create = (node, name, context) =>
  node.request('POST', '/v1/sessions', { body: { identity: name, browserSettings: { context } } });
const route = (name, rest) => `/v1/identities/${name}/${rest}`;
const cookie = (value) => [{ name: 'sid', value, domain: 'a.test', path: '/' }];
const putCookie = (node, name, value, context = 'default') =>
  node.request('POST', route(name, `cookies?context=${context}`), { body: cookie(value) });
async function cookies(node, name, context = 'default') {
  const jar = await node.api('GET', route(name, `cookies?format=playwright&context=${context}`));
  return jar.cookies.map(({ value }) => value);
}

/** The key of every version of every object below `prefix`. */
async function objects(prefix) {
  const [bucket, folder] = fleet.place.split('/');
  const query = `prefix=${encodeURIComponent(`${folder}/profiles/${prefix}`)}&versions=`;
  const { status, body } = await s3('GET', `/${bucket}?${query}`);
  assert.equal(status, 200);
  return [...body.toString().matchAll(/<Key>[^/]*\/([^<]*)</g)].map((match) => match[1]);
}

test('a login made on one node is on the other at once, for writers and readers', async (t) => {
  const name = await identity('moving');
  const read = { browserSettings: { context: { persist: false } } };
  let before = ['', null];
  for (const [turn, [node, options]] of [[a], [b], [a, read]].entries()) {
    // A read-only session waits for this change too, but not long enough for a loaded machine.
    if (options) await until(async () => (await head(name)).lease?.closing !== false, 'the news');
    const { browser, page } = await openPage(t, node, { identity: name, ...options });
    await page.goto(site.url('a.test'));
    assert.deepEqual(await page.evaluate('[document.cookie, localStorage.sid ?? null]'), before);
    await logIn(page, `turn${turn}`);
    before = [`sid=turn${turn}`, `turn${turn}`];
    await browser.close();
  }
  const { lease, versions } = await head(name);
  assert.equal(lease, undefined);
  assert.equal(versions.length, 2);
});

test('when writers race for a profile exactly one starts, and a checkpoint reaches the other node', async () => {
  const name = await identity('raced');
  const nodes = [a, b, a, b];
  const answers = await Promise.all(nodes.map((node) => create(node, name)));
  assert.deepEqual(answers.map(({ status }) => status).sort(), [201, 409, 409, 409]);
  const won = answers.findIndex(({ status }) => status === 201);
  const { id } = answers[won].body;
  const refusals = new Set(answers.map(({ body }) => body.message).filter(Boolean));
  assert.equal(refusals.size, 1);
  assert.match([...refusals][0], new RegExp(`being written by the session ${id} \\(key admin`));
  await nodes[won].release(id);

  const writer = await openSite(a, site, name);
  await logIn(writer.client, 'early');
  const [, refused] = await Promise.all([
    writer.client.send('Vitrine.checkpoint'),
    putCookie(b, name, 'imported'),
  ]);
  assert.match(refused.body.message, new RegExp(writer.id));
  assert.deepEqual(await cookies(b, name), ['early']);
  await a.release(writer.id);
});

test('imports and rollbacks go through any node; site data is sent once; ten versions stay', async () => {
  const name = await identity('edited');
  await storeLogin(a, site, name, 'first');
  for (let version = 2; version <= 12; version++)
    assert.equal((await putCookie(version % 2 ? a : b, name, `v${version}`)).body.version, version);
  const rollBack = (version) =>
    a.request('POST', route(name, 'profile/rollback'), { body: { version } });
  assert.equal((await rollBack(2)).status, 404);
  assert.equal((await rollBack(4)).body.version, 13);
  assert.deepEqual(
    (await b.api('GET', route(name, 'profile'))).map(({ version }) => version),
    [13, 12, 11, 10, 9, 8, 7, 6, 5, 4],
  );
  assert.deepEqual(await cookies(b, name), ['v4']);
  // The head, one file of site data, and nine jars: the rollback shares that of version 4.
  await until(async () => (await objects(`${name}/`)).length === 12, 'the purge, with the index');
  assert.deepEqual(await storedLogin(b, site, name), ['sid=v4', 'first']);
});

test('a profile file that was changed in the bucket is refused', async (t) => {
  const plain = newFleet(); // where an object can be overwritten
  t.after(() => plain.stop());
  const node = await plain.start('a');
  await putCookie(node, 'default', 'value');
  const { content } = JSON.parse((await plain.s3('GET', headKey('default'))).body);
  const { key } = content.versions[0].jar;
  const { body } = await plain.s3('GET', key);
  body[body.length - 1] ^= 1;
  await plain.s3('PUT', key, { body });
  fs.rmSync(`${node.data}/profiles/default`, { recursive: true });
  const refused = await create(node, 'default');
  assert.equal(refused.status, 409);
  assert.match(refused.body.message, /version 1 of the profile default\/default/);
  assert.ok(!fs.existsSync(`${node.data}/profiles/default/default/1`));
});

test('a missing file is refused, and a rollback gets past it; a damaged head is refused', async () => {
  const name = await identity('damaged');
  for (const value of ['good', 'bad']) await putCookie(a, name, value);
  const { key, version } = (await head(name)).versions[0].jar;
  assert.equal((await fleet.s3('DELETE', `${key}?versionId=${version}`)).status, 204);
  const refused = await create(b, name);
  assert.equal(refused.status, 409);
  assert.match(refused.body.message, /version 2 of the profile damaged\/default.*roll back/);
  await b.api('POST', route(name, 'profile/rollback'), { version: 1 });
  assert.deepEqual(await cookies(a, name), ['good']);

  const text = (await fleet.s3('GET', headKey(name))).body.toString();
  await fleet.s3('PUT', headKey(name), { body: text.replace('"version":3', '"version":4') });
  assert.match((await create(a, name)).body.message, /head\.json in the bucket is damaged/);
});

test('contexts are made, named uniquely, used and deleted through any node', async () => {
  const name = await identity('many');
  const make = (node, body) =>
    node.request('POST', '/v1/contexts', { body: { projectId: name, ...body } });
  const made = await Promise.all([make(a, { name: 'Shop' }), make(b, { name: 'shop' })]);
  assert.deepEqual(made.map(({ status }) => status).sort(), [201, 409]);
  const { id } = made.find(({ status }) => status === 201).body;
  for (const node of [a, b])
    assert.match((await node.api('GET', `/v1/contexts/${id}`)).name, /^shop$/i);
  await putCookie(a, name, 'inside', id);
  const writer = await create(b, name, { id, persist: true });
  assert.equal(writer.body.context.version, 1);
  assert.equal((await a.request('DELETE', `/v1/contexts/${id}`)).status, 409);
  await b.release(writer.body.id);
  await a.api('DELETE', `/v1/contexts/${id}`);
  assert.equal((await b.request('GET', `/v1/contexts/${id}`)).status, 404);
  await until(async () => (await objects(`${name}/`)).length === 1, 'all but the index to go');
  b.line.stall(new RegExp(`^GET .*${id}/head`)); // as the store does to a read that meets the purge
  assert.equal((await create(b, name, { id })).status, 404);
  assert.equal((await make(b, { name: 'shop' })).status, 201);

  await putCookie(a, 'default', 'old', 'chosen');
  await b.api('DELETE', '/v1/contexts/chosen');
  await putCookie(b, 'default', 'new', 'chosen');
  assert.deepEqual(await cookies(a, 'default', 'chosen'), ['new']); // both were version 1
});

describe('with a node that is cut off', { concurrency: true }, () => {
  test('a node that hears late of a deleted identity leaves the new one alone', async () => {
    const late = await fleet.start('late');
    const name = await identity('reborn', late);
    await putCookie(late, name, 'old');
    late.line.cut();
    await a.api('DELETE', `/v1/identities/${name}`);
    await a.identity(name, { profile: { persist: true } });
    assert.deepEqual(await cookies(a, name), []);
    await putCookie(a, name, 'new');
    await until(async () => !(await objects(`${name}/0/`)).length, 'the purge');
    late.line.mend();
    await until(
      () => !fs.existsSync(`${late.data}/profiles/${name}/default`),
      'the old copy to go',
    );
    await until(() => !fs.readdirSync(`${late.data}/purges`).length, 'the late purge');
    assert.deepEqual(await cookies(late, name), ['new']);
  });

  test('a version that the bucket cannot take waits on the disk, also through kill -9', async () => {
    const node = await fleet.start('killed');
    const name = await identity('waiting', node);
    const { id, client } = await openSite(node, site, name);
    await logIn(client, 'kept');
    const living = await openSite(node, site, await identity('living', node));
    await logIn(living.client, 'alive');
    node.line.cut();
    assert.equal((await node.release(id)).context.savedVersion, 1);
    const { lease, versions } = await head(name);
    assert.deepEqual([lease.node, versions ?? []], ['killed', []]);
    await node.stop('SIGKILL');
    const back = await fleet.start('killed', { data: node.data });
    await until(async () => !(await head(name)).lease, 'the lease to be freed');
    assert.deepEqual(await storedLogin(b, site, name), ['sid=kept', 'kept']);
    assert.equal((await head('living')).lease.session, living.id);
    await back.release(living.id);
    assert.deepEqual(await cookies(b, 'living'), ['alive']);
  });

  test('a node that lost its lease cannot overwrite the newer login, nor use its own', async () => {
    const node = await fleet.start('cut', { args: ['--pool', '1'] });
    const [ended, running] = [await identity('ended', node), await identity('running', node)];
    const sessions = [await openSite(node, site, ended), await openSite(node, site, running)];
    for (const { client } of sessions) await logIn(client, 'older');
    await until(async () => (await head(running)).lease.session, 'the lease to name its session');
    node.line.cut();
    await node.release(sessions[0].id);
    const taker = await until(async () => {
      const { status, body } = await create(b, running);
      return status === 201 && body;
    }, 'the takeover');
    await b.release(taker.id);
    await storeLogin(b, site, ended, 'newer');
    node.line.mend();
    await until(
      () => /profile ended\/default, so its version 1 is dropped/.test(node.output),
      'it',
    );
    const { context } = await node.release(sessions[1].id);
    assert.match(context.error, /lost the lease/);
    assert.equal(context.savedVersion, undefined);
    assert.deepEqual(await cookies(a, running), []);
    await until(async () => (await node.fetch('GET', '/readyz')).ok, 'the node to admit');
    assert.deepEqual(await storedLogin(node, site, ended), ['sid=newer', 'newer']);
  });

  test('a start that fails frees its lease, and none begins without the bucket', async () => {
    const tools = tempFolder();
    fs.chmodSync(tools, 0o755);
    fs.copyFileSync('/usr/bin/false', `${tools}/certutil`);
    const node = await fleet.start('broken', { env: { PATH: `${tools}:${process.env.PATH}` } });
    const name = await identity('unstarted', node);
    await putCookie(node, name, 'cached');
    const browser = { caCertificates: [(await makeCertificates(['a.test'])).ca] };
    await node.identity(name, { profile: { persist: true }, browser });
    const revision = async () => JSON.parse((await fleet.s3('GET', headKey(name))).body).revision;
    const before = await revision();
    assert.equal((await create(node, name)).status, 503);
    await until(async () => !(await head(name)).lease, 'the lease to be freed');
    assert.ok((await revision()) >= before + 2, 'it was taken, and freed');
    node.line.cut();
    assert.equal((await create(node, 'default')).status, 503);
    assert.equal((await node.request('GET', route(name, 'cookies'))).status, 503);
    node.line.mend();
  });
});
