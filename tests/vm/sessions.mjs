// The tier vm, with real QEMU and Chromium: `make test-vm`. Without KVM a session takes minutes, so
// there are few of them, and each covers much.
import assert from 'node:assert/strict';
import crypto from 'node:crypto';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import { WebSocketServer } from 'ws';
import { bareTab } from '../support/clients.mjs';
import { containment } from '../support/containment.mjs';
import { enterExtension, makeExtension } from '../support/extensions.mjs';
import { sessionProcesses } from '../support/processes.mjs';
import { Server, mustRun, until } from '../support/server.mjs';
import { colourPage, makeCertificates, startSite } from '../support/site.mjs';
import { coloursOf } from '../support/video.mjs';

const PATIENCE = 240000;
const canRunGuests = /\b(vmx|svm)\b/.test(fs.readFileSync('/proc/cpuinfo'));
const hasKvm = canRunGuests && fs.existsSync('/dev/kvm');
const config = { vm: { emulate: !hasKvm } };
const server = await Server.start({ args: ['--pool', '0'], config });
after(() => server.stop());

const BIG = crypto.randomBytes(3 << 20);
const sha256 = (data) => crypto.createHash('sha256').update(data).digest('hex');
const { ca, tls } = await makeCertificates(['shop.test']);
const site = await startSite(
  {
    '/login': (_, response) => {
      response.setHeader('set-cookie', 'login=ann; HttpOnly; Max-Age=3600');
      return colourPage('red', '<a href=/big>Invoice</a><input type=file>');
    },
    '/big': (_, response) => {
      response.setHeader('content-disposition', 'attachment; filename=invoice.bin');
      response.setHeader('content-type', 'application/octet-stream');
      return BIG;
    },
    '/blue': colourPage('blue'),
  },
  tls,
);
new WebSocketServer({ server: site.server }).on('connection', (socket) =>
  socket.on('message', (data) => socket.close(1000, `heard ${data}`)),
);

const policy = {
  browser: { isolation: 'vm', caCertificates: [ca], viewport: { width: 640, height: 400 } },
  profile: { persist: true },
  downloads: { allow: true },
  uploads: { allow: true },
  requests: [{ action: 'block', url: 'shop.test/admin/*' }],
  limits: { timeoutSeconds: 1200, idleSeconds: 1200 },
};

async function open(t, identity) {
  const began = Date.now();
  const session = await server.create({ identity });
  t.diagnostic(`started in ${Date.now() - began} ms, ${hasKvm ? 'with KVM' : 'emulated'}`);
  const browser = await chromium.connectOverCDP(session.connectUrl, { timeout: PATIENCE });
  const page = browser.contexts()[0].pages()[0];
  page.setDefaultTimeout(PATIENCE);
  return { ...session, page };
}

test('without emulation, the tier needs a processor that runs guests, and not only /dev/kvm', async () => {
  const { status, stdout } = await containment(server, {});
  assert.equal(status, 0, stdout);
  const lack = canRunGuests ? /absent +vm .*has no \/dev\/kvm/ : /absent +vm .*nor AMD-V.*nested/;
  assert.match(stdout, hasKvm ? /ok +vm/ : lack);
});

test('the walls hold in both tiers', async () => {
  const { status, stdout, report } = await containment(server, config);
  assert.equal(status, 0, stdout);
  assert.deepEqual(
    report.tiers.map((tier) => tier.status),
    ['ok', 'ok'],
  );
  assert.match(stdout, /ok +vm +the probe has a kernel of its own/);
});

