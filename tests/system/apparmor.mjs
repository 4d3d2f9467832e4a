// The package's AppArmor profile, in a kernel that enforces it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as system from './support.mjs';

const guest = await system.boot();
await system.install(guest, system.PACKAGE);
const server = await system.reachServer(guest);

// The rules that matter in Ubuntu 25.04's pair: bwrap may do anything, and its children have no
// capabilities, not even in a user namespace of their own.
const EVERYTHING = 'file, mount, umount, pivot_root, network, unix, signal, ptrace,';
const FLAGS = 'flags=(attach_disconnected,mediate_deleted)';
const LIKE_UBUNTU = `abi <abi/3.0>,
  profile bwrap /usr/bin/bwrap ${FLAGS} {
    ${EVERYTHING.replace('file,', '/{,**} rwlkm,')} capability,
    /** px -> bwrap//&unpriv_bwrap,
  }
  profile unpriv_bwrap ${FLAGS} {
    ${EVERYTHING} audit deny capability,
  }`;

async function assertConfinedJob(policy) {
  const session = await system.startSession(server, 'reader', policy);
  await system.browse(session);
  const labels =
    await guest.must(`for pid in $(cat ${system.UNIT_CGROUP}/session-*/cgroup.procs); do
    cat /proc/$pid/attr/apparmor/current || true; done | sort -u`);
  assert.equal(labels, 'vitrine (enforce)');
  await system.finish(server, session);
}

test('on each engine, every process of a session is confined, and nothing is denied', async () => {
  for (const engine of ['shell', 'full']) await assertConfinedJob({ browser: { engine } });
  assert.equal((await guest.run('dmesg | grep apparmor=.DENIED')).stdout, '');
});

test("the profile keeps even root from the server's keys and from /etc", async () => {
  for (const line of ['head -c0 /var/lib/vitrine/server.key', 'touch /etc/planted']) {
    assert.match((await guest.run(`aa-exec -p vitrine -- ${line}`)).stderr, /Permission denied/);
    await guest.must(line);
  }
  await guest.until('dmesg | grep "apparmor=.DENIED.*server.key"');
});

test('a server that root starts works under it too', async () => {
  await guest.must(
    'systemd-run --unit=as-root vitrine serve --data /srv/root --listen 127.0.0.1:9555',
  );
  await guest.until('curl -sf 127.0.0.1:9555/healthz');
  await guest.must(`export VITRINE_DATA=/srv/root; vitrine run --export /tmp/root.zip -- true
    vitrine verify /tmp/root.zip; systemctl stop as-root`);
});

test("a profile for bwrap, like Ubuntu 25.04's, does not displace it", async () => {
  await guest.must('apparmor_parser --replace', LIKE_UBUNTU);
  await assertConfinedJob();
});

test("without Vitrine's profile that one stops the browser, and doctor says so", async () => {
  await guest.must('apparmor_parser --remove /etc/apparmor.d/vitrine');
  const { status, stdout } = await guest.run(system.DOCTOR);
  assert.equal(status, 1);
  assert.match(stdout, /^failed +shell engine .*profile for bwrap.*load Vitrine's own/m);
  assert.match(stdout, /^warning +apparmor .*profile for bwrap/m);
});
