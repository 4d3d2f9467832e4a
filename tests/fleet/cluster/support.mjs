// What the parts of `make fleet-test` share.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { startProcess, tempFile } from '../../support/server.mjs';

export const TOP = fileURLToPath(new URL('../../..', import.meta.url));
export const DEPLOY = `${TOP}orchestrator/deploy`;

/** A server that does not keep the test from ending. `output()` is what it has printed. */
export function startDaemon(command, args, options) {
  const file = tempFile('log', '');
  const log = fs.openSync(file, 'a');
  const child = startProcess(command, args, { stdio: ['ignore', log, log], ...options });
  child.unref();
  return Object.assign(child, { output: () => fs.readFileSync(file, 'utf8') });
}

/** The status of a GET, or 0 if none comes. */
export async function statusOf(url, options) {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(5000), ...options });
    await response.arrayBuffer();
    return response.status;
  } catch {
    return 0;
  }
}

/** Runs `work`, and prints how long it took below the test `t`. */
export async function timed(t, what, work) {
  const start = performance.now();
  const result = await work();
  t.diagnostic(`${what}: ${((performance.now() - start) / 1000).toFixed(2)} s`);
  return result;
}

/** Whether the last word of HAProxy's `log` on that node is that it has no room. */
export const isSeenFull = (log, name) =>
  log.lastIndexOf(`room/${name} is DOWN`) > log.lastIndexOf(`room/${name} is UP`);
