// What the parts share: a guest, a site for its browsers, and the server in it as a client sees it.
import assert from 'node:assert/strict';
import path from 'node:path';
import { after } from 'node:test';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { bareTab } from '../support/clients.mjs';
import { Server, letTimePass, tempFile, until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { GUEST_ADDRESS, Guest, PATIENCE_MS } from './guest.mjs';

export const [FOLDER, PACKAGE] = process.argv.slice(2);
assert.ok(PACKAGE, 'use `make test-system`');
export const TOP = fileURLToPath(new URL('../..', import.meta.url));
export const UNIT_CGROUP = '/sys/fs/cgroup/system.slice/vitrine.service';
export const DOCTOR = 'runuser -u vitrine -- vitrine doctor --config /etc/vitrine/config.json';
export const HEALTHY = 'curl -sf 127.0.0.1:9444/healthz';
export const site = await startSite({ '/': '<title>In the guest</title>' });

export async function boot(options) {
  const guest = await Guest.boot(`${FOLDER}/guest`, options);
  after(() => guest.stop());
  await guest.offer(site.port);
  return guest;
}

export const eventually = (probe, what) =>
  until(async () => (await probe()) || letTimePass(500), what, PATIENCE_MS / 3);

/** There is no pool, since each browser costs much to emulate. */
export async function install(guest, file, installer = 'dpkg --force-confold --install') {
  await configure(guest);
  await guest.copyIn(file, '/tmp/vitrine.deb');
  await guest.must(`${installer} /tmp/vitrine.deb`);
  await guest.until(HEALTHY);
}

export const configure = (guest, settings) =>
  guest.write(
    '/etc/vitrine/config.json',
    JSON.stringify({ data: '/var/lib/vitrine', pool: 0, ...settings }),
  );

export async function restart(guest) {
  await guest.must('systemctl daemon-reload; systemctl restart vitrine');
  await guest.until(HEALTHY);
}

/** `prefix` leads a command into a container. */
export async function reachServer(guest, prefix = '') {
  await guest.until(HEALTHY);
  const server = new Server();
  server.url = `http://127.0.0.1:${await guest.reach(9444)}`;
  server.key = await guest.must(`${prefix} cat /var/lib/vitrine/admin.key`);
  const signingKey = await guest.must(`${prefix} cat /var/lib/vitrine/signing.pub`);
  server.data = path.dirname(tempFile('signing.pub', `${signingKey}\n`));
  return server;
}

/** A session under a policy of its own, which outlives its clients. */
export async function startSession(server, identity, policy = {}) {
  await server.identity(identity, { egress: { hosts: { '*.test': GUEST_ADDRESS } }, ...policy });
  return server.create({ identity, keepAlive: true });
}

export const attach = (session) => bareTab(session.connectUrl);

export const sealed = (server, { id }) =>
  eventually(async () => {
    const session = await server.get(id);
    return session.sealed && session;
  }, `the seal of ${id}`);

export async function finish(server, session) {
  await server.release(session.id);
  assert.equal((await sealed(server, session)).status, 'COMPLETED');
  await server.assertVerifies(session.id);
}

/** Playwright loads a page through the gate. */
export async function browse(session) {
  const browser = await chromium.connectOverCDP(session.connectUrl, { timeout: PATIENCE_MS });
  const page = browser.contexts()[0].pages()[0];
  await page.goto(site.url('site.test'), { timeout: PATIENCE_MS });
  assert.equal(await page.title(), 'In the guest');
  await browser.close();
}

export async function mainJob(server, policy) {
  const session = await startSession(server, 'reader', policy);
  await browse(session);
  await finish(server, session);
}

/** Has the session's page take memory until something stops it. */
export async function exhaustMemory(session) {
  const grow = '(window.kept ??= []).push(new Uint8Array(16 << 20).fill(1))';
  await (await attach(session)).evaluate(`setInterval(() => ${grow}, 20)`);
}
