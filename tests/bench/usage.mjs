// What processes cost, read from /proc, which shows the benchmark's own processes alone.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { allProcesses, descendants, isAlive, readProc } from '../support/processes.mjs';
import { letTimePass } from '../support/server.mjs';
import { sum } from './measure.mjs';

const TICKS_A_SECOND = 100;

function kindOf({ pid, command }) {
  const program = path.basename(command.split(' ')[0]) || readProc(pid, 'comm').trim();
  if (!/^chrom/.test(program)) return program;
  const type = command.match(/--utility-sub-type=(\w+)/) ?? command.match(/--type=([\w-]+)/);
  return `Chromium ${type?.[1] ?? 'browser'}`;
}

export const isChromium = (kind) => kind.startsWith('Chromium');

/** These processes and all below them. With `orphans`, also any that has lost its parent. */
export function family(pids, { orphans = false } = {}) {
  const all = allProcesses();
  const isOrphan = ({ pid, parent }) => parent === 1 && pid !== process.pid;
  return all
    .filter((entry) => pids.includes(entry.pid) || (orphans && isOrphan(entry)))
    .flatMap((root) => [root, ...descendants(root.pid, all)])
    .map((entry) => ({ ...entry, kind: kindOf(entry) }));
}

/** Amounts are objects that map a kind of process to a number. */
function byKind(processes, amountOf) {
  const amounts = {};
  for (const entry of processes) amounts[entry.kind] = (amounts[entry.kind] ?? 0) + amountOf(entry);
  return amounts;
}

export const total = (amounts, wanted = () => true) =>
  sum(Object.entries(amounts).map(([kind, amount]) => (wanted(kind) ? amount : 0)));

/** `after` less `before`, for each of `count`. */
export const growth = (before, after, count = 1) =>
  Object.fromEntries(
    Object.keys({ ...before, ...after }).map((kind) => [
      kind,
      ((after[kind] ?? 0) - (before[kind] ?? 0)) / count,
    ]),
  );

export function printKinds(amounts, format) {
  const parts = Object.entries(amounts)
    .filter(([, amount]) => /[1-9]/.test(format(amount)))
    .sort((a, b) => b[1] - a[1]);
  console.log(`      ${parts.map(([kind, amount]) => `${kind} ${format(amount)}`).join(', ')}`);
}

/** Bytes, by a field of smaps_rollup. */
export const memory = (processes, field = 'Pss') =>
  byKind(processes, ({ pid, kind }) => {
    const kib = readProc(pid, 'smaps_rollup').match(new RegExp(`^${field}:\\s*(\\d+)`, 'm'))?.[1];
    assert.ok(kib || !isAlive(pid), `cannot read the memory of ${kind}`);
    return (kib ?? 0) * 1024;
  });

/** Bytes in the tmpfs mounts that these processes have and the benchmark has not. */
export function scratchBytes(processes) {
  const mountsOf = (pid) =>
    [...readProc(pid, 'mountinfo').matchAll(/^\d+ \d+ (\S+) \/ (\S+) .* - tmpfs /gm)].map(
      ([, device, folder]) => [device, `/proc/${pid}/root${folder}`],
    );
  const browsers = processes.filter(({ kind }) => kind === 'Chromium browser');
  const mounts = new Map(browsers.flatMap(({ pid }) => mountsOf(pid)));
  for (const [device] of mountsOf('self')) mounts.delete(device);
  const spaces = [...mounts.values()].map((folder) => fs.statfsSync(folder));
  return sum(spaces.map(({ blocks, bfree, bsize }) => (blocks - bfree) * bsize));
}

/** Seconds so far. A process that has exited counts with the parent that collected it. */
export const cpuSeconds = (processes) =>
  byKind(processes, ({ pid }) => {
    const fields = readProc(pid, 'stat').replace(/^.*\) /s, '');
    return sum(fields.split(' ').slice(11, 15).map(Number)) / TICKS_A_SECOND;
  });

/** The cores that the processes from `list()` use while `work` runs. */
export async function coresDuring(list, work) {
  const before = cpuSeconds(list());
  const start = performance.now();
  await work();
  const processes = list();
  const seconds = (performance.now() - start) / 1000;
  return growth(before, cpuSeconds(processes), seconds);
}

/**
 * Seconds that the whole machine has worked, less this process's. When a sandbox is killed, no
 * parent collects its processes' times, so this is the measure for sessions that end.
 */
export function machineSeconds() {
  const [user, nice, system, , , irq, softirq] = fs
    .readFileSync('/proc/stat', 'utf8')
    .match(/\d+/g)
    .map(Number);
  const own = process.cpuUsage();
  return (user + nice + system + irq + softirq) / TICKS_A_SECOND - (own.user + own.system) / 1e6;
}

function threadsOf(pid) {
  try {
    return fs.readdirSync(`/proc/${pid}/task`);
  } catch {
    return [];
  }
}

/** The scheduler's own counts for each thread: nanoseconds on a processor, and turns on one. */
export const threadTimes = (processes) =>
  new Map(
    processes.flatMap(({ pid, kind }) =>
      threadsOf(pid).map((thread) => {
        const [ns, , turns = 0] = readProc(pid, `task/${thread}/schedstat`).split(' ').map(Number);
        return [thread, { kind, ns, turns }];
      }),
    ),
  );

/** By kind, how far `field` rose between two `threadTimes`. */
export const threadGrowth = (before, after, field) =>
  byKind(
    [...after].map(([thread, now]) => ({ ...now, earlier: before.get(thread)?.[field] ?? 0 })),
    (thread) => Math.max(0, thread[field] - thread.earlier),
  );

/** Waits until the contenders have used under a twentieth of a core for 200 ms, or for 3 s. */
export async function settle() {
  const look = () => threadTimes(allProcesses().filter(({ pid }) => pid !== process.pid));
  for (let before = look(), tries = 0; tries < 15; tries++) {
    await letTimePass(200);
    const after = look();
    if (total(threadGrowth(before, after, 'ns')) < 10e6) return;
    before = after;
  }
}
