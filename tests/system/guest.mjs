// Boots the guest that make-guest made, and runs commands in it as root. The guest has no route
// outside, and what it writes to its disk is thrown away.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { letTimePass, mustRun, run, startProcess, tempFolder, until } from '../support/server.mjs';

export const GUEST_ADDRESS = '10.0.2.15';
export const PATIENCE_MS = 900000;

// /dev/kvm can open on a machine where no guest would ever run, so the processor has to agree.
function hasKvm() {
  try {
    fs.accessSync('/dev/kvm', fs.constants.R_OK | fs.constants.W_OK);
    return /\b(vmx|svm)\b/.test(fs.readFileSync('/proc/cpuinfo', 'utf8'));
  } catch {
    return false;
  }
}

// With -icount, a busy guest's clock counts instructions. Its time limits then hold as on a slow
// real processor, however long the emulation takes.
const PROCESSOR = hasKvm()
  ? '-accel kvm -cpu host'
  : '-accel tcg -cpu qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt -icount shift=0';

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export class Guest {
  /** `disks` are files, which the guest can read as /dev/vdc, /dev/vdd and so on. */
  static async boot(folder, { memoryMb = 3072, disks = [] } = {}) {
    const guest = new Guest();
    const scratch = (guest.scratch = tempFolder());
    const port = await freePort();
    fs.writeFileSync(`${scratch}/console`, '');
    await mustRun('truncate', ['--size=2G', `${scratch}/swap`]);
    const options = `${PROCESSOR} -smp 1 -m ${memoryMb} -nodefaults -display none
      -device virtio-rng-pci -nic user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:${port}-:22`;
    guest.qemu = startProcess(
      'qemu-system-x86_64',
      [
        ...options.split(/\s+/),
        ...['-kernel', `${folder}/vmlinuz`, '-initrd', `${folder}/initrd`],
        ...['-append', 'root=/dev/vda rw console=ttyS0 quiet mitigations=off'],
        ...['-serial', `file:${scratch}/console`],
        ...[`${folder}/root.ext4`, `${scratch}/swap`, ...disks].flatMap((file) => [
          '-drive',
          `file=${file},format=raw,if=virtio,snapshot=on`,
        ]),
      ],
      { stdio: ['ignore', 'ignore', 'inherit'] },
    );
    guest.sshOptions = [
      ...['-F', 'none', '-i', `${folder}/key`, '-p', String(port), 'root@127.0.0.1'],
      ...`BatchMode=yes StrictHostKeyChecking=no UserKnownHostsFile=/dev/null LogLevel=ERROR
        ControlPath=${scratch}/ssh`
        .split(/\s+/)
        .flatMap((option) => ['-o', option]),
    ];
    await guest.#connect();
    return guest;
  }

  // Every command shares one connection, since a new one takes seconds under emulation.
  async #connect() {
    const isConnected = async () => {
      assert.equal(this.qemu.exitCode, null, 'QEMU has stopped');
      if (this.master?.exitCode !== null) {
        const args = [...this.sshOptions, '-o', 'ConnectTimeout=10', '-M', '-N'];
        this.master = startProcess('ssh', args, { stdio: 'ignore' });
      }
      await letTimePass(500);
      return (await run('ssh', [...this.sshOptions, '-O', 'check'])).status === 0;
    };
    await until(isConnected, 'the guest', PATIENCE_MS).catch((error) => {
      assert.fail(`${error.message}: ${fs.readFileSync(`${this.scratch}/console`, 'utf8')}`);
    });
  }

  /** Runs a line of shell. */
  run = (line, input) => run('ssh', [...this.sshOptions, line], { input, timeout: PATIENCE_MS });

  /** For a line that has to succeed. Returns what it printed, trimmed. */
  async must(line, input) {
    const { status, stdout, all } = await this.run(`set -e; ${line}`, input);
    assert.equal(status, 0, `${line}: ${all}`);
    return stdout.trim();
  }

  write = (path, content) => this.must(`mkdir -p "$(dirname ${path})"; cat >${path}`, content);
  copyIn = (file, path) => this.write(path, fs.readFileSync(file));

  /** Waits until a line succeeds. */
  until = (line) =>
    this.must(`for i in $(seq 300); do (${line}) && exit; sleep 0.5; done; echo timed out; exit 1`);

  /** Returns a port on this machine's loopback that leads to `port` on the guest's. */
  async reach(port) {
    const here = await freePort();
    await this.#forward('-L', `127.0.0.1:${here}:127.0.0.1:${port}`);
    return here;
  }

  /** Makes `port` on this machine's loopback answer at the guest's own address. */
  offer = (port) => this.#forward('-R', `${GUEST_ADDRESS}:${port}:127.0.0.1:${port}`);

  #forward = (...args) => mustRun('ssh', [...this.sshOptions, '-O', 'forward', ...args]);

  swapOn = () => this.must('mkswap /dev/vdb; swapon /dev/vdb');

  /** Ports from `reach` and `offer` do not outlast this. */
  async reboot() {
    const disconnected = once(this.master, 'exit');
    await this.run('systemctl reboot');
    await disconnected;
    await this.#connect();
  }

  stop() {
    this.master.kill();
    this.qemu.kill();
  }
}
