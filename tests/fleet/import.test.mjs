// `vitrine fleet import`: a single server's data folder moves into a fleet.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { checkEverything } from '../released/checks.mjs';
import { unpack } from '../released/inputs.mjs';
import { startShop } from '../released/site.mjs';
import { startAuthority } from '../support/authority.mjs';
import { BIN, mustRun, run, Server, until } from '../support/server.mjs';
import { newFleet } from './nodes.mjs';
import { refusal, startRelay } from './relay.mjs';
import { act, known as learnt, list, listed, recordOf } from './sessions.mjs';
import { BUCKETS, CREDENTIALS, versionsIn } from './store.mjs';

const shop = await startShop();

function importInto(fleet, args, endpoint = `http://127.0.0.1:${process.env.STORE_PORT}`) {
  const env = { VITRINE_BUCKET: `s3://${fleet.place}`, VITRINE_SECRETS: fleet.secrets };
  return run(BIN, ['fleet', 'import', ...args], {
    env: { ...CREDENTIALS, ...env, AWS_ENDPOINT_URL: endpoint },
  });
}

async function mustImport(fleet, args) {
  const result = await importInto(fleet, [...args, '--json']);
  assert.equal(result.status, 0, result.all);
  return JSON.parse(result.stdout);
}

async function assertRefused(fleet, args, message) {
  const lasting = async () =>
    (await versionsIn(fleet.place)).filter((key) => /^(settings|records|sessions|prof)/.test(key));
  const before = await lasting();
  const { status, stderr } = await importInto(fleet, args);
  assert.match(stderr, message);
  assert.notEqual(status, 0);
  assert.deepEqual(await lasting(), before);
}

const stateOf = (cwd) =>
  mustRun('find', ['.', '-printf', '%p %m %T@\\n', '-type', 'f', '-exec', 'sha256sum', '{}', '+'], {
    cwd,
  });

test("the released build's data folder founds a fleet, though each step is interrupted", async (t) => {
  const { folder, known } = await unpack('data-folder');
  const data = `${folder}/data`;
  const before = await stateOf(data);
  const fleet = newFleet();
  t.after(() => fleet.stop());
  const relay = await startRelay(t);
  const steps = ['settings.json', 'default/head', '_contexts', 'video', 'changes/', 'end.json'];
  for (const step of steps) {
    relay.fault = ({ method, url }) =>
      method === 'PUT' && url.includes(step) ? refusal(403, 'AccessDenied') : undefined;
    assert.match((await importInto(fleet, [data], relay.url)).stderr, /run it again/, step);
  }
  const a = await fleet.start('a');
  assert.equal((await a.request('GET', '/v1/sessions', { key: known.keys.agent })).status, 401);
  const { adminKey, warnings, kept } = await mustImport(fleet, [data]);
  assert.deepEqual([warnings, kept], [[`The fleet's identity "default" is now the server's.`], 4]);
  assert.equal(await stateOf(data), before);
  const vaults = (await versionsIn(fleet.place)).filter((key) => key.includes('/default/import-'));
  assert.equal(vaults.length, 5, 'three jars and two sites, and nothing of an earlier attempt');

  const b = await fleet.start('b');
  const oldAdmin = fs.readFileSync(`${data}/admin.key`, 'utf8').trim();
  const isOwn = ({ name }) => name !== 'admin' && name !== adminKey;
  for (const node of [a, b]) {
    await until(async () => (await list(node)).length === 4, 'the records');
    const keys = await node.api('GET', '/v1/keys', undefined, oldAdmin);
    assert.deepEqual(keys.filter(isOwn), known.answers['/v1/keys'].filter(isOwn));
    assert.equal(
      String(await node.bytes('/v1/audit?node=local')),
      fs.readFileSync(`${data}/audit.jsonl`, 'utf8'),
    );
    assert.match(
      await node.mustCli(['audit', '--verify', '--node', 'local']),
      /^OK.* 0 sessions were/,
    );
    await node.assertVerifies(known.ids.files);
  }
  for (const route of ['/v1/keys', '/v1/signing-keys']) delete known.answers[route];
  const builtIn = known.answers['/v1/identities'].find(({ name }) => name === 'default');
  for (const time of ['createdAt', 'updatedAt']) delete builtIn[time];
  await checkEverything(t, { server: b, shop, known });

  await t.test('another import undoes nothing that the fleet has done since', async () => {
    await b.api('DELETE', `/v1/keys/${adminKey}`);
    assert.ok((await mustImport(fleet, [data])).importedAt);
    assert.equal((await b.request('GET', '/v1/keys', { key: oldAdmin })).status, 401);
    assert.equal((await b.request('GET', `/v1/contexts/${known.context}`)).status, 404);
    assert.equal((await recordOf(fleet, known.ids.held)).purged, true);
  });

  await t.test('the check of the imported log notices that its end has gone', async () => {
    const end = (await versionsIn(fleet.place)).find((key) => key.endsWith('/end.json'));
    await fleet.s3('DELETE', end);
    assert.match((await b.cli(['audit', '--verify', '--node', 'local'])).stdout, /cut short/);
  });
});

