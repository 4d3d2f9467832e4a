import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, before, test } from 'node:test';
import { BareClient } from '../support/clients.mjs';
import { findWorker, makeExtension } from '../support/extensions.mjs';
import { until } from '../support/server.mjs';
import { newFleet } from './nodes.mjs';
import { editDocument } from './documents.mjs';

const fleet = newFleet();
let a, b;

before(async () => {
  [a, b] = await Promise.all([fleet.start('a'), fleet.start('b')]);
});
after(() => fleet.stop());

const createKey = async (node, name, role, identities) =>
  (await node.api('POST', '/v1/keys', { name, role, identities })).key;
const statusOf = async (node, ...args) => (await node.request(...args)).status;
const untilReady = (node, status = 200) =>
  until(async () => {
    const answer = await node.request('GET', '/readyz');
    return answer.status === status && answer.body;
  }, `/readyz to give ${status}`);

test('what is made through one node works through the other at once, until it is revoked', async () => {
  const password = 'correct horse battery staple';
  await a.identity('shop.eu', {
    secrets: { password: { origins: ['https://shop.test'], fill: true } },
  });
  await b.api('PUT', '/v1/identities/shop.eu/secrets/password', { value: password });
  const key = await createKey(a, 'buyer', 'agent', ['shop.eu']);
  const { id } = await b.create({}, key);
  assert.equal((await b.get(id)).identity, 'shop.eu');
  assert.deepEqual(await a.api('GET', '/v1/identities/shop.eu/secrets'), [
    { name: 'password', used: true },
  ]);
  const stored = (await fleet.s3('GET', 'settings.json')).body.toString();
  assert.match(stored, /buyer/);
  const { secret, signing } = JSON.parse(fs.readFileSync(`${fleet.secrets}/server.key`));
  for (const text of [password, key, a.key, secret, signing]) assert.ok(!stored.includes(text));

  await a.api('DELETE', '/v1/keys/buyer');
  assert.equal(await statusOf(a, 'GET', '/v1/sessions', { key }), 401);
  assert.equal((await b.sealed(id)).endReason, 'keyRevoked');
  assert.equal(await statusOf(b, 'GET', '/v1/sessions', { key }), 401);
  const body = { name: 'buyer', role: 'agent' };
  assert.equal(await statusOf(b, 'POST', '/v1/keys', { body }), 409);
  const keys = await b.api('GET', '/v1/keys');
  assert.deepEqual(
    keys.map(({ name, revokedAt }) => [name, revokedAt !== null]),
    [
      ['admin', false],
      ['buyer', true],
    ],
  );
  assert.deepEqual(await a.api('GET', '/v1/projects'), await b.api('GET', '/v1/projects'));
  assert.equal(await statusOf(b, 'DELETE', '/v1/keys/nobody'), 404);
  assert.match((await b.request('DELETE', '/v1/keys/admin')).body.message, /fleet\.secrets/);
});

test('changes that race through both nodes are all kept, and a name goes to one key', async () => {
  const nodes = [a, b, a, b];
  await Promise.all(nodes.map((node, i) => node.identity(`race${i}`)));
  const names = (await a.api('GET', '/v1/identities')).map(({ name }) => name);
  assert.equal(names.filter((name) => name.startsWith('race')).length, nodes.length);
  const body = { name: 'wanted', role: 'auditor' };
  const statuses = await Promise.all(
    nodes.map((node) => statusOf(node, 'POST', '/v1/keys', { body })),
  );
  assert.deepEqual(statuses.sort(), [201, 409, 409, 409]);
});

test('a sign-in is valid on every node, for its origin, until it is signed out of or revoked', async () => {
  const origin = 'https://console.test';
  const key = await createKey(a, 'on-call', 'operator');
  const proofs = new Map();
  const proven = (cookie) => ({ cookie, 'x-vitrine-proof': proofs.get(cookie) });
  async function signIn(node, more) {
    const { headers, body } = await node.request('POST', '/v1/sign-in', {
      key,
      headers: { origin, ...more },
    });
    const [cookie] = headers.get('set-cookie').split(';');
    proofs.set(cookie, body.proofs.header);
    return cookie;
  }
  const ask = (node, cookie, method = 'GET', from = origin) =>
    statusOf(node, method, '/v1/sign-in', {
      key: null,
      headers: { ...proven(cookie), origin: from },
    });
  const ends = (node, cookie) =>
    until(async () => (await ask(node, cookie)) !== 200, 'the sign-in to end');

  const [cookie, other] = [await signIn(a), await signIn(b)];
  assert.ok(!cookie.includes(key));
  assert.equal(await ask(b, cookie), 200);
  assert.equal(await ask(b, cookie, 'GET', 'https://page.test'), 403);
  for (const more of [{}, { 'x-vitrine-proof': proofs.get(other) }]) {
    const headers = { cookie, origin, ...more };
    assert.equal(await statusOf(b, 'GET', '/v1/sign-in', { key: null, headers }), 403);
  }
  for (const changed of [
    cookie.replace('on-call', 'admin'),
    cookie.replace(/:1(\d{12}):/, ':2$1:'),
    cookie.slice(0, -1),
    cookie.slice(0, 30),
  ]) {
    assert.notEqual(changed, cookie);
    proofs.set(changed, proofs.get(cookie));
    assert.equal(await ask(b, changed), 403);
  }

  assert.equal(await ask(b, cookie, 'DELETE'), 200);
  assert.equal(await ask(b, cookie), 401);
  await ends(a, cookie);
  assert.equal(await ask(a, other), 200);
  const last = await signIn(a, proven(other));
  await ends(b, other);
  assert.equal(await ask(b, last), 200);

  const many = [];
  for (let i = 0; i < 101; i++) many.push(await signIn(a));
  const newest = await signIn(a);
  for (const each of many) assert.equal(await ask(a, each, 'DELETE'), 200);
  for (const each of [cookie, last, ...many]) assert.equal(await ask(a, each), 401);
  const { content } = JSON.parse((await fleet.s3('GET', 'settings.json')).body);
  assert.ok(Object.keys(content.signOuts['on-call'].ids).length <= 100);
  assert.equal(await ask(b, newest), 200);
  await a.api('DELETE', '/v1/keys/on-call');
  await ends(b, newest);
});

