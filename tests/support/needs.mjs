// What some tests need of the machine. A test that lacks it fails with the remedy, and never skips.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { mustRun } from './server.mjs';

/** `why` completes "This test needs root, to". */
export function needRoot(why) {
  assert.ok(
    process.getuid() === 0,
    `This test needs root, to ${why}. Run the tests as root, in a container or a virtual machine ` +
      'if you like. `make test-quick` runs for any user.',
  );
}

/** Runs one of the install-* scripts of this folder, and returns the folder that it prints. */
export async function install(what, ...args) {
  const script = fileURLToPath(new URL(`install-${what}`, import.meta.url));
  return (await mustRun(script, args, { env: process.env, timeout: 0 })).trim();
}