test('a server joins a fleet in use, once it is stopped and its names are its own', async (t) => {
  const authority = await startAuthority();
  const config = { timestampUrl: authority.url };
  const fleet = newFleet({ bucket: BUCKETS.locked });
  t.after(() => fleet.stop());
  const node = await fleet.start('a');
  let server = await Server.start({ args: ['--pool', '0'], config });
  t.after(() => server.stop());
  const { data } = server;
  const keys = [];
  for (const each of [node, server]) {
    await each.identity('shop', { profile: { persist: true } });
    keys.push(
      (await each.api('POST', '/v1/keys', { name: 'bot', role: 'agent', identities: ['shop'] }))
        .key,
    );
  }
  const cookie = { name: 'sid', value: 'kept', domain: 'shop.test', path: '/' };
  await server.mustCli(['cookies', 'import', 'shop', '-'], { input: JSON.stringify([cookie]) });
  authority.down = true;
  const { id } = await server.create({ identity: 'shop' }, keys[1]);
  await assertRefused(fleet, [data], /a server or another import is using it/);
  await server.stop('SIGKILL');
  await assertRefused(fleet, [data], new RegExp(`${id} is not sealed`));

  server = await Server.start({ args: ['--pool', '0'], config, data });
  await server.release(id);
  await act(server, id, 'hold');
  await server.mustCli(['session', 'review', id, 'incident']);
  assert.equal((await server.get(id)).timestampMissing, true);
  await server.stop();
  authority.down = false;
  server = await Server.start({ args: ['--pool', '0'], config, data });
  await until(async () => !(await server.get(id)).timestampMissing, 'the timestamp', 90000);
  const record = await server.get(id);
  await server.stop();

  await assertRefused(fleet, [node.data], /that of a node/);
  await assertRefused(fleet, [`${data}/sessions`], /cannot read its server.key/);
  await assertRefused(fleet, [data], /nothing was changed.*identity "shop", the key "bot"/);
  await assertRefused(fleet, [data, '--rename-key', 'none=x'], /has no key "none"/);
  await assertRefused(fleet, [data, '--rename-key', 'bot'], /OLD=NEW/);
  await mustImport(fleet, [data, '--rename-identity', 'shop=shop2', '--rename-key', 'bot=bot2']);

  await learnt(node, id);
  assert.deepEqual(await node.get(id), {
    ...record,
    node: 'local',
    identity: 'shop2',
    projectId: 'shop2',
    key: 'bot2',
  });
  const seenBy = async (key) => (await node.api('GET', '/v1/sessions', undefined, key)).length;
  assert.deepEqual([await seenBy(keys[0]), await seenBy(keys[1])], [0, 1]);
  assert.match(String(await node.bytes('/v1/identities/shop2/cookies?format=playwright')), /kept/);
  await node.mustCli(['verify', await node.bundle(id), '--tsa-ca', authority.root]);
  assert.ok((await node.api('GET', `/v1/sessions/${id}/verify`)).sessions[0].timestamp.late);
  const [{ key, version }] = (await recordOf(fleet, id)).files;
  assert.match(`${(await fleet.s3('GET', `${key}?legal-hold=&versionId=${version}`)).body}`, />ON/);
  assert.equal((await act(node, id, 'erase')).status, 409);
  await act(node, id, 'unhold');
  assert.equal((await act(node, id, 'erase')).status, 200);
  assert.ok((await listed(node, id)).erased);

  await node.identity('later');
  const lines = String(await node.bytes('/v1/audit')).split('\n');
  const entries = lines.filter((line) => line.includes('"fleet.import"')).map(JSON.parse);
  assert.deepEqual(
    entries.map(({ identities, keys: names }) => [identities, names.includes('bot2')]),
    [[['shop2'], true]],
  );
  assert.match(await node.mustCli(['audit']), /Took on the identities and keys of the imported/);
});

test('damaged evidence is copied and named, and a lost folder is left out', async () => {
  const { folder, known } = await unpack('data-folder');
  const sessions = `${folder}/data/sessions`;
  fs.appendFileSync(`${sessions}/${known.ids.files}/data/policy.json`, ' ');
  fs.rmSync(`${sessions}/${known.ids.context}`, { recursive: true });
  fs.chmodSync(`${folder}/data/profiles/billing/spare/1/jar`, 0o600);
  fs.truncateSync(`${folder}/data/profiles/billing/spare/1/jar`);
  const fleet = newFleet();
  const { status, all } = await importInto(fleet, [`${folder}/data`]);
  assert.equal(status, 1);
  for (const line of [
    /FAILED.*policy\.json/,
    /1 of the sessions have lost/,
    /Left out.*billing\/spare/,
  ])
    assert.match(all, line);
  assert.ok((await recordOf(fleet, known.ids.files)).files);
});
