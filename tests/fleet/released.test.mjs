// A bucket that a node of the released build wrote; see tests/released/README.md.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { checkAuditGoesOn, checkEverything } from '../released/checks.mjs';
import { unpack } from '../released/inputs.mjs';
import { startShop } from '../released/site.mjs';
import { until } from '../support/server.mjs';
import { newFleet } from './nodes.mjs';
import { list } from './sessions.mjs';

const shop = await startShop();

/** Puts the objects back, below the prefix that they had if `inPlace`, and else below a new one. */
async function restoreFleet(t, { inPlace }) {
  const { folder, known } = await unpack('fleet');
  const fleet = newFleet({ secrets: `${folder}/secrets`, ...(inPlace && { place: known.place }) });
  t.after(() => fleet.stop());
  for (const key of fs.readdirSync(`${folder}/bucket`, { recursive: true })) {
    const file = `${folder}/bucket/${key}`;
    if (fs.statSync(file).isFile())
      assert.equal((await fleet.s3('PUT', key, { body: fs.readFileSync(file) })).status, 200, key);
  }
  return { fleet, folder, known };
}

test("a new node with an empty disk serves all of the released build's bucket", async (t) => {
  const { fleet, known } = await restoreFleet(t, { inPlace: false });
  const server = await fleet.start('new');
  const count = Object.keys(known.ids).length;
  await until(async () => (await list(server)).length === count, 'the records');
  await checkEverything(t, { server, shop, known });
  await t.test(
    "the old node's audit log reads and verifies, and so does the new one's",
    async () => {
      assert.ok(String(await server.bytes('/v1/audit?node=old')).startsWith(known.audit));
      assert.match(await server.mustCli(['audit', '--verify', '--node', 'old']), /^OK/);
      assert.match(await server.mustCli(['audit', '--verify']), /^OK/);
    },
  );
});

test("the released build's node is upgraded on its own disk", async (t) => {
  const { fleet, folder, known } = await restoreFleet(t, { inPlace: true });
  const server = await fleet.start('old', { data: `${folder}/node` });
  await checkEverything(t, { server, shop, known });
  await t.test('the audit log verifies and goes on', () => checkAuditGoesOn(server, known));
});
