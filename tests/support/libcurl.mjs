// A later libcurl than Debian 12's, since its releases differ in how they treat escapes.
import fs from 'node:fs';
import path from 'node:path';
import { install } from './needs.mjs';
import { BIN, mustRun, tempFile } from './server.mjs';

export const laterLibcurl = () => install('libcurl', path.dirname(BIN));

/**
 * A script that runs `program` in a mount namespace where that libcurl and its libraries cover the
 * system's. A variable would not do: a session host gets none, and may read no other folder.
 */
export async function withLaterLibcurl(program) {
  const folder = await laterLibcurl();
  const system = await mustRun('/sbin/ldconfig', ['-p']);
  const mounts = ['curl.so.4', 'ssl.so.3', 'crypto.so.3', 'nghttp2.so.14', 'ssh2.so.1'].map(
    (name) => `mount --bind "${folder}/lib${name}" ${system.match(`=> (\\S+/lib${name})\n`)[1]}`,
  );
  const asUser = process.getuid() ? '--map-current-user --keep-caps' : '';
  const steps = [...mounts, 'exec setpriv --inh-caps=-all "$0" "$@"'].join(' && ');
  const script = tempFile(
    'with-libcurl',
    `#!/bin/sh\nexec unshare ${asUser} --mount sh -c '${steps}' '${program}' "$@"\n`,
  );
  fs.chmodSync(script, 0o755);
  return script;
}
