// Several holds on one session, refused erasures, and the data folder of catalog version 3.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { startAuthority } from '../../support/authority.mjs';
import { BIN, Server, mustRun, tempFolder, until } from '../../support/server.mjs';

const args = ['--pool', '0'];
let server = await Server.start({ args });
after(() => server.stop());
const legal = (await server.mustCli(['key', 'create', 'legal', '--role', 'auditor'])).trim();
const act = (id, verb, body, key, on = server) =>
  on.request('POST', `/v1/sessions/${id}/${verb}`, { body, key });
const brief = ({ holds }) => holds.map(({ key, reason }) => `${key}: ${reason}`);
const rebuild = (data) => mustRun(BIN, ['catalog', 'rebuild', '--data', data]);

async function finished() {
  const { id } = await server.create();
  await server.release(id);
  return id;
}

test('holds stack, outlast a backup and a rebuild, and all must be lifted', async () => {
  const { id } = await server.create();
  assert.equal((await act(id, 'erase', { reason: 'too early' })).status, 409);
  const first = (await act(id, 'hold', { reason: 'case "1"' }, legal)).body.hold;
  await Promise.all(['case 2', 'case 2'].map((reason) => act(id, 'hold', { reason })));
  const third = (await act(id, 'hold', { reason: 'case 3' })).body.hold;
  assert.deepEqual((await act(id, 'hold', { reason: 'case "1"' }, legal)).body.hold, first);
  assert.deepEqual(brief(await server.get(id)), [
    'legal: case "1"',
    'admin: case 2',
    'admin: case 3',
  ]);
  await server.release(id);
  assert.match(
    (await server.cli(['unhold', id, '--reason', 'x'])).stderr,
    /2 holds.*name the hold/,
  );
  assert.match(
    await server.mustCli(['unhold', id, '--hold', third.id, '--reason', 'closed']),
    /still held[^]*legal .* case "1"\n.*admin .* case 2\n$/,
  );
  assert.equal((await act(id, 'unhold', { reason: 'again', hold: third.id })).status, 409);

  const data = `${tempFolder()}/copy`;
  await server.mustCli(['backup', data]);
  await server.stop();
  assert.match(await rebuild(server.data), /Holds: 2\./);
  for (const folder of [server.data, data]) {
    await server.stop();
    server = await Server.start({ args, data: folder });
    assert.deepEqual(brief(await server.get(id)), ['legal: case "1"', 'admin: case 2']);
  }

  assert.deepEqual(brief((await act(id, 'unhold', { reason: 'mine' })).body), ['legal: case "1"']);
  assert.equal((await act(id, 'unhold', { reason: 'mine' })).status, 409);
  assert.match((await act(id, 'erase', { reason: 'asked' })).body.message, /legal hold.*by legal/);
  assert.match(await server.mustCli(['holds', id]), new RegExp(`${first.id} +legal`));
  const lifted = await act(id, 'unhold', { reason: 'settled', hold: first.id });
  assert.deepEqual(lifted.body, { id, hold: null, holds: [] });
  assert.equal((await act(id, 'erase', { reason: 'asked again' })).status, 200);
  const log = await server.mustCli(['audit']);
  assert.match(log, /admin +Was refused the erasure of \S+ \(too early\): .*not sealed/);
  assert.match(log, /admin +Was refused the erasure of \S+ \(asked\): .*by legal/);
  assert.match(log, /admin +Lifted the hold of legal on \S+: settled/);
});

test('a session takes at most 32 holds', async () => {
  const id = await finished();
  for (let n = 0; n < 32; n++) await act(id, 'hold', { reason: `case ${n}` });
  assert.match((await act(id, 'hold', { reason: 'one more' })).body.message, /32 holds/);
  assert.equal((await act(id, 'hold', { reason: 'case 0' })).body.holds.length, 32);
});

test('a folder that cannot be deleted does not stop retention', async () => {
  const [stuck, due] = [await finished(), await finished()];
  const { data } = server;
  await server.stop();
  // The server refuses to delete a tree this deep. Permissions would not stop it as root.
  fs.mkdirSync(`${data}/sessions/${stuck}/${'deep/'.repeat(20)}`, { recursive: true });
  await mustRun('sqlite3', [`${data}/catalog.sqlite`, "UPDATE sessions SET retain_until = '2020'"]);
  server = await Server.start({ args, data });
  await until(() => !fs.existsSync(`${data}/sessions/${due}`), 'the erasure', 10000);
  await until(() => server.output.includes(`${stuck} is not erased yet`), 'the complaint');
  await server.stop();
  fs.rmSync(`${data}/sessions/${stuck}/deep`, { recursive: true });
  server = await Server.start({ args, data });
  await until(() => !fs.existsSync(`${data}/sessions/${stuck}`), 'the second attempt');
});

// The archive is what Vitrine wrote with catalog 3. `heldTwice` has a timestamp, and was held by
// legal and then by admin. `freed` got no timestamp, and was held twice and then lifted once.
for (const way of ['start', 'rebuild', 'backup'])
  test(`a data folder of catalog 3 keeps its holds and gets its timestamps, by a ${way}`, async (t) => {
    let data = tempFolder();
    const archive = fileURLToPath(new URL('../../inputs/catalog-3.tar.gz', import.meta.url));
    await mustRun('tar', ['-xzf', archive, '--no-same-owner', '-C', data]);
    const oldRoot = `${data}/authority.pem`;
    assert.match(await mustRun(BIN, ['audit', '--verify'], { env: { VITRINE_DATA: data } }), /^OK/);
    if (way === 'rebuild') await rebuild(data);
    if (way === 'backup') await mustRun(BIN, ['backup', '--data', data, (data += '.copy')]);
    const authority = await startAuthority();
    const old = await Server.start({ args, data, config: { timestampUrl: authority.url } });
    t.after(() => old.stop());
    const [freed, held] = await old.api('GET', '/v1/sessions');
    assert.deepEqual([brief(freed), brief(held)], [[], ['legal: case 1', 'admin: case 2']]);
    assert.equal(held.hold.reason, 'case 2');
    await old.mustCli(['unhold', held.id, '--reason', 'closed']);
    assert.equal((await act(held.id, 'erase', { reason: 'asked' }, undefined, old)).status, 409);
    await until(async () => !(await old.get(freed.id)).timestampMissing, 'the timestamp');
    await old.mustCli(['verify', await old.bundle(freed.id), '--tsa-ca', authority.root]);
    await old.mustCli(['verify', await old.bundle(held.id), '--tsa-ca', oldRoot]);
    assert.doesNotMatch(await old.mustCli(['audit', '--verify']), /WARNING/);
  });
