// A new node of a fleet that has 100,000 and 1,000,000 sessions, with SeaweedFS on this machine.
// The sessions are copies of a real one, written straight into the first node's catalog, and only
// 10,000 of them have words. That node makes the snapshot, as it would of real sessions. CHANGES
// further copies are real objects with markers, and stand for what has happened since the snapshot.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { fleetKeyOf, putDocument } from '../fleet/documents.mjs';
import { newFleet } from '../fleet/nodes.mjs';
import { list, recordOf, uploaded } from '../fleet/sessions.mjs';
import { addCopies, copyId, nextSnapshot } from '../fleet/snapshots.mjs';
import { startStore } from '../fleet/store.mjs';
import { statusOf } from '../support/processes.mjs';
import { until } from '../support/server.mjs';
import { TASKS } from '../support/tasks.mjs';
import { QUICK, figure, mb, print, summarize, time } from './measure.mjs';
import { row } from './table.mjs';
import { inSession } from './tasks.mjs';

const SIZES = QUICK ? [1e5] : [1e5, 1e6];
const RUNS = Number(process.env.ROUNDS ?? (QUICK ? 1 : 3));
const CHANGES = 300;
const WITH_WORDS = 10000;
const PATIENCE_MS = 1200000;

const store = await startStore();
process.env.STORE_PORT = store.port;
const fleet = newFleet({ endpoint: `http://127.0.0.1:${store.port}` });
const seconds = (ms) => `${figure(ms / 1000)} s`;
const spread = (values, format) =>
  `${format(summarize(values).median)} (${format(Math.min(...values))} to ${format(Math.max(...values))})`;
const peakOf = (node) => 1024 * parseInt(statusOf(node.process.pid, 'VmHWM'));
let nodes = 0;

/** The first answer other than "try again" has to be the whole one. */
async function firstAnswer(node, query, count) {
  const ask = async () => {
    const answer = await node.request('GET', `/v1/sessions?${query}`);
    return answer.status !== 503 && answer;
  };
  assert.equal((await until(ask, query, PATIENCE_MS)).body.length, count, query);
}

async function discard(node) {
  await node.stop();
  fs.rmSync(node.data, { recursive: true });
}

/** Times are from the start of the process. */
async function join(size, options) {
  const began = performance.now();
  const since = () => performance.now() - began;
  const node = await fleet.start(`n${nodes++}`, options);
  await until(async () => (await node.fetch('GET', '/readyz')).ok, 'readiness');
  const ready = since();
  await firstAnswer(node, `userMetadata.job=${size}`, 1);
  await firstAnswer(node, 'userMetadata.late=yes&limit=1000', CHANGES);
  const lists = since();
  await firstAnswer(node, `text=INV-${WITH_WORDS}`, 1);
  const result = { ready, lists, words: since(), peak: peakOf(node) };
  await discard(node);
  return result;
}

/** The URLs that `work` asks of the endpoint that it is given. The answers are streamed. */
async function requestsOf(work) {
  const urls = [];
  const relay = net.createServer({ noDelay: true }, (near) => {
    const far = net.connect({ port: store.port, host: '127.0.0.1', noDelay: true });
    near.on('data', (data) => {
      const line = /^[A-Z]+ (\S+) HTTP\//.exec(data.toString('latin1', 0, 2000));
      if (line) urls.push(line[1]);
    });
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  await work(`http://127.0.0.1:${relay.address().port}`);
  relay.close();
  return urls;
}

async function inParallel(count, work) {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all([lane(), lane(), lane()]);
}

let first = await fleet.start('first', { args: ['--pool', '1'] });
await first.identity('real');
const [{ start, run }] = Object.values(TASKS);
const app = await start();
await inSession(first, 'real', (page) => run(page, app, 0));
app.stop();
const [{ id }] = await list(first, 'status=COMPLETED');
await uploaded(fleet, id);
await firstAnswer(first, 'text=clicked', 1);
await first.stop();

const model = await recordOf(fleet, id);
const fleetKey = await fleetKeyOf(fleet);

/** Real records with their markers, but without logs. Returns what removes the markers. */
async function addChanges() {
  const keys = [];
  await inParallel(CHANGES, async (n) => {
    const record = { ...model.record, id: copyId(2e6 + n) };
    const content = { ...model, record, facts: [...model.facts, 'metadata 4 late yes'] };
    const marker = `changes/${String(Date.now()).padStart(14, '0')}-${record.id}`;
    await putDocument(fleet, fleetKey, `records/${record.id}.json`, content);
    await fleet.s3('PUT', marker, { body: '' });
    keys.push(marker);
  });
  return () => inParallel(CHANGES, (n) => fleet.s3('DELETE', keys[n]));
}

await addCopies(first.data, id, { to: WITH_WORDS });
let snapshot;
for (const [at, size] of SIZES.entries()) {
  const from = (SIZES[at - 1] ?? WITH_WORDS) + 1;
  await addCopies(first.data, id, { from, to: size, words: false });
  await fleet.s3('DELETE', 'snapshot/head.json');
  first = await fleet.start('first', { data: first.data });
  const making = await time(async () => {
    snapshot = await nextSnapshot(fleet, snapshot, PATIENCE_MS);
  });
  const sizes = Object.entries(snapshot.sizes).map(([file, bytes]) => `${file} ${mb(bytes)}`);
  console.log(`${size.toLocaleString('en')} sessions: ${sizes.join(', ')}`);
  print('  making the snapshot', `${seconds(making)}, peak ${mb(peakOf(first))}`);
  await first.stop();
  const removeMarkers = await addChanges();

  const runs = [];
  for (let i = 0; i < RUNS; i++) runs.push(await join(size));
  const all = (name) => runs.map((each) => each[name]);
  print('  a new node is ready', spread(all('ready'), seconds));
  print('  its lists are complete', spread(all('lists'), seconds));
  print('  its search by text is complete', spread(all('words'), seconds));
  print('  its peak memory', spread(all('peak'), mb));

  // Counting slows the transfer down, so it has a run of its own.
  const urls = await requestsOf((endpoint) => join(size, { config: { fleet: { endpoint } } }));
  const count = (pattern) => urls.filter((url) => pattern.test(url)).length;
  print(
    '  its requests to the bucket',
    `${urls.length}: ${count(/catalog\.sqlite/)} for the catalog, ` +
      `${count(/search\.sqlite/)} for the words, ${count(/seed-/)} for the ${CHANGES} changes`,
  );
  row(`A new node lists ${size.toLocaleString('en')} sessions`, {
    vitrine: spread(all('lists'), seconds),
    target: 'under 10 s',
    met: summarize(all('lists')).median < 10000,
  });
  await removeMarkers();
}

await fleet.s3('DELETE', 'snapshot/head.json');
let slow;
const reading = await time(async () => {
  slow = await fleet.start('slow');
  await firstAnswer(slow, 'userMetadata.late=yes&limit=1000', CHANGES);
});
print(`without a snapshot, a start with ${CHANGES} records`, seconds(reading));
await fleet.stop();
await store.kill();
