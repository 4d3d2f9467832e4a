// `make bench`: speed and memory, with the sandbox, the gate, the log and the video all on.
// Run it while nothing else does. docs/performance.md has the method.
import os from 'node:os';

const parts =
  process.argv.length > 2 ? process.argv.slice(2) : ['start', 'identity', 'evidence', 'live'];
const gib = Math.round(os.totalmem() / 2 ** 30);
console.log(`${os.cpus().length} cores, ${os.cpus()[0].model}, ${gib} GiB\n`);
for (const part of parts) await import(`./${part}.mjs`);
