// What someone learns who can read a fleet's bucket, and what someone can do who writes to it.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openPage } from '../support/clients.mjs';
import { until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { contentOf, decrypt, fleetKeyOf } from './documents.mjs';
import { newFleet } from './nodes.mjs';
import { hasFolder, recordOf, uploaded } from './sessions.mjs';
import { versionsIn } from './store.mjs';

const MARKERS = ['host', 'path', 'name', 'suffix', 'bytes', 'job', 'hold', 'review'].map(
  (what) => `mark${what}`,
);
const site = await startSite({
  '/markpath': '<a href="/file">file</a>',
  '/file': (_, response) =>
    void response
      .setHeader('content-disposition', 'attachment; filename=markname.marksuffix')
      .end('markbytes'),
});
const fleet = newFleet();
after(() => fleet.stop());
const get = async (key) => (await fleet.s3('GET', key)).body;
const a = await fleet.start('a');
let id;

test('a session with markers in all that it does is held and reviewed', async (t) => {
  await a.identity('filer', { downloads: { allow: true }, profile: { persist: true } });
  const session = await openPage(t, a, {
    identity: 'filer',
    userMetadata: { job: 'markjob' },
    browserSettings: { context: { id: 'default', persist: true } },
  });
  id = session.id;
  await session.page.goto(site.url('markhost.test', '/markpath'));
  await session.page.click('a');
  const route = `/v1/sessions/${id}`;
  await until(async () => (await a.api('GET', `${route}/files`))[0]?.sha256, 'the download');
  await a.release(id);
  await uploaded(fleet, id);
  await a.api('POST', `${route}/hold`, { reason: 'markhold' });
  await a.mustCli(['session', 'review', id, 'fine', '--note', 'markreview']);
  assert.equal((await recordOf(fleet, id)).review.note, 'markreview');
});

test('no object, and no name of one, tells what that session did', async () => {
  assert.equal(await a.stop(), 0);
  const fleetKey = await fleetKeyOf(fleet);
  let [seen, opened] = ['', ''];
  for (const key of await versionsIn(fleet.place)) {
    const body = await get(key);
    seen += `${key} ${body.toString('latin1')}`;
    if (/^(sessions|audit)\//.test(key)) opened += await decrypt(fleetKey, key, body);
    if (key.startsWith('records/'))
      opened += JSON.stringify(await contentOf(fleet, key, JSON.parse(body)));
  }
  for (const marker of [...MARKERS, 'ftypiso', 'BagIt-Version'])
    assert.deepEqual([opened.includes(marker), seen.includes(marker)], [true, false], marker);
});

test('a new node, with only the bucket and the secrets, refuses a changed object and serves the true one', async () => {
  const b = await fleet.start('b');
  const { files } = await recordOf(fleet, id);
  const keyOf = (path) => files.find((file) => file.path === path).key;
  const key = keyOf('data/actions.jsonl');
  const real = await get(key);
  for (const [what, body] of Object.entries({
    swapped: await get(keyOf('data/policy.json')),
    cut: real.subarray(0, -1),
    empty: '',
    longer: Buffer.concat([real, real]),
    decrypted: await decrypt(await fleetKeyOf(fleet), key, real),
  })) {
    await fleet.s3('PUT', key, { body });
    const refused = await b.request('GET', `/v1/sessions/${id}/actions`);
    assert.match(refused.body.message, /actions\.jsonl in the bucket is not what was stored/, what);
    assert.equal(hasFolder(b, id), false);
  }
  await fleet.s3('PUT', key, { body: real });
  await b.assertVerifies(id);

  const verify = async () => (await b.cli(['audit', '--verify', '--node', 'a'])).stdout;
  assert.match(await verify(), /^OK/);
  const segment = (await versionsIn(fleet.place)).find((each) => each.startsWith('audit/a/'));
  const body = await decrypt(await fleetKeyOf(fleet), segment, await get(segment));
  await fleet.s3('DELETE', segment);
  await fleet.s3('PUT', segment.replace('.enc', '.jsonl'), { body });
  assert.match(await verify(), /did not write/);
});
