// The limits of sessions, on the cgroup v2 that systemd delegates to the shipped unit.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as system from './support.mjs';

const { UNIT_CGROUP, attach, finish, sealed, startSession } = system;
const guest = await system.boot();
await guest.swapOn();
await system.install(guest, system.PACKAGE);
const server = await system.reachServer(guest);
const cgroupOf = (session) => `${UNIT_CGROUP}/session-${session.id}`;
const count = async (file, key) => Number(await guest.must(`sed -n 's/^${key} //p' ${file}`));
const serverPid = () => guest.must('systemctl show --value -p MainPID vitrine');
const bystander = await startSession(server, 'bystander');

test('the server takes the delegated cgroup, and puts each browser in one of its own', async () => {
  assert.match(await guest.must('cat /var/lib/vitrine/server.limits'), /^cgroup v2/);
  const names = await guest.must(
    `ps -o comm= -p $(paste -sd, ${cgroupOf(bystander)}/cgroup.procs)`,
  );
  for (const name of ['vitrine-host', 'vitrine-record', 'chromium'])
    assert.match(names, RegExp(name));
});

test('the kernel stops a session at memoryMb, without swap, and no other notices', async (t) => {
  const [pid, witness] = [await serverPid(), await attach(bystander)];
  await witness.evaluate('window.remembered = 42');
  const hog = await startSession(server, 'hog', { limits: { memoryMb: 400 } });
  const peak = guest.must(`while now=$(cat ${cgroupOf(hog)}/memory.peak); do
    last=$now; sleep 0.1; done 2>/dev/null; echo $last`);
  await system.exhaustMemory(hog);
  assert.equal((await sealed(server, hog)).endReason, 'memoryLimit');
  t.diagnostic(`its peak was ${(await peak) / 2 ** 20} MiB`);
  assert.ok((await peak) > 300 * 2 ** 20 && (await peak) <= 401 * 2 ** 20);
  assert.ok((await count(`${UNIT_CGROUP}/memory.events`, 'oom_kill')) > 0);
  assert.equal(await count('/proc/vmstat', 'pswpout'), 0);
  assert.equal(await count(`${cgroupOf(bystander)}/memory.events`, 'oom_kill'), 0);
  assert.equal(await witness.evaluate('window.remembered'), 42);
  assert.equal(await serverPid(), pid);
  await server.assertVerifies(hog.id);
});

test('busy sessions share the processor by cpuShare', async (t) => {
  const modest = await startSession(server, 'modest', { limits: { cpuShare: 20 } });
  const clients = [await attach(bystander), await attach(modest)];
  for (const client of clients)
    await client.evaluate(`window.spinner = new Worker(URL.createObjectURL(
      new Blob(['postMessage(1); for (;;);']))); new Promise((go) => (spinner.onmessage = () => go()))`);
  const read = `sed -sn 's/^usage_usec //p' ${cgroupOf(bystander)}/cpu.stat ${cgroupOf(modest)}/cpu.stat`;
  const [a, b, laterA, laterB] = (await guest.must(`${read}; sleep 3; ${read}`)).split('\n');
  for (const client of clients) await client.evaluate('spinner.terminate()');
  const ratio = (laterA - a) / (laterB - b);
  t.diagnostic(`100 against 20 gave ${ratio.toFixed(2)} to 1`);
  assert.ok(ratio > 4 && ratio < 6);
  await finish(server, modest);
});

test('the kernel refuses tasks past its ceiling, and a host that dies of that is sealed', async () => {
  const session = await startSession(server, 'crowd', { limits: { processes: 16 } });
  // No page can fork, so this stands in for a browser that has been taken over.
  const forks = await guest.must(`echo $$ >${cgroupOf(session)}/cgroup.procs; exec perl -e '
    pipe my $wait, my $hold;
    while ($n < 2000 && defined(my $pid = fork)) { $n++; next if $pid; close $hold; <$wait>; exit }
    close $hold; 1 while wait > 0; print $n'`);
  assert.ok(forks > 512 && forks < 2 * 16 * 32, forks);
  // Whether the host needed a thread at that moment is chance, so it is made to die in any case.
  await guest.run(`echo 1 >${cgroupOf(session)}/cgroup.kill`);
  assert.equal((await sealed(server, session)).endReason, 'processLimit');
});

test('a page that needs too many processes ends its session', async () => {
  const session = await startSession(server, 'framed', { limits: { processes: 16 } });
  const frames = Array.from({ length: 20 }, (_, i) => system.site.url(`frame${i}.test`));
  system.site.routes['/frames'] = frames.map((url) => `<iframe src="${url}"></iframe>`).join('');
  const client = await attach(session);
  client.ask('Page.navigate', { url: system.site.url('site.test', '/frames') }, client.tab);
  assert.equal((await sealed(server, session)).endReason, 'processLimit');
});

test('after a restart, running sessions have their limits again', async () => {
  const session = await startSession(server, 'older', { limits: { memoryMb: 400, cpuShare: 50 } });
  const read = `cd ${cgroupOf(session)}; cat memory.max memory.swap.max pids.max cpu.weight`;
  const before = await guest.must(read);
  await system.restart(guest);
  assert.equal(await guest.must(read), before);
  await system.exhaustMemory(session);
  assert.equal((await sealed(server, session)).endReason, 'memoryLimit');
  await system.browse(bystander);
  await finish(server, bystander);
  await guest.until(`! ls -d ${UNIT_CGROUP}/session-*`);
});
