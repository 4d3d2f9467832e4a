// What a node checks before it joins a fleet, and what it keeps to itself.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { BIN, mustRun, Server } from '../support/server.mjs';
import { newFleet } from './nodes.mjs';
import { refusal, startRelay } from './relay.mjs';
import { BUCKETS, CREDENTIALS, s3, versionsIn } from './store.mjs';

function fleetFor(t, options) {
  const fleet = newFleet(options);
  t.after(fleet.stop);
  return fleet;
}

async function assertRefused(starting, pattern) {
  await assert.rejects(starting, (error) => {
    assert.match(error.message, pattern);
    assert.doesNotMatch(error.message, /loopback-only|mistyped/);
    return true;
  });
}

test('wrong credentials and a missing bucket stop a node, with the remedy', async (t) => {
  const fleet = fleetFor(t);
  const start = (env) => fleet.start('a', { env });
  await assertRefused(start({ AWS_ACCESS_KEY_ID: 'mistyped' }), /InvalidAccessKeyId.*AWS_ACCESS/);
  await assertRefused(start({ AWS_SECRET_ACCESS_KEY: 'mistyped' }), /DoesNotMatch.*AWS_SECRET/);
  await assertRefused(start({ AWS_SECRET_ACCESS_KEY: '' }), /needs credentials/);
  await assertRefused(fleetFor(t, { bucket: 'missing' }).start('a'), /NoSuchBucket.*create it/);
  assert.equal((await s3('GET', '/missing?list-type=2')).status, 404);
});

test('a store that lacks what a fleet relies on is refused', async (t) => {
  const relay = await startRelay(t);
  const fleet = fleetFor(t, { endpoint: relay.url });
  for (const header of ['If-None-Match', 'If-Match']) {
    relay.fault = async ({ method, url, headers, body }) => {
      if (method !== 'PUT' || !headers[header.toLowerCase()]) return null;
      return { ...(await s3('PUT', url, { body })), headers: { etag: '"1"' } };
    };
    await assertRefused(fleet.start('a'), new RegExp(`ignores ${header} on writes`));
    assert.deepEqual(await versionsIn(fleet.place), []);
  }

  relay.fault = async (request, pass) => {
    const answer = await pass(request);
    return answer.body.includes('NoSuchKey') ? refusal(403, 'AccessDenied') : answer;
  };
  await assertRefused(fleet.start('a'), /s3:ListBucket/);

  const rule = '<Rule><DefaultRetention><Days>1</Days></DefaultRetention></Rule>';
  const body = `<ObjectLockConfiguration>${rule}</ObjectLockConfiguration>`;
  relay.fault = ({ url }) => (url.endsWith('object-lock=') ? { status: 200, body } : null);
  await assertRefused(fleet.start('a'), /default retention/);

  relay.fault = () => 'drop';
  await assertRefused(fleet.start('a'), /no answer from the store at http:\/\/127/);
});

test('nodes start at once, and other secrets or data folders are refused', async (t) => {
  const fleet = fleetFor(t, { bucket: BUCKETS.locked });
  const [a] = await Promise.all(['a', 'b', 'c'].map((name) => fleet.start(name)));
  assert.ok(!(await versionsIn(fleet.place)).some((key) => key.startsWith('checks/')));

  const other = fleetFor(t);
  const config = { fleet: { secrets: other.secrets } };
  await assertRefused(fleet.start('d', { config }), /other secrets/);

  assert.equal(await a.stop(), 0);
  const { data } = a;
  await assertRefused(fleet.start('d', { data }), /that of the node a of s3:/);
  await assertRefused(other.start('a', { data }), /that of the node a of s3:/);
  await assertRefused(Server.start({ data }), /that of a node in a fleet/);
  await fleet.start('a', { data });
});

test('no secret reaches the store or the log', async (t) => {
  const relay = await startRelay(t);
  const fleet = fleetFor(t, { endpoint: relay.url });
  const node = await fleet.start('a');
  await node.identity('reader');
  const { id } = await node.create({ identity: 'reader' });
  await node.release(id);
  await node.sealed(id);
  assert.equal(await node.stop(), 0);

  const { secret, signing } = JSON.parse(fs.readFileSync(`${fleet.secrets}/server.key`));
  const raw = [secret, signing].map((each) => Buffer.from(each, 'base64'));
  const secrets = [secret, signing, ...raw, ...raw.map((each) => each.toString('hex'))];
  secrets.push(node.key, CREDENTIALS.AWS_SECRET_ACCESS_KEY);
  const sent = relay.seen.flatMap(({ url, headers, body }) => [url, JSON.stringify(headers), body]);
  assert.ok(relay.seen.some(({ method, url }) => method === 'PUT' && url.endsWith('/fleet.json')));
  for (const text of [node.output, ...sent])
    for (const each of secrets) assert.ok(!Buffer.from(text).includes(each));
});

test('the server links neither libcurl nor expat', async () => {
  const libraries = await mustRun('ldd', [`${BIN}-server`]);
  assert.match(libraries, /libsodium/);
  assert.doesNotMatch(libraries, /libcurl|libexpat/);
});
