// Every node lists, replays and exports every session.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { openPage } from '../support/clients.mjs';
import { mustRun, tempFile, until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { newFleet } from './nodes.mjs';
import { refusal, startRelay } from './relay.mjs';
import { act, finishedSession, hasFolder, list, known, listed } from './sessions.mjs';
import { recordOf } from './sessions.mjs';

const site = await startSite({
  '/': '<a href="/file">file</a>',
  '/file': (_, response) =>
    void response.setHeader('content-disposition', 'attachment; filename=a.txt').end('kept'),
});
const fleet = newFleet();
after(() => fleet.stop());
await fleet.s3('PUT', 'changes/00000000001000-old', { body: 'x' });
let a = await fleet.start('a');
const b = await fleet.start('b', { config: { fleet: { cacheMb: 0 } } });
const ids = (sessions) => sessions.map(({ id }) => id);
const evicted = (id) => until(() => !hasFolder(b, id), 'the eviction');
let first, second;

test('a session has a record in the bucket before it acts, and another node serves all its files', async (t) => {
  await a.identity('filer', { downloads: { allow: true } });
  const session = await openPage(t, a, { identity: 'filer', userMetadata: { job: 'one' } });
  first = session.id;
  assert.equal((await recordOf(fleet, first)).node, 'a');
  await session.page.goto(site.url('a.test'));
  await session.page.click('a');
  const route = `/v1/sessions/${first}`;
  await until(async () => (await a.api('GET', `${route}/files`))[0]?.sha256, 'the download');
  await a.release(first);
  await known(b, first);

  assert.deepEqual(await b.get(first), await a.get(first));
  assert.deepEqual(ids(await list(b, 'host=a.test&userMetadata.job=one')), [first]);
  const [log, video, range] = await Promise.all([
    b.log(first),
    b.bytes(`${route}/video`),
    b.fetch('GET', `${route}/video`, { headers: { range: 'bytes=4-7' } }),
  ]);
  assert.deepEqual(log, await a.log(first));
  assert.deepEqual(video, await a.bytes(`${route}/video`));
  assert.deepEqual([range.status, await range.text()], [206, 'ftyp']);
  await evicted(first);
  const [file] = await b.api('GET', `${route}/files`);
  assert.equal(`${await b.bytes(`${route}/files/${file.id}`)}`, 'kept');
  const zip = tempFile('downloads.zip', await b.bytes(`${route}/downloads`));
  assert.equal(await mustRun('unzip', ['-p', zip]), 'kept');
  assert.equal((await b.api('GET', `${route}/verify`)).ok, true);
  await b.assertVerifies(first);
});

test('sessions of several nodes export as one, and page in the same order everywhere', async () => {
  second = await finishedSession(fleet, b);
  await evicted(second);
  const { id: third } = await a.create();
  await a.release(third);
  const body = { ids: [first, second, third] };
  const response = await b.fetch('POST', '/v1/exports', { body });
  assert.equal(response.status, 200);
  const bundle = tempFile('all.zip', Buffer.from(await response.arrayBuffer()));
  assert.match(await b.mustCli(['verify', bundle]), /^OK/);
  assert.deepEqual(
    ids(JSON.parse(await mustRun('unzip', ['-p', bundle, '*index.json'])).sessions),
    body.ids,
  );
  await known(a, second);
  for (const node of [a, b]) {
    assert.deepEqual(ids(await list(node)), [third, second, first]);
    assert.deepEqual(ids(await list(node, `before=${third}&limit=1`)), [second]);
  }
  assert.equal((await b.request('GET', '/v1/sessions/a-none')).status, 404);
  assert.equal((await fleet.s3('GET', 'changes/00000000001000-old')).status, 404);
});

test('the audit check accepts evicted local copies, and finds a changed one', async () => {
  await evicted(second);
  const report = await b.api('GET', '/v1/audit/verify');
  assert.deepEqual([report.problems, report.inBucket], [[], 1]);
  await a.log(second);
  assert.equal((await a.api('GET', '/v1/audit/verify')).sessions, 3);
  fs.appendFileSync(`${a.data}/sessions/${second}/data/policy.json`, ' ');
  assert.match((await a.cli(['audit', '--verify'])).stdout, /FAILED.*policy\.json/);
});

test('a file that was changed in the bucket is not served', async () => {
  const key = `sessions/${second}/data/actions.jsonl`;
  const { body } = await fleet.s3('GET', key);
  await fleet.s3('PUT', key, { body: Buffer.from(body).fill('x', 0, 1) });
  const refused = await b.request('GET', `/v1/sessions/${second}/actions`);
  assert.equal(refused.status, 500);
  assert.match(refused.body.message, /actions\.jsonl/);
  assert.deepEqual([hasFolder(b, second), fs.readdirSync(`${b.data}/transit`)], [false, []]);
});

test('a marker or a file that the bucket refuses is sent again', async (t) => {
  const relay = await startRelay(t);
  const flaky = await fleet.start('flaky', { config: { fleet: { endpoint: relay.url } } });
  const { id } = await flaky.create();
  const refusing = (part) => {
    relay.seen.length = 0;
    const isHit = ({ method, url }) => method === 'PUT' && url.includes(part);
    relay.fault = (request) => (isHit(request) ? refusal(403, 'AccessDenied') : undefined);
    return until(() => relay.seen.some(isHit), `an attempt at ${part}`);
  };
  await Promise.all([refusing('/video.mp4'), flaky.release(id)]);
  assert.equal((await recordOf(fleet, id)).record.sealed, false);
  await refusing('/changes/');
  assert.equal((await recordOf(fleet, id)).record.sealed, true);
  relay.fault = undefined;
  await known(b, id);
  assert.equal(await flaky.stop(), 0);
  await b.assertVerifies(id);
});

test('a dead node’s sessions show as lost, until it returns and uploads them', async () => {
  const [spooled, running, erased] = await Promise.all([a.create(), a.create(), a.create()]);
  a.line.cut();
  assert.equal((await a.request('POST', '/v1/sessions', { body: {} })).status, 503);
  await a.release(spooled.id);
  await a.release(erased.id);
  await a.stop('SIGKILL');

  const c = await fleet.start('c');
  for (const node of [b, c])
    for (const { id } of [spooled, running, erased])
      await until(async () => (await listed(node, id))?.endReason === 'nodeLost', 'the loss');
  assert.equal((await listed(c, first)).sealed, true);
  const lost = await b.get(running.id);
  assert.deepEqual([lost.status, lost.sealed], ['ERROR', false]);
  for (const part of ['actions', 'video', 'evidence', 'files']) {
    const { status, body } = await b.request('GET', `/v1/sessions/${running.id}/${part}`);
    assert.deepEqual([status, /is lost: its node a went away/.test(body.message)], [409, true]);
  }
  assert.equal((await act(b, erased.id, 'erase')).status, 200);

  await c.stop('SIGKILL');
  const again = await fleet.start('c', { data: c.data });
  assert.equal((await again.get(running.id)).endReason, 'nodeLost');
  assert.deepEqual(fs.readdirSync(`${c.data}/sessions`), []);

  a = await fleet.start('a', { data: a.data });
  await until(async () => (await listed(b, running.id)).status === 'RUNNING', 'the return');
  await until(async () => (await listed(b, spooled.id)).endReason === 'released', 'the upload');
  await b.assertVerifies(spooled.id);
  await until(() => !hasFolder(a, erased.id), 'the erasure');
  assert.equal((await recordOf(fleet, erased.id)).files, undefined);

  assert.equal(await a.stop(), 0);
  assert.ok((await recordOf(fleet, running.id)).files);
  await b.assertVerifies(running.id);
});

test("another node serves a session's archive, and runs it again", async (t) => {
  a = await fleet.start('a', { data: a.data });
  await a.identity('archivist', { recording: { archive: 'full' } });
  const { id, page } = await openPage(t, a, { identity: 'archivist' });
  await page.goto(site.url('a.test'));
  await a.release(id);
  await known(b, id);
  const route = `/v1/sessions/${id}/archive`;
  assert.ok((await b.bytes(route)).equals(await a.bytes(route)));
  const asked = site.requests.length;
  const rerun = await openPage(t, b, { rerun: id });
  await rerun.page.goto(site.url('a.test'));
  assert.deepEqual([await rerun.page.innerText('a'), site.requests.length], ['file', asked]);
});
