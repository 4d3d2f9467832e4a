// Writes tests/inputs/released/ with the build that VITRINE_BIN names: `make released-inputs`.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { newFleet } from '../fleet/nodes.mjs';
import { uploaded } from '../fleet/sessions.mjs';
import { versionsIn } from '../fleet/store.mjs';
import { makeExtension } from '../support/extensions.mjs';
import { isAlive, sessionProcesses } from '../support/processes.mjs';
import { BIN, Server, mustRun, tempFolder, until } from '../support/server.mjs';
import { coloursOf, showsColour } from '../support/video.mjs';
import { INPUTS } from './inputs.mjs';
import { FILES, ORIGIN, PORT, PROXY_LOGIN, SECRETS, siteData, startShop } from './site.mjs';

await startShop();

async function storeIdentities(server) {
  const origins = [ORIGIN];
  await server.identity('default', { egress: { allow: ['only.test'] } });
  await server.identity('deleted');
  await server.api('DELETE', '/v1/identities/deleted');
  await server.identity('billing', {
    profile: { persist: true },
    browser: { viewport: { width: 320, height: 240 } },
    recording: { retentionDays: 36500 },
    requests: [{ url: 'shop.test/admin', action: 'block' }],
    secrets: {
      password: { origins, fields: ['password'] },
      token: { origins, headers: ['Authorization'] },
      pin: { origins, fill: true },
    },
  });
  for (const [name, value] of Object.entries(SECRETS))
    await server.api('PUT', `/v1/identities/billing/secrets/${name}`, { value });
  const cookie = { name: 'imported', value: 'yes', domain: 'shop.test' };
  await server.api('POST', '/v1/identities/billing/cookies', [cookie]);

  await server.identity('proxied', {
    egress: { proxies: [{ server: `http://${PROXY_LOGIN}@127.0.0.1:${PORT}` }] },
  });

  await server.identity('tooled', { browser: { engine: 'full' } });
  const manifest = { content_scripts: [{ matches: ['<all_urls>'], js: ['mark.js'] }] };
  const extension = makeExtension('marker', manifest, { 'mark.js': 'document.title = "marked"' });
  await server.mustCli(['extension', 'install', 'tooled', extension]);
}

async function createKeys(server) {
  const keys = {};
  for (const [name, role, identities] of [
    ['agent', 'agent', ['billing']],
    ['operator', 'operator'],
    ['auditor', 'auditor'],
    ['admin', 'admin'],
    ['revoked', 'admin'],
  ]) {
    const body = { name: `test-${name}`, role, identities };
    keys[name] = (await server.api('POST', '/v1/keys', body)).key;
  }
  await server.api('DELETE', '/v1/keys/test-revoked');
  return keys;
}

/** An agent's session that logs in as `name`, shows `colour`, and does `more`. Returns its id. */
async function runSession(server, key, { name, colour, context = 'default', more }) {
  const browserSettings = { context: { id: context, persist: true } };
  const { id, connectUrl } = await server.create(
    { userMetadata: { job: name, tenant: { id: 7 } }, browserSettings },
    key,
  );
  const page = (await chromium.connectOverCDP(connectUrl)).contexts()[0].pages()[0];
  await page.goto(`${ORIGIN}/login?as=${name}`);
  await page.goto(`${ORIGIN}/?colour=${colour}`);
  await siteData(page, name);
  await showsColour(server, id, colour);
  await more?.(page, id);
  await server.release(id);
  return id;
}

async function exchangeFiles(server, page, id) {
  const route = `/v1/sessions/${id}`;
  await page.click('a');
  await until(async () => (await server.api('GET', `${route}/files`))[0]?.sha256, 'the download');
  const body = new FormData();
  body.set('file', new Blob([FILES['order.txt']]), 'order.txt');
  await server.api('POST', `${route}/uploads`, body);
  assert.equal(await page.evaluate('fetch("/admin").then(({ ok }) => ok, () => false)'), false);
}

/**
 * Stores one of everything, and returns what the server then answers, for the checks to compare.
 * `rotate` changes the signing key and returns the server to go on with. `settle` waits until a
 * session is stored for good.
 */
