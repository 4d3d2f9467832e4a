// Several holds, late timestamps and the end of an audit log, across nodes.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startAuthority } from '../support/authority.mjs';
import { until } from '../support/server.mjs';
import { editDocument } from './documents.mjs';
import { newFleet } from './nodes.mjs';
import { auditOf, finishedSession, known, listed, recordOf } from './sessions.mjs';
import { BUCKETS, s3 } from './store.mjs';

const authority = await startAuthority();
const config = { timestampUrl: authority.url };
const fleet = newFleet({ bucket: BUCKETS.locked });
after(() => fleet.stop());
const [a, b] = [await fleet.start('a', { config }), await fleet.start('b', { config })];
const act = (node, id, verb, reason, hold) =>
  node.request('POST', `/v1/sessions/${id}/${verb}`, { body: { reason, hold } });

test('holds through both nodes add to a hold in the earlier stored format, and all must be lifted', async () => {
  const id = await finishedSession(fleet, a);
  await known(b, id);
  const earlier = { reason: 'case 1', key: 'legal', time: '2026-03-17T09:30:00.000Z' };
  await editDocument(fleet, `records/${id}.json`, (content) =>
    Object.assign(content, { hold: earlier, wasHeld: true }),
  );
  assert.match((await act(b, id, 'erase', 'asked')).body.message, /legal hold.*by legal/);
  assert.equal((await auditOf(b)).find(({ type }) => type === 'erase.refuse').reason, 'asked');
  const placed = await Promise.all([act(a, id, 'hold', 'case 2'), act(b, id, 'hold', 'case 3')]);
  await act(b, id, 'unhold', 'closed', placed[0].body.hold.id);
  const { holds } = (await act(a, id, 'unhold', 'closed')).body;
  assert.deepEqual(holds, [{ id: holds[0].id, ...earlier }]);
  const [{ key, version }] = (await recordOf(fleet, id)).files;
  assert.match(`${(await fleet.s3('GET', `${key}?legal-hold=&versionId=${version}`)).body}`, />ON/);
  assert.equal((await act(a, id, 'erase', 'asked')).status, 409);
  await act(b, id, 'unhold', 'closed', holds[0].id);
  assert.equal((await act(a, id, 'erase', 'asked')).status, 200);
});

test('a late timestamp reaches the exports of another node', async () => {
  authority.down = true;
  const id = await finishedSession(fleet, a);
  await known(b, id);
  assert.equal((await listed(b, id)).timestampMissing, true);
  await b.assertVerifies(id);
  authority.down = false;
  await until(async () => !(await listed(b, id)).timestampMissing, 'the timestamp', 90000);
  await b.mustCli(['verify', await b.bundle(id), '--tsa-ca', authority.root]);
  assert.ok((await b.api('GET', `/v1/sessions/${id}/verify`)).sessions[0].timestamp.late);
});

test('the check of a node’s log notices that its last segment has left the bucket', async () => {
  await a.stop();
  assert.match(await b.mustCli(['audit', '--verify', '--node', 'a']), /^OK/);
  const [bucket, place] = fleet.place.split('/');
  const prefix = encodeURIComponent(`${place}/audit/a/`);
  const { body } = await s3('GET', `/${bucket}?list-type=2&prefix=${prefix}`);
  await fleet.s3('DELETE', [...`${body}`.matchAll(/<Key>[^/]+\/([^<]+)/g)].at(-1)[1]);
  assert.match((await b.cli(['audit', '--verify', '--node', 'a'])).stdout, /was cut short/);
});
