// A login that a site renews in a read-only session on one node reaches the other nodes.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openPage } from '../support/clients.mjs';
import { until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { newFleet } from './nodes.mjs';

const site = await startSite({
  '/set': (request, response) =>
    void response
      .setHeader('set-cookie', `me=${request.query.get('to')}; HttpOnly; Max-Age=9999`)
      .end(),
});
const fleet = newFleet();
const [a, b] = [await fleet.start('a'), await fleet.start('b')];
after(() => fleet.stop());

const route = '/v1/identities/reader/cookies';
const token = (digit) => `aB3dE5gH7j:${digit.repeat(32)}`;
const stored = async () => (await a.api('GET', `${route}?format=playwright`)).cookies[0].value;

test("a read-only session's renewed token is stored, and its other login is offered, on every node", async (t) => {
  await a.identity('reader', { recording: { video: false } });
  await until(async () => (await b.fetch('GET', '/v1/identities/reader')).ok, 'the identity');
  const expires = Math.floor(Date.now() / 1000) + 9999;
  const body = [{ name: 'me', value: token('1'), domain: 'a.test', httpOnly: true, expires }];
  assert.equal((await a.request('POST', route, { body })).status, 200);
  const give = async (value) => {
    const { id, page } = await openPage(t, b, { identity: 'reader' });
    await page.goto(site.url('a.test', `/set?to=${value}`));
    return (await b.release(id)).context;
  };
  assert.equal((await give(token('2'))).renewedVersion, 2);
  assert.equal((await give('other')).offeredIn, 'default.offered');
  assert.equal(await stored(), token('2'));
  await a.mustCli(['profile', 'adopt', 'reader']);
  assert.equal(await stored(), 'other');
});

test('deleting a context deletes its offers, and a read-only session that ends later makes none', async (t) => {
  await a.identity('shopper', { recording: { video: false } });
  await until(async () => (await b.fetch('GET', '/v1/identities/shopper')).ok, 'the identity');
  const { id: context } = await a.api('POST', '/v1/contexts', { projectId: 'shopper' });
  const cookies = (of) => `/v1/identities/shopper/cookies?format=playwright&context=${of}`;
  await a.api('POST', `/v1/identities/shopper/cookies?context=${context}`, [
    { name: 'me', value: 'old', domain: 'a.test', httpOnly: true },
  ]);
  const offered = async () => (await a.api('GET', cookies(`${context}.offered`))).cookies.length;
  const read = async () => {
    const browserSettings = { context: { id: context, persist: false } };
    const { id, page } = await openPage(t, b, { identity: 'shopper', browserSettings });
    await page.goto(site.url('a.test', '/set?to=new'));
    return id;
  };
  const [first, late] = [await read(), await read()];
  await b.release(first);
  const [save] = await b.log(first, 'profile.save');
  assert.deepEqual([save.reason, save.version, await offered()], ['offer', 1, 1]);
  await a.api('DELETE', `/v1/contexts/${context}`);
  assert.equal(await offered(), 0);
  assert.match((await b.release(late)).context.error, /has no context/);
  assert.equal(await offered(), 0);
});
