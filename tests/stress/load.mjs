// Many short sessions, and what the server holds after them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { bareTab } from '../support/clients.mjs';
import { statusOf } from '../support/processes.mjs';
import { until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';

const site = await startSite();

async function visit(server) {
  const { id, connectUrl } = await server.create({ identity: 'load' });
  const client = await bareTab(connectUrl);
  await client.send('Page.navigate', { url: site.url('load.test') }, client.tab);
  await until(() => client.evaluate('document.title'), 'the page', 120000);
  const { status, sealed, endMessage } = await server.release(id);
  assert.deepEqual([status, sealed], ['COMPLETED', true], endMessage);
}

/** Returns the failures. */
export async function runSessions(server, count, atOnce) {
  const failures = [];
  await server.identity('load');
  const lane = async () => {
    while (count-- > 0) await visit(server).catch((failure) => failures.push(failure));
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
  return failures;
}

/** The tests' own connections to it are not counted among its descriptors. */
export async function atRest(server, pool) {
  const { pid } = server.process;
  await server.warm(pool);
  const connections = fs
    .readFileSync('/proc/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(
      (fields) => parseInt(fields[1]?.split(':')[1], 16) === server.port && fields[3] === '01',
    );
  const open = fs.readdirSync(`/proc/${pid}/fd`).length;
  return { residentKb: parseInt(statusOf(pid, 'VmRSS')), descriptors: open - connections.length };
}
