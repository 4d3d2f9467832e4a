// `vitrine run` on a machine of a fleet hides every node's folder, and the fleet's secrets.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { tempFolder } from '../support/server.mjs';
import { newFleet } from './nodes.mjs';

test('the command finds no key, even where the secrets are symbolic links', async (t) => {
  const fleet = newFleet();
  t.after(() => fleet.stop());
  const linked = `${tempFolder()}/admin.key`;
  fs.renameSync(`${fleet.secrets}/admin.key`, linked);
  fs.symlinkSync(linked, `${fleet.secrets}/admin.key`);
  const [a, b] = await Promise.all([fleet.start('a'), fleet.start('b')]);
  const script = `find ${a.data} ${b.data} ${fleet.secrets} -mindepth 1; cat ${linked}; echo done`;
  assert.equal(await a.mustCli(['run', '--', 'sh', '-c', script]), 'done\n');
});
