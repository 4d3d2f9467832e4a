// Holds, erasures and audit logs across nodes, in a bucket with Object Lock.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { mustRun, until } from '../support/server.mjs';
import { newFleet } from './nodes.mjs';
import { act, auditOf, finishedSession, hasFolder, list, listed } from './sessions.mjs';
import { known, recordOf } from './sessions.mjs';
import { BUCKETS, s3 } from './store.mjs';

const fleet = newFleet({ bucket: BUCKETS.locked });
after(() => fleet.stop());
let a = await fleet.start('a');
const b = await fleet.start('b');

/** Lists every version of every object below the prefix. */
async function versions(prefix) {
  const [bucket, place] = fleet.place.split('/');
  const query = `prefix=${encodeURIComponent(`${place}/${prefix}`)}&versions=`;
  const { body } = await s3('GET', `/${bucket}?${query}`);
  const pattern = /<Key>[^/]+\/([^<]+)<\/Key><VersionId>([^<]+)/g;
  return [...`${body}`.matchAll(pattern)].map(([, key, version]) => ({ key, version }));
}

async function locks(id) {
  const asked = (await recordOf(fleet, id)).files.map(({ key, version }) =>
    fleet.s3('GET', `${key}?legal-hold=&versionId=${version}`),
  );
  return [...new Set((await Promise.all(asked)).map(({ body }) => /<Status>ON/.test(body)))];
}

test('a hold that was placed on a running session locks its files, and an erasure leaves only a stub', async () => {
  const { id } = await a.create({ userMetadata: { customer: 'private' } });
  assert.equal((await act(b, id, 'hold')).body.hold.reason, 'to hold');
  await until(async () => (await a.get(id)).hold, 'the hold on its own node');
  await a.release(id);
  await known(b, id);
  await until(async () => (await locks(id)).every(Boolean), 'the locks');
  assert.match((await act(b, id, 'erase')).body.message, /legal hold/);
  await b.log(id);

  assert.deepEqual((await act(b, id, 'unhold')).body, { id, hold: null, holds: [] });
  assert.deepEqual(await locks(id), [false]);
  assert.ok((await versions(`sessions/${id}/`)).length > 5);
  assert.equal((await act(b, id, 'erase')).body.erased.reason, 'to erase');
  assert.deepEqual(await versions(`sessions/${id}/`), []);
  assert.equal((await versions(`records/${id}.json`)).length, 1);
  assert.doesNotMatch(JSON.stringify(await recordOf(fleet, id)), /private/);
  assert.equal(hasFolder(b, id), false);
  await until(() => !hasFolder(a, id), 'the erasure on its own node');
  assert.deepEqual(await a.get(id), await b.get(id));
  for (const node of [a, b]) {
    assert.deepEqual(await list(node, 'userMetadata.customer=private'), []);
    assert.match((await node.request('GET', `/v1/sessions/${id}/video`)).body.message, /erased/);
    assert.equal((await act(node, id, 'hold')).status, 404);
    const report = await node.api('GET', '/v1/audit/verify');
    assert.deepEqual([report.problems, report.erased], [[], 1]);
    const erasures = (await auditOf(node)).filter(({ type }) => type === 'erase');
    assert.deepEqual(
      erasures.map(({ decidedOn }) => decidedOn),
      ['b'],
    );
  }
});

test('when a hold and an erasure race, exactly one succeeds', async () => {
  const id = await finishedSession(fleet, a);
  await known(b, id);
  const [hold, erase] = await Promise.all([act(b, id, 'hold'), act(a, id, 'erase')]);
  assert.equal((hold.status === 200) + (erase.status === 200), 1, JSON.stringify([hold, erase]));
  if (hold.status === 200) await b.assertVerifies(id);
  else assert.deepEqual(await versions(`sessions/${id}/`), []);
});

test('retention erases for the whole fleet, but not what another node has put under a hold', async () => {
  const [held, due] = await Promise.all([finishedSession(fleet, a), finishedSession(fleet, a)]);
  await known(b, due);
  await b.log(due);
  await a.stop();
  await act(b, held, 'hold');
  const sql = `UPDATE sessions SET retain_until = '2020' WHERE id IN ('${held}', '${due}')`;
  await mustRun('sqlite3', [`${a.data}/catalog.sqlite`, sql]);
  a = await fleet.start('a', { data: a.data });
  await until(async () => (await recordOf(fleet, due)).purged, 'the purge');
  await until(() => !hasFolder(b, due), 'the removal of the copy');
  assert.match((await listed(b, due)).erased.reason, /retention/);
  await until(async () => (await listed(a, held)).hold, 'the hold');
  await a.assertVerifies(held);
});

test('a dead node’s audit log is read and checked through another', async () => {
  const id = await finishedSession(fleet, a);
  const size = async () => (await a.bytes('/v1/audit')).length;
  const policy = {
    egress: { allow: Array.from({ length: 900 }, (_, n) => `${'x'.repeat(60)}${n}.test`) },
  };
  for (let n = 0; (await size()) < 270000; n++) await a.identity(`long${n}`, policy);
  await until(async () => {
    const own = await auditOf(a);
    return (
      own.some((entry) => entry.type === 'archive' && entry.session === id) &&
      (await auditOf(b, 'node=a')).length === own.length
    );
  }, 'the segments');
  const [entries, own] = [await auditOf(a), await a.api('GET', '/v1/audit/verify')];
  const inFirstBlock = async () =>
    (await versions('audit/a/')).filter(({ key }) => key.includes('/00000000-'));
  await until(async () => (await inFirstBlock()).length === 1, 'the parts to give way');
  await a.stop('SIGKILL');

  assert.deepEqual(await auditOf(b, 'node=a&after=2'), entries.slice(2));
  const report = await b.api('GET', `/v1/audit/verify?node=a&head=${own.head}`);
  assert.deepEqual([report.problems, report.head, report.notUploaded], [[], own.head, 0]);
  assert.match(await b.mustCli(['audit', '--node', 'a']), new RegExp(`Uploaded ${id}`));
  assert.match(await b.mustCli(['audit', '--verify', '--node', 'a']), /^OK/);
  assert.equal((await b.request('GET', '/v1/audit?node=none')).status, 404);
  assert.equal((await b.request('GET', '/v1/audit?node=../b')).status, 400);

  const [{ key }] = await inFirstBlock();
  await fleet.s3('PUT', key, { body: 'forged\n' });
  assert.match((await b.cli(['audit', '--verify', '--node', 'a'])).stdout, /did not write/);
  await fleet.s3('DELETE', key);
  assert.match((await b.cli(['audit', '--verify', '--node', 'a'])).stdout, /lacks its bytes 0 to/);
  assert.equal((await b.request('GET', '/v1/audit?node=a')).status, 500);
});
