// Looks at processes from outside, through /proc.
import fs from 'node:fs';

export function readProc(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

export const statusOf = (pid, field) =>
  readProc(pid, 'status').match(new RegExp(`^${field}:\\s*(.*)$`, 'm'))?.[1];

export const isAlive = (pid) => /^[^ZX]/.test(statusOf(pid, 'State') ?? 'X');

export function allProcesses() {
  return fs
    .readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => ({
      pid: Number(pid),
      parent: Number(statusOf(pid, 'PPid')),
      command: readProc(pid, 'cmdline').replaceAll('\0', ' ').trim(),
    }));
}

export function descendants(pid, all = allProcesses()) {
  const children = all.filter((process) => process.parent === pid);
  return children.flatMap((child) => [child, ...descendants(child.pid, all)]);
}

/** The processes of one session, which only a test that made it can name. */
export function sessionProcesses(id) {
  const host = allProcesses().find(({ command }) => command.endsWith(`/vitrine-host ${id}`));
  const rest = descendants(host.pid);
  const chromium = rest.filter(({ command }) => /^\S*\/chrom[^/ ]* /.test(command));
  return {
    host,
    all: [host, ...rest],
    recorder: rest.find(({ command }) => command.includes('/vitrine-recorder ')),
    browser: chromium.find(({ command }) => /--headless/.test(command) && !/--type=/.test(command)),
    renderers: chromium.filter(({ command }) => command.includes('--type=renderer')),
  };
}