test('policy, files, video and evidence work in a virtual machine', async (t) => {
  await server.identity('walled', policy);
  const { id, page } = await open(t, 'walled');
  const { all, browser } = sessionProcesses(id);
  assert.equal(browser, undefined, 'no Chromium runs on this kernel');
  assert.ok(all.some(({ command }) => /^\/vitrine\/qemu .*microvm.* -nic none/.test(command)));

  await page.goto(site.url('shop.test', '/login'));
  const [before, theirs] = [Date.now(), await page.evaluate(() => Date.now())];
  assert.ok(before - 100 < theirs && theirs < Date.now() + 100, 'the guest has the time');
  const attempt = (url) => page.evaluate((to) => fetch(to).then(() => 'sent', String), url);
  assert.match(await attempt('/admin/delete'), /Failed to fetch/);
  assert.match(await attempt('https://elsewhere.invalid/'), /Failed to fetch/);
  assert.deepEqual(site.seen('/admin/delete'), []);
  const heard = await page.evaluate(
    () =>
      new Promise((resolve) => {
        const socket = new WebSocket(`wss://${location.host}/`);
        socket.onopen = () => socket.send('hello');
        socket.onclose = ({ reason }) => resolve(reason);
      }),
  );
  assert.equal(heard, 'heard hello');

  await page.click('a');
  const kept = async () => (await server.log(id, 'download'))[0];
  assert.equal((await until(kept, 'the download', PATIENCE)).sha256, sha256(BIG));
  const form = new FormData();
  form.append('file', new Blob([BIG]), 'a.bin');
  await server.api('POST', `/v1/sessions/${id}/uploads`, form);
  const tab = await page.context().newCDPSession(page);
  const { result } = await tab.send('Runtime.evaluate', {
    expression: 'document.querySelector("input")',
  });
  await tab.send('DOM.setFileInputFiles', {
    objectId: result.objectId,
    files: ['/tmp/.uploads/a.bin'],
  });
  await page.evaluate(async () => {
    await fetch('/upload', { method: 'POST', body: document.querySelector('input').files[0] });
    localStorage.basket = 'tea';
  });
  assert.equal(sha256(site.seen('/upload')[0].body), sha256(BIG));
  await page.goto(site.url('shop.test', '/blue'));
  await page.screenshot();
  await server.release(id);

  const record = await server.sealed(id, PATIENCE);
  assert.equal(record.status, 'COMPLETED', record.endMessage);
  t.diagnostic(JSON.stringify(record.usage));
  await server.assertVerifies(id);
  const colours = (await coloursOf(await server.video(id))).filter((name) => name !== 'other');
  assert.deepEqual([...new Set(colours)], ['red', 'blue']);
  assert.ok((await server.log(id, 'egress')).some(({ host }) => host === 'elsewhere.invalid'));
  for (const { by, call } of await server.log(id, 'syscall'))
    assert.equal(`${by} ${call}`, 'qemu io_uring_setup');
  const [{ browser: named }] = await server.log(id, 'session.start');
  assert.deepEqual([named.isolation, named.emulated], ['vm', hasKvm ? undefined : true]);
  const report = await mustRun('unzip', ['-p', await server.bundle(id), '*/report.html']);
  assert.match(report, /<th>Isolation<td><bdi>vm</);
  assert.match(report, /virtual machine/);
});

test('the next machine has the login and the site data, and keeps the limit on processes', async (t) => {
  await server.identity('walled', { ...policy, limits: { ...policy.limits, processes: 16 } });
  const { id, page } = await open(t, 'walled');
  await page.goto(site.url('shop.test', '/again'));
  assert.equal(site.seen('/again')[0].headers.cookie, 'login=ann');
  assert.equal(await page.evaluate(() => localStorage.basket), 'tea');

  for (let i = 0; i < 12; i++)
    page
      .context()
      .newPage()
      .catch(() => {});
  assert.equal((await server.sealed(id, PATIENCE)).endReason, 'processLimit');
});

test('the full engine runs an extension, and ends at its limit on memory', async (t) => {
  const browser = { isolation: 'vm', engine: 'full', viewport: policy.browser.viewport };
  await server.identity('full', { browser, limits: { ...policy.limits, memoryMb: 1536 } });
  const extension = makeExtension('helper', {}, { 'note.txt': 'from the host' });
  await server.mustCli(['extension', 'install', 'full', extension, '--drive']);
  const began = Date.now();
  const { id, connectUrl } = await server.create({ identity: 'full' });
  t.diagnostic(`started in ${Date.now() - began} ms`);
  const client = await bareTab(connectUrl);
  const inside = await enterExtension(client);
  assert.equal(await inside(async () => (await fetch('note.txt')).text()), 'from the host');

  client
    .evaluate('for (const all = []; ; ) all.push(new Uint8Array(1 << 26).fill(1))')
    .catch(() => {});
  assert.equal((await server.sealed(id, PATIENCE)).endReason, 'memoryLimit');
});
