// Heartbeats: names, silence, outages and leaving.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { bareTab, refusedUpgrade } from '../support/clients.mjs';
import { until } from '../support/server.mjs';
import { BUCKETS, s3 } from './store.mjs';
import { newFleet } from './nodes.mjs';

const LOST_SECONDS = 4;

async function startPair(t, settings) {
  const fleet = newFleet({ lostSeconds: LOST_SECONDS, ...settings });
  t.after(() => fleet.stop());
  const [a, b] = await Promise.all([fleet.start('a'), fleet.start('b')]);
  await sees(b, 'a', 'running');
  return { fleet, a, b };
}

const nodeAt = async (node, name) =>
  (await node.api('GET', '/v1/nodes')).find((each) => each.name === name);
const sees = (node, name, state) =>
  until(async () => (await nodeAt(node, name))?.state === state, `${name} as ${state}`);
const metric = async (node, name) =>
  Number(String(await node.bytes('/metrics')).match(`\nvitrine_${name} (.*)`)[1]);

describe('heartbeats', { concurrency: true }, () => {
  test('only one node may have a name, and a replacement takes it once that node has died', async (t) => {
    const { fleet, a, b } = await startPair(t);
    await assert.rejects(fleet.start('a'), /the node a is running at 127.0.0.1:\d+; give this/);
    const { id, connectUrl } = await a.create({ keepAlive: true });
    const throughB = connectUrl.replace(a.port, b.port);
    await a.stop('SIGKILL');
    const silent = await refusedUpgrade(throughB);
    assert.match(silent.message, /node, a, does not answer/);
    assert.equal(silent.status, 503);
    const release = { body: { status: 'REQUEST_RELEASE' } };
    assert.equal((await b.request('POST', `/v1/sessions/${id}`, release)).status, 503);

    await sees(b, 'a', 'lost');
    const gone = await refusedUpgrade(throughB);
    assert.match(gone.message, /node, a, has left the fleet or is lost/);
    assert.equal(gone.status, 404);
    const next = await fleet.start('a');
    assert.match(next.output, /waiting 4 s to see that it has stopped/);
    const fresh = await next.create();
    assert.equal((await b.get(fresh.id)).status, 'RUNNING');
    assert.equal((await nodeAt(b, 'a')).address, `127.0.0.1:${next.port}`);
  });

  test('an outage of the bucket does not mark any node as lost', async (t) => {
    const { a, b } = await startPair(t);
    for (const node of [a, b]) node.line.cut();
    const silence = () => metric(b, 'fleet_bucket_silence_seconds');
    await until(async () => (await silence()) > LOST_SECONDS + 1, 'a long outage');
    b.line.mend();
    await until(async () => (await nodeAt(b, 'a')).silentSeconds >= LOST_SECONDS, 'a new listing');
    assert.equal((await nodeAt(b, 'a')).state, 'running');
    await sees(b, 'a', 'lost');
    a.line.mend();
    await sees(b, 'a', 'running');
  });

  test('a node that was cut off and replaced stops by itself', async (t) => {
    const { fleet, a } = await startPair(t);
    await a.line.cutAndSettle();
    const next = await fleet.start('a');
    a.line.mend();
    await a.exited;
    assert.match(a.output, /another process has taken this node's name/);
    const { content } = JSON.parse((await fleet.s3('GET', 'nodes/a.json')).body);
    assert.deepEqual([content.state, content.address], ['running', `127.0.0.1:${next.port}`]);
  });

  test('a node says that it has left, and then every version of its record goes', async (t) => {
    const { fleet, a, b } = await startPair(t, { bucket: BUCKETS.locked });
    const prefix = encodeURIComponent(`${fleet.place.split('/')[1]}/nodes/`);
    const versions = async (name) => {
      const { body } = await s3('GET', `/${BUCKETS.locked}?prefix=${prefix}&versions=`);
      return String(body).split(`/${name}.json</Key>`).length - 1;
    };
    assert.equal(await a.stop(), 0);
    await sees(b, 'a', 'left');
    assert.match(await b.mustCli(['fleet', 'nodes']), /^a +left .*\nb +running +0 /m);
    assert.ok((await versions('a')) > 1);
    const many = await versions('b');
    let most = many;
    await until(async () => {
      const now = await versions('b');
      return now < (most = Math.max(most, now));
    }, 'old versions to go');
    await until(async () => !(await nodeAt(b, 'a')), 'the purge');
    assert.equal(await versions('a'), 0);
  });

  test('a restart on another port keeps the sessions', async (t) => {
    const { fleet, a, b } = await startPair(t);
    const { connectUrl } = await a.create({ keepAlive: true });
    const throughB = connectUrl.replace(a.port, b.port);
    await (await bareTab(throughB)).evaluate('window.kept = 7');
    await a.stop('SIGUSR2');
    await fleet.start('a', { data: a.data });
    assert.equal(await (await bareTab(throughB)).evaluate('kept'), 7);
  });

  test('a node that listens on every address must be given the one by which its peers reach it', async () => {
    const args = ['--pool', '0', '--listen', '0.0.0.0:0'];
    await assert.rejects(newFleet().start('a', { args }), /set fleet.address/);
  });
});