async function storeEverything(server, { rotate, settle }) {
  await storeIdentities(server);
  const keys = await createKeys(server);
  const context = (await server.api('POST', '/v1/contexts', { name: 'Shop' }, keys.agent)).id;
  const ids = {};
  const record = async (name, colour, options) => {
    ids[name] = await runSession(server, keys.agent, { name, colour, ...options });
    await settle(ids[name]);
  };
  await record('files', 'red', { more: (page, id) => exchangeFiles(server, page, id) });
  await record('erased', 'yellow', { context: 'spare' });
  server = await rotate(server);
  await record('held', 'lime');
  await record('context', 'blue', { context });
  const act = (id, verb, reason, key) =>
    server.api('POST', `/v1/sessions/${id}/${verb}`, { reason }, key);
  await act(ids.held, 'hold', 'A dispute', keys.auditor);
  await act(ids.erased, 'erase', 'A request');

  const kept = [ids.files, ids.held, ids.context];
  const exported = await server.fetch('POST', '/v1/exports', { body: { ids: kept } });
  assert.equal(exported.status, 200);
  const bundle = Buffer.from(await exported.arrayBuffer());

  const answers = {};
  for (const route of [
    '/v1/keys',
    '/v1/signing-keys',
    '/v1/identities',
    '/v1/identities/billing/secrets',
    '/v1/identities/billing/profile',
    '/v1/identities/billing/cookies?format=playwright',
    `/v1/identities/billing/profile?context=${context}`,
    '/v1/identities/tooled/extensions',
    `/v1/contexts/${context}`,
    '/v1/sessions',
    ...Object.values(ids).map((id) => `/v1/sessions/${id}`),
    `/v1/sessions/${ids.files}/files`,
  ])
    answers[route] = await server.api('GET', route);
  const hashes = {};
  for (const id of kept)
    for (const route of [`/v1/sessions/${id}/actions`, `/v1/sessions/${id}/video`])
      hashes[route] = createHash('sha256')
        .update(await server.bytes(route))
        .digest('hex');
  const audit = String(await server.bytes('/v1/audit'));
  assert.equal(await server.stop('SIGTERM'), 0);
  return { bundle, known: { keys, context, ids, answers, hashes, audit } };
}

/** Packs `folder`, with `known` beside its contents, as NAME.tar.gz among the inputs. */
async function pack(name, folder, known) {
  fs.writeFileSync(`${folder}/known.json`, JSON.stringify(known, null, 1));
  const anonymous = ['--owner=0', '--group=0', '--numeric-owner', '--sort=name'];
  const archive = `${INPUTS}/${name}.tar.gz`;
  // The reserve is 64 MiB of nothing, which a server makes again.
  await mustRun('tar', ['-czf', archive, ...anonymous, '--exclude=reserve', '-C', folder, '.']);
}

test('write a data folder and a bundle', async (t) => {
  const folder = tempFolder();
  const data = `${folder}/data`;
  const server = await Server.start({ args: ['--pool', '0'], data });
  t.after(() => server.stop());
  const { bundle, known } = await storeEverything(server, {
    async rotate() {
      await server.mustCli(['signing', 'rotate']);
      return server;
    },
    settle: (id) => server.sealed(id),
  });
  await pack('data-folder', folder, known);
  fs.writeFileSync(`${INPUTS}/bundle.zip`, bundle);
  fs.copyFileSync(`${data}/signing.pub`, `${INPUTS}/signing.pub`);
  const [retired] = fs.readdirSync(`${data}/retired-keys`);
  fs.copyFileSync(`${data}/retired-keys/${retired}`, `${INPUTS}/retired.pub`);
});

test('write a data folder whose server was killed, with a session running', async (t) => {
  const folder = tempFolder();
  const server = await Server.start({ args: ['--pool', '0'], data: `${folder}/data` });
  t.after(() => server.stop());
  const browser = { viewport: { width: 320, height: 240 } };
  await server.identity('billing', { profile: { persist: true }, browser });
  const { id, connectUrl } = await server.create({
    identity: 'billing',
    userMetadata: { job: 'killed' },
  });
  const page = (await chromium.connectOverCDP(connectUrl)).contexts()[0].pages()[0];
  await page.goto(`${ORIGIN}/login?as=killed`);
  await page.goto(`${ORIGIN}/?colour=red`);
  const live = `${server.data}/live/${id}`;
  await until(() => fs.existsSync(`${live}/new-jar`), 'the host to write its cookies');
  const colours = () => coloursOf(`${live}/data/video.mp4`).catch(() => []);
  await until(async () => (await colours()).includes('red'), 'the picture to be on disk');
  const { host, all } = sessionProcesses(id);
  await server.stop('SIGKILL');
  process.kill(host.pid, 'SIGKILL');
  await until(() => !all.some(({ pid }) => isAlive(pid)), 'every process to end');
  await pack('killed', folder, { id });
});

test("write a fleet's bucket, its secrets and its node's folder", async (t) => {
  const folder = tempFolder();
  const fleet = newFleet();
  t.after(() => fleet.stop());
  const start = () => fleet.start('old', { data: `${folder}/node` });
  const { known } = await storeEverything(await start(), {
    async rotate(node) {
      await node.stop('SIGTERM');
      await mustRun(BIN, ['fleet', 'secrets', fleet.secrets, '--rotate']);
      return start();
    },
    settle: (id) => uploaded(fleet, id),
  });
  for (const key of await versionsIn(fleet.place)) {
    const { status, body } = await fleet.s3('GET', key);
    assert.equal(status, 200, key);
    fs.mkdirSync(path.dirname(`${folder}/bucket/${key}`), { recursive: true });
    fs.writeFileSync(`${folder}/bucket/${key}`, body);
  }
  fs.cpSync(fleet.secrets, `${folder}/secrets`, { recursive: true });
  await pack('fleet', folder, { ...known, place: fleet.place });
});
