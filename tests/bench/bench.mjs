// `make bench`: speed and memory, with the sandbox, the gate, the log and the video all on.
// Run it while nothing else does. docs/performance.md has the method.
import os from 'node:os';
import './ffmpeg.mjs';
import { mustRun } from '../support/server.mjs';
import { CHROMIUM } from './contenders.mjs';
import { QUICK } from './measure.mjs';
import { printTable } from './table.mjs';

const TABLE = ['work', 'start', 'relay', 'memory', 'video', 'idle', 'standby', 'scale'];
const ALL = [
  ...TABLE,
  'cost',
  'long',
  'identity',
  'evidence',
  'search',
  'archive',
  'monitor',
  'tools',
  'live',
  'fleet',
];

const asked = process.argv.slice(2).flatMap((part) => (part === 'all' ? ALL : part));
const unknown = asked.find((part) => !ALL.includes(part));
if (unknown) {
  console.error(`There is no part "${unknown}". PARTS takes: ${ALL.join(', ')}, or all.`);
  process.exit(2);
}
if (process.ppid !== 1 || Object.keys(os.networkInterfaces()).join() !== 'lo') {
  console.error('The benchmark needs namespaces of its own. Start it with `make bench`.');
  process.exit(2);
}

const gib = Math.round(os.totalmem() / 2 ** 30);
const version = (await mustRun(CHROMIUM, ['--version'])).trim();
console.log(`${os.cpus().length} cores, ${os.cpus()[0].model}, ${gib} GiB; ${version}`);
if (QUICK) console.log('QUICK=1: too few samples to quote.');
for (const part of asked.length ? asked : TABLE) {
  console.log(`\n== ${part} (at ${Math.round(process.uptime())} s)`);
  await import(`./${part}.mjs`);
}
console.log(`\n== done (at ${Math.round(process.uptime())} s)`);
printTable();
