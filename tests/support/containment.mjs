// Runs `vitrine doctor --containment`, also with a sandbox that lacks one of its walls.
import fs from 'node:fs';
import { BIN, run, tempFile, tempFolder } from './server.mjs';

/** It runs in a network of its own, which a sandbox without that wall then shares. */
export async function containment(server, settings, env) {
  const config = tempFile('config.json', JSON.stringify({ ...settings, data: server.data }));
  const file = `${tempFolder()}/report.json`;
  const doctor = [BIN, 'doctor', '--containment', '--config', config, '--report', file];
  const inside = ['--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...doctor];
  const result = await run('unshare', inside, { env, timeout: 1200000 });
  const report = fs.existsSync(file) && JSON.parse(fs.readFileSync(file, 'utf8'));
  return { ...result, file, report };
}

/**
 * Gives a PATH whose bwrap keeps only the arguments for which the Perl expression `keep` is true,
 * and has `added` among its own. `$first` is true the first time that it runs.
 */
export function wrapBubblewrap(keep, added) {
  const folder = tempFolder();
  fs.chmodSync(folder, 0o777);
  const script = `#!/usr/bin/perl
    my $first = mkdir '${folder}/ran';
    exec '/usr/bin/bwrap', map { $_ eq '--dev' ? (qw(${added}), $_) : $_ } grep { ${keep} } @ARGV;`;
  fs.writeFileSync(`${folder}/bwrap`, script, { mode: 0o755 });
  return `${folder}:${process.env.PATH}`;
}