test('an extension that is installed through one node runs on the other', async () => {
  await a.identity('helped', { browser: { engine: 'full' } });
  await a.mustCli(['extension', 'install', 'helped', makeExtension('helper'), '--drive']);
  const [{ sha256 }] = await b.api('GET', '/v1/identities/helped/extensions');
  const session = await b.create({ identity: 'helped' });
  const client = await BareClient.connect(session.connectUrl);
  const { extensions } = await client.send('Extensions.getExtensions');
  await findWorker(client, extensions[0].id);
  await b.release(session.id);
  assert.deepEqual(fs.readdirSync(`${b.data}/extensions`), [sha256]);
  await b.api('DELETE', '/v1/identities/helped/extensions/helper');
  await until(() => !fs.readdirSync(`${a.data}/extensions`).length, 'the package to go');
});

test('a package that was changed in the bucket keeps only its identity from starting', async () => {
  b.line.cut();
  await a.mustCli(['extension', 'install', 'helped', makeExtension('other')]);
  const [{ sha256 }] = await a.api('GET', '/v1/identities/helped/extensions');
  const key = `extensions/${sha256}`;
  const { body } = await fleet.s3('GET', key);
  await fleet.s3('PUT', key, { body: Buffer.from(body).reverse() });
  b.line.mend();
  await until(() => b.output.includes('cannot fetch an extension'), 'the failure');
  await untilReady(b);
  const refusal = await b.request('POST', '/v1/sessions', { body: { identity: 'helped' } });
  assert.equal(refusal.status, 503);
  assert.match(refusal.body.message, /does not have the extension other/);
  assert.deepEqual(fs.readdirSync(`${b.data}/extensions`), []);
  await fleet.s3('PUT', key, { body });
  await until(() => fs.existsSync(`${b.data}/${key}`), 'the package');
});

test('a node that is cut off stops admitting, and then catches up on a deletion that it missed', async () => {
  await a.identity('phoenix');
  const { id } = await b.create({ identity: 'phoenix' });
  const key = await createKey(b, 'former', 'admin');
  b.line.cut();
  await a.api('DELETE', '/v1/keys/former');
  await a.api('DELETE', '/v1/identities/phoenix');
  await a.identity('phoenix');
  const body = { name: 'never', role: 'agent' };
  const refusal = await b.request('POST', '/v1/keys', { body });
  assert.equal(refusal.status, 503);
  assert.match(refusal.body.message, /bucket did not confirm the change/);
  assert.match((await untilReady(b, 503)).message, /could not check keys and policies/);
  assert.equal((await b.get(id)).status, 'RUNNING');
  b.line.mend();
  assert.ok([401, 403].includes(await statusOf(b, 'POST', '/v1/keys', { body, key })));
  assert.equal((await b.sealed(id)).endReason, 'identityDeleted');
  await untilReady(b);
});

test('a node applies what was revoked while it was down to the sessions that it recovers', async () => {
  const key = await createKey(a, 'sleeper', 'agent', ['phoenix']);
  const [doomed, spared] = [await b.create({}, key), await b.create({ identity: 'phoenix' })];
  await b.stop('SIGUSR2');
  await a.api('DELETE', '/v1/keys/sleeper');
  b = await fleet.start('b', { data: b.data, port: b.port });
  assert.equal((await b.sealed(doomed.id)).endReason, 'keyRevoked');
  assert.equal((await b.get(spared.id)).status, 'RUNNING');
});

test('a policy from a newer Vitrine stops admission, and an old or missing document is not taken', async () => {
  const old = (await fleet.s3('GET', 'settings.json')).body;
  const key = await createKey(a, 'late', 'admin');
  await editDocument(fleet, 'settings.json', (content) => {
    content.identities.phoenix.policy.futureRule = true;
  });
  assert.match((await untilReady(b, 503)).message, /cannot enforce the policy .* phoenix/);
  await a.identity('phoenix');
  await untilReady(b);

  const latest = (await fleet.s3('GET', 'settings.json')).body;
  await fleet.s3('PUT', 'settings.json', { body: old });
  await until(() => b.output.includes('gone back to an earlier revision'), 'the complaint');
  assert.equal(await statusOf(b, 'GET', '/v1/keys', { key }), 200);
  await fleet.s3('DELETE', 'settings.json');
  const refusal = await b.request('PUT', '/v1/identities/anew', { body: {} });
  assert.equal(refusal.status, 503);
  assert.match(refusal.body.message, /settings\.json.* is gone/);
  await fleet.s3('PUT', 'settings.json', { body: latest });
  await b.identity('anew');
});
