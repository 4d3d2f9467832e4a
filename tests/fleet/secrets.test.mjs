import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { BIN, mustRun, run, tempFile, tempFolder, until } from '../support/server.mjs';
import { newFleet } from './nodes.mjs';
import { CREDENTIALS } from './store.mjs';

const fleet = newFleet();
const made = `${tempFolder()}/made`;
let a, b;
after(() => fleet.stop());

/** The folder as Kubernetes mounts it, with files that went through an editor on Windows. */
function mount() {
  const folder = tempFolder();
  fs.mkdirSync(`${folder}/..data`);
  for (const name of fs.readdirSync(made)) {
    const text = `\ufeff${fs.readFileSync(`${made}/${name}`, 'utf8').replaceAll('\n', '\r\n')}`;
    fs.writeFileSync(`${folder}/..data/${name}`, text, { mode: 0o444 });
    fs.symlinkSync(`..data/${name}`, `${folder}/${name}`);
  }
  return folder;
}

const start = (name, { secrets = mount(), ...options } = {}) =>
  fleet.start(name, { config: { fleet: { secrets } }, ...options });

async function sealOne(node) {
  const { id } = await node.create();
  await node.release(id);
  await node.sealed(id);
  return node.bundle(id);
}

test('`fleet secrets` makes what nodes start from, and overwrites nothing', async () => {
  assert.match((await run(BIN, ['fleet', 'secrets', made, '--rotate'])).stderr, /cannot open/);
  await mustRun(BIN, ['fleet', 'secrets', made]);
  assert.deepEqual(fs.readdirSync(made), ['admin.key', 'fleet.crt', 'server.key', 'signing.pub']);
  assert.equal(fs.statSync(`${made}/admin.key`).mode & 0o77, 0);
  const key = fs.readFileSync(`${made}/admin.key`, 'utf8').trim();
  assert.match((await run(BIN, ['fleet', 'secrets', made])).stderr, /has server\.key already/);
  [a, b] = await Promise.all([start('a'), start('b')]);
  assert.deepEqual([a.key, b.key], [key, key]);
  assert.match(await b.mustCli(['key', 'list']), /admin/);
  assert.ok(!fs.existsSync(`${a.data}/server.key`));

  const secrets = tempFolder();
  fs.copyFileSync(`${made}/server.key`, `${secrets}/server.key`);
  await assert.rejects(start('c', { secrets }), /fleet\.secrets: .*admin\.key/);
  fs.writeFileSync(`${secrets}/admin.key`, 'short\n');
  await assert.rejects(start('c', { secrets }), /admin\.key must be one line of 32/);
});

test('after a rotation, restarted, running and new nodes trust both signing keys', async () => {
  assert.match((await a.cli(['signing', 'rotate'])).stderr, /vitrine fleet secrets DIR --rotate/);
  const early = await sealOne(a);
  await mustRun(BIN, ['fleet', 'secrets', made, '--rotate']);
  fs.writeFileSync(`${made}/admin.key`, `vk_${'1234'.repeat(12)}\n`);
  await a.stop();
  a = await start('a', { data: a.data });
  assert.equal((await a.request('GET', '/v1/keys', { key: b.key })).status, 401);
  const [late, c] = await Promise.all([sealOne(a), start('c')]);
  const signingKeys = (node) => node.api('GET', '/v1/signing-keys');
  await until(async () => (await signingKeys(b)).length === 2, 'the new public key');
  const [ofA, ofB, ofC] = await Promise.all([a, b, c].map(signingKeys));
  assert.deepEqual(ofC, ofA);
  assert.deepEqual(ofB.map(({ id }) => id).reverse(), [ofA[0].id, ofA[1].id]);
  for (const node of [a, b, c])
    for (const bundle of [early, late]) assert.match(await node.mustCli(['verify', bundle]), /^OK/);
  const { problems, headLost } = await a.api('GET', '/v1/audit/verify');
  assert.deepEqual([problems, headLost], [[], undefined]);
  assert.match(await a.mustCli(['audit']), new RegExp(`Changed to the signing key ${ofA[0].id}`));
});

test("commands for one server's folder say what to do with a node's", async () => {
  await b.stop();
  const before = fs.readdirSync(b.data);
  for (const [args, why] of [
    [['backup', `${tempFolder()}/copy`], /back up the bucket/],
    [['catalog', 'rebuild'], /a node gets its catalog from the bucket/],
    [['serve', '--listen', '127.0.0.1:0'], /that of a node in a fleet/],
  ]) {
    const { status, stderr } = await b.cli(args);
    assert.equal(status, 1);
    assert.match(stderr, why);
  }
  assert.deepEqual(fs.readdirSync(b.data), before);
});

test('the doctor checks the secrets and the bucket, or says that it has not', async () => {
  const settings = { bucket: `s3://${fleet.place}`, endpoint: a.line.url, secrets: tempFolder() };
  const config = tempFile('config.json', JSON.stringify({ node: 'a', fleet: settings }));
  const [bare, told] = await Promise.all([
    a.cli(['doctor']),
    a.cli(['doctor', '--config', config], { env: CREDENTIALS }),
  ]);
  assert.match(bare.stdout, /warning +fleet .* not checked/);
  assert.match(told.stdout, /ok +bucket .* honours conditional writes/);
  assert.match(told.stdout, /failed +secrets .*server\.key/);
});
