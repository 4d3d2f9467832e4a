// `vitrine doctor --containment` in the default tier, and the log of refused system calls. The tier
// vm is in tests/vm/.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { openBare } from '../../support/clients.mjs';
import { containment, wrapBubblewrap } from '../../support/containment.mjs';
import { isAlive, sessionProcesses } from '../../support/processes.mjs';
import { BIN, Server, mustRun, run, tempFolder, until } from '../../support/server.mjs';

const server = await Server.start({ args: ['--pool', '0'] });
after(() => server.stop());
const NO_VM = { vm: { kernel: '/no/such/vmlinuz' } };
const failures = ({ checks }) => checks.filter(({ ok }) => !ok).map(({ name }) => name);

test('the walls hold, and minisign checks the report', async () => {
  const { status, stdout, report, file } = await containment(server, NO_VM);
  assert.equal(status, 0, stdout);
  const [namespaces, vm] = report.tiers;
  assert.deepEqual(failures(namespaces), []);
  assert.equal(namespaces.checks.length, 19);
  assert.ok(['read', 'socket', 'unshare'].every((call) => namespaces.openCalls.includes(call)));
  assert.ok(['bpf', 'mount', 'ptrace'].every((call) => namespaces.refusedCalls.includes(call)));
  assert.match(stdout, /absent +vm .*never uses a weaker tier/);
  assert.equal(vm.status, 'absent');

  const verify = () => run('minisign', ['-Vm', file, '-p', `${server.data}/signing.pub`]);
  assert.equal((await verify()).status, 0);
  fs.appendFileSync(file, ' ');
  assert.notEqual((await verify()).status, 0);
});

const WITHOUT_A_WALL = {
  // Only the second sandbox loses it, since two on one network could not both have the gate's port.
  'the network': [
    `$_ ne '--unshare-net' || $first`,
    '',
    ['reaches no abstract socket of the host', 'reaches no TCP socket of the host'],
  ],
  'the processes': [
    `!/^--(unshare-pid|as-pid-1)$/`,
    '',
    ['reaches no process of the host', 'reaches no process of another session'],
  ],
  'shared memory': [`$_ ne '--unshare-ipc'`, '', ['reaches no shared memory of the host']],
  'a folder': [
    '1',
    '--bind /var/tmp /var/tmp',
    ['reaches no file of the host', 'reaches no Unix socket of the host'],
  ],
  'the capabilities': ['1', '--cap-add CAP_SYS_CHROOT', ['has no capability']],
};

for (const [wall, [keep, added, expected]] of Object.entries(WITHOUT_A_WALL))
  test(`it fails without the wall round ${wall}`, async () => {
    const PATH = wrapBubblewrap(keep, added);
    const { status, stdout, report } = await containment(server, NO_VM, { PATH });
    assert.equal(status, 1, stdout);
    assert.equal(report.ok, false);
    for (const name of expected) assert.ok(failures(report.tiers[0]).includes(name), stdout);
  });

test('without a key to sign with, it says where to get one', async () => {
  const { status, all } = await run(BIN, ['doctor', '--containment', '--data', tempFolder()]);
  assert.equal(status, 1);
  assert.match(all, /start `vitrine serve` once/);
});

// It stands for a browser that a page has taken over: it makes its calls, and then is Chromium.
const MEDDLER = `
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
  if (fork() == 0) {
    sigset_t go;
    sigfillset(&go), sigprocmask(SIG_BLOCK, &go, NULL), close(3), close(4);
    sigwaitinfo(&go, NULL);
    for (int i = 0; i < 1000; i++) syscall(SYS_bpf, 0, 0, 0);
    return 0;
  }
  socket(AF_VSOCK, SOCK_STREAM, 0);
  return execv(argv[0] = CHROMIUM, argv);
}`;

test('a refused system call is logged, and its repeats are counted', async (t) => {
  const folder = tempFolder();
  fs.chmodSync(folder, 0o755);
  const shell = path.join(folder, 'chrome');
  const real = '/usr/lib/chromium/chromium-headless-shell';
  await mustRun('gcc', ['-xc', '-', '-o', shell, `-DCHROMIUM="${real}"`], { input: MEDDLER });
  const PATH = wrapBubblewrap('1', '--ro-bind /usr/lib/chromium /usr/lib/chromium');
  const config = { chromium: { shell } };
  const meddled = await Server.start({ args: ['--pool', '0'], config, env: { PATH } });
  const { id } = await openBare(t, meddled);
  t.after(() => meddled.stop());

  const { pid } = sessionProcesses(id).all.find(({ command }) => command.startsWith(shell));
  process.kill(pid, 'SIGUSR1');
  await until(() => !isAlive(pid), 'the calls');
  await meddled.release(id);
  const entries = await meddled.log(id, 'syscall');
  assert.deepEqual(
    entries.map(({ call, count, by }) => `${call} ${count} ${by}`),
    ['socket 1 browser', 'bpf 1 browser', 'bpf 999 browser'],
  );
  const told = await meddled.mustCli(['session', 'log', id]);
  assert.match(told, /The sandbox refused the browser the system call bpf \(999×\)/);
});

test('an ordinary session makes no refused call, and its evidence names the tier', async (t) => {
  const { id, client } = await openBare(t, server);
  await client.evaluate(`document.createElement('canvas').getContext('webgl') !== null`);
  await server.release(id);
  assert.deepEqual(await server.log(id, 'syscall'), []);
  assert.equal((await server.log(id, 'session.start'))[0].browser.isolation, 'namespaces');
});

test('a session that asks for a virtual machine gets no weaker tier', async (t) => {
  const lacking = await Server.start({ args: ['--pool', '1'], config: NO_VM });
  t.after(() => lacking.stop());
  await lacking.warm();
  await lacking.identity('walled', { browser: { isolation: 'vm' } });
  const answer = await lacking.request('POST', '/v1/sessions', { body: { identity: 'walled' } });
  assert.equal(answer.status, 503);
  assert.match(answer.body.message, /never uses a weaker tier.*vm\.kernel/);

  const body = { name: 'small', browser: { isolation: 'vm' }, limits: { memoryMb: 512 } };
  const refusal = await lacking.request('PUT', '/v1/identities/small', { body });
  assert.match(refusal.body.message, /limits\.memoryMb: a virtual machine needs at least/);
});
