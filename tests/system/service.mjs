// One installation under systemd, from the last release to its purge. The order of the tests matters.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { enterExtension, makeExtension } from '../support/extensions.mjs';
import { mustRun } from '../support/server.mjs';
import * as system from './support.mjs';

const { attach, finish, restart, startSession } = system;
const guest = await system.boot();
const show = (property) => guest.must(`systemctl show --value -p ${property} vitrine`);
const DROP_IN = '/etc/systemd/system/vitrine.service.d/test.conf';
let server;

async function remembering(identity) {
  const session = await startSession(server, identity);
  const client = await attach(session);
  await client.evaluate('window.remembered = 42');
  const recall = async () => (await attach(session)).evaluate('window.remembered');
  return { ...session, recall };
}

test('sessions of the last release run on through an upgrade, and their evidence verifies', async () => {
  await system.install(guest, `${system.FOLDER}/released.deb`);
  server = await system.reachServer(guest);
  const sessions = [await remembering('first'), await remembering('second')];
  const before = await show('MainPID');
  await system.install(guest, system.PACKAGE, 'apt-get install -y');
  assert.notEqual(await show('MainPID'), before);
  await guest.must(`dpkg-deb -x /tmp/vitrine.deb /tmp/new
    cmp /tmp/new/usr/libexec/vitrine/vitrine-server /proc/${await show('MainPID')}/exe`);
  for (const session of sessions) assert.equal(await session.recall(), 42);
  for (const session of sessions) await finish(server, session);
});

test('the upgraded service does the main job, and doctor approves of it', async () => {
  await system.mainJob(server);
  const report = await guest.must(system.DOCTOR);
  assert.match(report, /^ok +limits +the server uses cgroup v2/m);
  assert.match(report, /^ok +apparmor .*enforcing/m);
  assert.match(report, /^ok +service /m);
});

test("a session keeps its extension's files through a restart and through a crash", async () => {
  await server.identity('extended', { browser: { engine: 'full' } });
  const folder = makeExtension('notes', {}, { 'late.txt': 'still here' });
  await mustRun('zip', ['-qr', '../notes.zip', '.'], { cwd: folder });
  await guest.copyIn(`${folder}.zip`, '/tmp/notes.zip');
  await guest.must('vitrine extension install extended /tmp/notes.zip --drive');
  const session = await startSession(server, 'extended', { browser: { engine: 'full' } });
  await restart(guest);
  const before = await show('MainPID');
  await guest.must(`kill -KILL ${before}`);
  await guest.until(system.HEALTHY);
  assert.equal(await show('NRestarts'), '1');
  const inExtension = await enterExtension(await attach(session));
  assert.equal(await inExtension(async () => (await fetch('late.txt')).text()), 'still here');
  await finish(server, session);
});

test("the service can open /dev/kvm and read a kernel's files, and sees no disk", async () => {
  await guest.must('modprobe kvm_amd || modprobe kvm_intel; udevadm settle');
  const check = `exec 3<>/dev/kvm; cat /boot/vmlinuz-* /lib/modules/*/modules.dep >/dev/null`;
  await guest.write(
    DROP_IN,
    `[Service]\nExecStartPre=/bin/sh -ec '${check}; test ! -e /dev/vda'\n`,
  );
  try {
    await restart(guest);
  } finally {
    await guest.must(`rm ${DROP_IN}`);
  }
});

test('doctor names the settings of a unit that would harm sessions', async () => {
  await guest.write(DROP_IN, '[Service]\nPrivateTmp=yes\nNotifyAccess=none\nOOMPolicy=stop\n');
  const report = await guest.must(`systemctl daemon-reload; ${system.DOCTOR}; rm ${DROP_IN}`);
  assert.match(report, /^warning +service .*PrivateTmp=no.*NotifyAccess=main.*OOMPolicy=continue/m);
});

test('a drain that outlasts TimeoutStopSec still ends with every session sealed', async () => {
  await guest.write(DROP_IN, '[Service]\nTimeoutStopSec=2\n');
  await system.configure(guest, { drainSeconds: 8 });
  await restart(guest);
  const { id } = await startSession(server, 'drained');
  await guest.must(`systemctl stop vitrine; rm ${DROP_IN}; systemctl daemon-reload`);
  assert.equal(await show('Result'), 'success');
  assert.match(await guest.must(`vitrine verify /var/lib/vitrine/sessions/${id}`), /^OK/);
  assert.equal((await guest.run('pgrep -u vitrine')).stdout, '');
});

test('a reboot seals the running session, and the service comes back by itself', async () => {
  await restart(guest);
  const { id } = await startSession(server, 'interrupted');
  await guest.reboot();
  await guest.offer(system.site.port);
  server = await system.reachServer(guest);
  assert.equal((await server.get(id)).endReason, 'serverStopped');
  await server.assertVerifies(id);
  await system.mainJob(server);
  await guest.must('grep -x "vitrine (enforce)" /sys/kernel/security/apparmor/profiles');
});

test('a purge seals the running session, keeps the evidence, and leaves nothing else', async () => {
  const { id } = await startSession(server, 'last');
  assert.match(await guest.must('apt-get purge -y vitrine'), /are kept/);
  await guest.must(`test -d /var/lib/vitrine/sessions/${id}`);
  const left =
    await guest.run(`pgrep -u vitrine; grep vitrine /sys/kernel/security/apparmor/profiles
    ls -d /etc/vitrine /var/cache/vitrine /usr/libexec/vitrine /etc/apparmor.d/vitrine \
      /etc/systemd/system/*.wants/vitrine.service ${system.UNIT_CGROUP}`);
  assert.equal(left.stdout, '');
});
