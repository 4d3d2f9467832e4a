// `make soak`: SESSIONS sessions, 20 at a time, in ten stretches with a look at the server after each.
import assert from 'node:assert/strict';
import { Server } from '../support/server.mjs';
import { atRest, runSessions } from './load.mjs';

const STRETCHES = 10;
const ALLOWED_GROWTH_KB = 4096; // SQLite caches up to 2 MB of each database
const stretch = Math.ceil(Number(process.env.SESSIONS || 2000) / STRETCHES);
const server = await Server.start({ args: ['--pool', '2'] });
const rows = [];
const began = Date.now();
for (let i = 1; i <= STRETCHES; i++) {
  const failures = await runSessions(server, stretch, 20);
  for (const failure of failures.slice(0, 3)) console.log(failure);
  rows.push({
    sessions: i * stretch,
    seconds: Math.round((Date.now() - began) / 1000),
    failures: failures.length,
    ...(await atRest(server, 2)),
  });
  console.log(JSON.stringify(rows.at(-1)));
}
console.log(await server.mustCli(['audit', '--verify']));
await server.stop();
assert.ok(
  rows.every(({ failures }) => !failures),
  'sessions failed',
);
assert.ok(rows.at(-1).descriptors <= rows[0].descriptors, 'descriptors grew');
assert.ok(rows.at(-1).residentKb - rows[0].residentKb < ALLOWED_GROWTH_KB, 'memory grew');
process.exit(0);
