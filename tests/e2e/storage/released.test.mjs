// A data folder and a bundle that the released build wrote; see tests/released/README.md.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { checkAuditGoesOn, checkEverything } from '../../released/checks.mjs';
import { INPUTS, unpack } from '../../released/inputs.mjs';
import { ORIGIN, startShop } from '../../released/site.mjs';
import { openPage } from '../../support/clients.mjs';
import { BIN, Server, mustRun, run, tempFolder } from '../../support/server.mjs';
import { coloursOf } from '../../support/video.mjs';

const shop = await startShop();

test("the released build's data folder opens whole", async (t) => {
  const { folder, known } = await unpack('data-folder');
  const server = await Server.start({ args: ['--pool', '0'], data: `${folder}/data` });
  t.after(() => server.stop());
  await checkEverything(t, { server, shop, known });
  await t.test('the audit log verifies and goes on', () => checkAuditGoesOn(server, known));
});

test('a session that the released build left unsealed is sealed, and its login is saved', async (t) => {
  const { folder, known } = await unpack('killed');
  const server = await Server.start({ args: ['--pool', '0'], data: `${folder}/data` });
  t.after(() => server.stop());
  const { endReason, userMetadata } = await server.sealed(known.id);
  assert.deepEqual([endReason, userMetadata], ['hostCrashed', { job: 'killed' }]);
  assert.deepEqual(await coloursOf(await server.video(known.id)), ['red']);
  await server.assertVerifies(known.id);
  await t.test('the next session is logged in', async (t) => {
    const { page } = await openPage(t, server, { identity: 'billing' });
    await page.goto(ORIGIN);
    assert.equal(shop.requests.at(-1).headers.cookie, 'sid=killed');
  });
});

test("the released build's bundle verifies with its two keys, until a file changes", async () => {
  const keys = ['--key', `${INPUTS}/signing.pub`, '--key', `${INPUTS}/retired.pub`];
  const bundle = `${INPUTS}/bundle.zip`;
  assert.match(await mustRun(BIN, ['verify', bundle, ...keys]), /^OK/);
  assert.equal((await run(BIN, ['verify', bundle, ...keys.slice(0, 2)])).status, 1);

  const folder = tempFolder();
  await mustRun('unzip', ['-q', bundle, '-d', folder]);
  assert.match(await mustRun(BIN, ['verify', folder, ...keys]), /^OK/);
  const videos = fs.readdirSync(folder, { recursive: true }).filter((name) => /\.mp4$/.test(name));
  assert.equal(videos.length, 3);
  fs.chmodSync(`${folder}/${videos[0]}`, 0o600);
  fs.appendFileSync(`${folder}/${videos[0]}`, 'x');
  const changed = await run(BIN, ['verify', folder, ...keys]);
  assert.deepEqual([changed.status, changed.all.includes('video.mp4')], [1, true]);
});
