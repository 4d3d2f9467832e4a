// Backup and restore, and a catalog that is lost, damaged or old.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { storeLogin, storedLogin } from '../../support/logins.mjs';
import { BIN, Server, mustRun, run, tempFolder, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite();
const args = ['--pool', '0'];
let server = await Server.start({ args });
after(() => server.stop());
const { data } = server;
const catalog = `${data}/catalog.sqlite`;
const sql = (text) => mustRun('sqlite3', [catalog, text]);
const act = (on, id, verb) =>
  on.request('POST', `/v1/sessions/${id}/${verb}`, { body: { reason: `to ${verb}` } });
const list = (on, query = '') => on.api('GET', `/v1/sessions${query}`);
const ids = (sessions) => sessions.map(({ id }) => id);

async function briefSession() {
  const { id } = await server.create({ identity: 'kept' });
  await server.release(id);
  return server.sealed(id);
}

await server.identity('default', { egress: { allow: ['only.test'] } });
await server.identity('gone');
await server.api('DELETE', '/v1/identities/gone');
await server.identity('kept', { profile: { persist: true }, recording: { retentionDays: 9 } });
await server.api('PUT', '/v1/identities/kept/secrets/pin', { value: '12345678' });
const bot = await server.api('POST', '/v1/keys', { name: 'bot', role: 'auditor' });
const held = await storeLogin(server, site, 'kept', 'one', { userMetadata: { job: 'x' } });
const [freed, erased, late] = [await briefSession(), await briefSession(), await briefSession()];
for (const [{ id }, verb] of [
  [held, 'hold'],
  [freed, 'hold'],
  [freed, 'unhold'],
  [erased, 'erase'],
])
  assert.equal((await act(server, id, verb)).status, 200);
await server.api('POST', '/v1/signing-keys');

test('a backup of a busy server restores elsewhere, with its logins, keys, holds and evidence', async (t) => {
  const running = await server.create();
  const copy = `${tempFolder()}/copy`;
  const [said] = await Promise.all([
    server.mustCli(['backup', copy]),
    act(server, late.id, 'erase'),
  ]);
  assert.match(said, /^OK/);
  assert.match((await server.cli(['backup', copy])).stderr, /exists; name a new folder/);
  await server.release(running.id);

  const restored = await Server.start({ args, data: copy });
  t.after(() => restored.stop());
  const sessions = await restored.api('GET', '/v1/sessions', undefined, bot.key);
  assert.deepEqual(ids(sessions), ids([late, erased, freed, held]));
  assert.deepEqual(await storedLogin(restored, site, 'kept'), ['sid=one', 'one']);
  assert.equal((await restored.api('GET', '/v1/identities/kept/secrets'))[0].name, 'pin');
  assert.equal((await act(restored, held.id, 'erase')).status, 409);
  await restored.assertVerifies(held.id);
  assert.match(await restored.mustCli(['audit', '--verify']), /^OK/);
});

test('a backup includes what changed between its copies of the catalog and of the files', async () => {
  await server.stop();
  const source = `${tempFolder()}/source`;
  fs.cpSync(data, source, { recursive: true });
  await mustRun('sqlite3', [
    `${source}/catalog.sqlite`,
    `DELETE FROM sessions WHERE id = '${freed.id}';
     UPDATE sessions SET sealed = 0, hold_json = NULL WHERE id = '${held.id}'`,
  ]);
  fs.renameSync(`${source}/sessions/${held.id}`, `${source}/live/${held.id}`);
  fs.cpSync(`${source}/profiles/kept/default/1`, `${source}/profiles/kept/default/draft`, {
    recursive: true,
  });
  await mustRun(BIN, ['backup', `${source}.1`, '--data', source]);
  const rows = await mustRun('sqlite3', [
    `${source}.1/catalog.sqlite`,
    `SELECT sealed, hold_json ->> '$[0].reason' FROM sessions WHERE id IN ('${held.id}', '${freed.id}') ORDER BY 2`,
  ]);
  assert.equal(rows, '1|\n1|to hold\n');
  assert.ok(!fs.existsSync(`${source}.1/profiles/kept/default/draft`));

  fs.appendFileSync(`${source}/sessions/${freed.id}/data/policy.json`, ' ');
  const damaged = await run(BIN, ['backup', `${source}.2`, '--data', source]);
  assert.deepEqual([damaged.status, /policy\.json/.test(damaged.all)], [1, true]);
});

test('a catalog of schema version 1 opens whole', async () => {
  const content = () =>
    sql(
      'SELECT * FROM keys; SELECT name, policy_json, secrets_json, applied_json FROM identities; SELECT number, id, identity, key_name, status, created_at, sealed, record_json, policy_json, retain_until, hold_json, erasure_json, erased FROM sessions; SELECT * FROM facts',
    );
  await sql(
    'DROP INDEX sessions_reviewed; DROP INDEX sessions_of_identity; DROP INDEX sessions_erased; ALTER TABLE sessions DROP COLUMN review_json; ALTER TABLE identities DROP COLUMN pause_json; DROP INDEX sessions_unstamped; ALTER TABLE sessions DROP COLUMN stamp_json; DROP TABLE deliveries; DROP TABLE archive; DROP TABLE progress; PRAGMA user_version = 1',
  );
  const before = await content();
  server = await Server.start({ args, data });
  assert.deepEqual(ids(await server.api('GET', '/v1/sessions?host=a.test', undefined, bot.key)), [
    held.id,
  ]);
  assert.equal(await content(), before);
  assert.equal(await sql('PRAGMA user_version; SELECT count(*) FROM deliveries'), '5\n0\n');
});

test('a lost or damaged catalog stops the server, and is rebuilt from files and the audit log', async () => {
  const rebuild = () => run(BIN, ['catalog', 'rebuild', '--data', data]);
  assert.match((await rebuild()).stderr, /another server is using it/);
  const [sessions, policies] = [await list(server), await server.api('GET', '/v1/identities')];
  const running = await server.create({ identity: 'kept' });
  await act(server, running.id, 'hold');
  const size = () => `"size":${fs.statSync(`${data}/audit.jsonl`).size},`;
  await until(() => fs.readFileSync(`${data}/audit.head`).includes(size()), 'the head');
  await server.stop('SIGKILL');
  for (const ending of ['', '-wal', '-shm']) fs.rmSync(catalog + ending, { force: true });
  for (const content of [null, '', 'not a database '.repeat(999)]) {
    if (content !== null) fs.writeFileSync(catalog, content);
    const refused = await run(BIN, ['serve', '--listen', '127.0.0.1:0', '--data', data]);
    assert.deepEqual([refused.status, /vitrine catalog rebuild/.test(refused.stderr)], [1, true]);
  }

  const audit = fs.readFileSync(`${data}/audit.jsonl`, 'utf8');
  for (const [text, cause] of [
    [audit.replace(/.*"type":"hold".*\n/, ''), /must be whole/],
    [audit.replace(/to hold(?=.*\n$)/, 'to fold'), /not signed/],
    [audit.slice(0, audit.indexOf('\n') + 1), /has no seal/],
    [audit.replace(/.*\n$/, ''), /cut short/],
  ]) {
    fs.writeFileSync(`${data}/audit.jsonl`, text);
    assert.match((await rebuild()).stderr, cause);
  }
  fs.writeFileSync(`${data}/audit.jsonl`, audit);
  assert.match((await rebuild()).all, /key bot is revoked[^]*secret pin of kept is lost/);

  const adminKey = server.key;
  server = await Server.start({ args, data });
  assert.equal(server.key, adminKey);
  assert.equal((await server.sealed(running.id)).endReason, 'serverStopped');
  assert.deepEqual(await server.api('GET', '/v1/identities'), policies);
  const rebuilt = await list(server);
  assert.deepEqual(ids(rebuilt).sort(), [running.id, ...ids(sessions)].sort());
  for (const before of sessions) {
    const now = rebuilt.find(({ id }) => id === before.id);
    assert.equal(now.erased?.reason, before.erased?.reason);
    assert.equal(now.hold?.reason, before.hold?.reason);
    if (!before.erased)
      assert.deepEqual(
        { ...now, hold: null, holds: now.holds.length },
        { ...before, hold: null, holds: before.holds.length },
      );
  }
  assert.equal(
    await sql(`SELECT retain_until FROM sessions WHERE id = '${freed.id}'`),
    `${freed.retainUntil}\n`,
  );
  assert.deepEqual(ids(await list(server, '?host=a.test&userMetadata.job=x')), [held.id]);
  for (const { id } of [held, running]) assert.equal((await act(server, id, 'erase')).status, 409);
  assert.equal((await act(server, freed.id, 'erase')).status, 200);
  assert.equal((await server.request('GET', '/v1/sessions', { key: bot.key })).status, 401);
  const again = await server.request('POST', '/v1/keys', { body: { name: 'bot', role: 'admin' } });
  assert.equal(again.status, 409);
  assert.deepEqual(await storedLogin(server, site, 'kept'), ['sid=one', 'one']);
  assert.match(await server.mustCli(['audit']), /Rebuilt the catalog/);
  assert.match(await server.mustCli(['audit', '--verify']), /^OK/);
});
