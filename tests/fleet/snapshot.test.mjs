// A new node starts from a snapshot of the catalog, and never answers from one that lacks sessions.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openPage } from '../support/clients.mjs';
import { mustRun, until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { decrypt, editDocument } from './documents.mjs';
import { newFleet } from './nodes.mjs';
import { refusal, startRelay } from './relay.mjs';
import { act, finishedSession, list, listed, uploaded } from './sessions.mjs';
import { addCopies, copyId, headOf, nextSnapshot } from './snapshots.mjs';
import { BUCKETS, versionsIn } from './store.mjs';

const site = await startSite({ '/': 'a page' });
const fleet = newFleet({ bucket: BUCKETS.locked });
after(() => fleet.stop());
const ids = async (node, query) => (await list(node, query)).map(({ id }) => id);
const through = (relay) => ({ config: { fleet: { endpoint: relay.url } } });
const stored = async () => (await versionsIn(fleet.place)).filter((key) => /^snapshot/.test(key));
const toA = await startRelay({ after });
let a, model, secret, running, snapshot;

async function visit(t, path, userMetadata) {
  const { id, page } = await openPage(t, a, { identity: 'visitor', userMetadata });
  await page.goto(site.url('a.test') + path);
  await a.release(id);
  await uploaded(fleet, id);
  return id;
}

/** Everything that the snapshot holds, decrypted. */
async function contents({ name, secret: key }) {
  const parts = (await stored()).filter((each) => each.includes(name));
  const hex = Buffer.from(key, 'base64').toString('hex');
  const read = async (part) => decrypt(hex, part, (await fleet.s3('GET', part)).body);
  return Buffer.concat(await Promise.all(parts.map(read)));
}

test('a small fleet has no snapshot', async (t) => {
  a = await fleet.start('a');
  await a.identity('visitor');
  model = await visit(t, '?plain');
  secret = await visit(t, '?zanzibar', { patient: 'Quixote' });
  assert.deepEqual(await ids(a, 'text=zanzibar'), [secret]);
  assert.deepEqual(await stored(), []);
});

test('a large fleet has one, which is encrypted', async () => {
  await a.stop();
  await addCopies(a.data, model, { to: 3000 });
  a = await fleet.start('a', { data: a.data, ...through(toA) });
  snapshot = await nextSnapshot(fleet);
  const part = (await fleet.s3('GET', `snapshot/${snapshot.name}/catalog.sqlite.0`)).body;
  assert.ok(part.length > 1e6 && !part.includes('identity7'));
  assert.ok((await stored()).includes(`snapshot/${snapshot.name}/catalog.sqlite.1`));
});

test('a new node has every session and every later change, and reads no old record or log', async (t) => {
  const later = await finishedSession(fleet, a);
  assert.equal((await act(a, model, 'hold')).status, 200);
  const relay = await startRelay(t);
  const b = await fleet.start('b', through(relay));
  assert.deepEqual(await ids(b, 'limit=4'), [later, secret, model, copyId(1)]);
  assert.deepEqual(await ids(b, 'userMetadata.job=3000&host=a.test'), [copyId(3000)]);
  assert.deepEqual(await ids(b, 'text=INV-2999'), [copyId(2999)]);
  assert.equal((await listed(b, model)).hold.reason, 'to hold');
  assert.deepEqual(await list(b, 'limit=1000'), await list(a, 'limit=1000'));
  assert.deepEqual(await b.log(secret), await a.log(secret));
  assert.ok(!relay.seen.some(({ url }) => /seed-|prefix=[^&]*records/.test(url)));
  await b.stop();
});

test('an erasure is answered only when no snapshot has the session, not even one under way', async () => {
  const before = await contents(snapshot);
  assert.ok(before.includes('Quixote') && before.includes('zanzibar'));
  running = (await a.create({ userMetadata: { state: 'running' } })).id;
  const first = await finishedSession(fleet, a);
  let isStalled, resume;
  const stall = new Promise((resolve) => (resume = resolve));
  toA.fault = ({ url }) => (/search\.sqlite\.0/.test(url) ? ((isStalled = true), stall) : null);
  assert.equal((await act(a, first, 'erase')).status, 200);
  await until(() => isStalled, 'the upload of the next snapshot');
  assert.equal((await act(a, secret, 'erase')).status, 200);
  const { current, claim } = await headOf(fleet);
  assert.equal(current, undefined);
  assert.equal((await stored()).filter((key) => key.endsWith('head.json')).length, 1);
  resume();

  snapshot = await nextSnapshot(fleet);
  assert.notEqual(snapshot.name, claim.name);
  const now = await contents(snapshot);
  assert.ok(now.includes('INV-2999') && !now.includes('Quixote') && !now.includes('zanzibar'));
  const isWanted = (key) => key.includes(snapshot.name) || key.endsWith('head.json');
  await until(async () => (await stored()).every(isWanted), 'the older snapshots to go');
});

test('a session that ran while the snapshot was made stays with its own node', async () => {
  for (const key of await versionsIn(fleet.place))
    if (key.startsWith('changes/') && key.endsWith(running)) await fleet.s3('DELETE', key);
  const c = await fleet.start('c');
  assert.deepEqual(await ids(c, 'userMetadata.state=running'), [running]);
  const sql = `SELECT id, node, own, owed, policy_json FROM archive JOIN sessions USING (id)
    WHERE own OR owed OR NOT sealed OR cached_bytes`;
  assert.equal(await mustRun('sqlite3', [`${c.data}/catalog.sqlite`, sql]), `${running}|a|0|0|\n`);
  await c.stop();
  await a.release(running);
});

test('a damaged snapshot is never used, and a node that has to read the records says so', async (t) => {
  await a.stop();
  const key = `snapshot/${snapshot.name}/catalog.sqlite.`;
  await fleet.s3('PUT', `${key}0`, { body: (await fleet.s3('GET', `${key}1`)).body });
  const relay = await startRelay(t, ({ url }) =>
    /prefix=[^&]*records/.test(url) ? refusal(403, 'AccessDenied') : null,
  );
  const starting = fleet.start('d', through(relay));
  await until(async () => (await headOf(fleet)).droppedMs, 'the snapshot to be dropped');
  await editDocument(fleet, 'snapshot/head.json', (head) => delete head.droppedMs);
  const d = await starting;
  assert.match(d.output, /snapshot is damaged/);
  const asked = ['', 'text=plain'].map((query) => d.request('GET', `/v1/sessions?${query}`));
  for (const { status, body } of await Promise.all(asked)) {
    assert.equal(status, 503);
    assert.match(JSON.stringify(body), /still reading the fleet's records/);
  }
  assert.deepEqual(await list(d, 'status=RUNNING'), []);
  assert.equal((await d.get(model)).id, model);
  await d.stop();
  assert.deepEqual(await ids(await fleet.start('d', { data: d.data }), 'text=plain'), [model]);
});
