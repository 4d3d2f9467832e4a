// Flags, reviews, learned policies and pauses, across nodes.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { bareTab } from '../support/clients.mjs';
import { until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { newFleet } from './nodes.mjs';
import { known, list } from './sessions.mjs';

const site = await startSite();
const fleet = newFleet();
after(() => fleet.stop());
const [a, b] = await Promise.all([fleet.start('a'), fleet.start('b')]);
await a.identity('clerk', { requests: [{ url: 'erp.test/*', action: 'flag' }] });

test('another node finds a flagged session, marks it, and learns from it only then', async () => {
  const { id, connectUrl } = await a.create({ identity: 'clerk' });
  const client = await bareTab(connectUrl);
  await client.send('Page.navigate', { url: site.url('erp.test') }, client.tab);
  await until(async () => (await list(b, 'review=pending'))[0]?.status === 'RUNNING', 'the flag');
  await a.release(id);
  await known(b, id);
  assert.equal((await b.request('POST', '/v1/identities/clerk/learn')).status, 404);
  await b.api('POST', `/v1/sessions/${id}/review`, { verdict: 'fine' });
  const { policy } = await b.api('POST', '/v1/identities/clerk/learn');
  assert.deepEqual(policy.egress.allow, [`erp.test:${site.port}`]);
  await until(async () => (await list(a, 'review=fine&flagged=true')).length, 'the review');
});

test('a pause ends sessions on every node, even if it is lifted before a node looks', async () => {
  for (const isLifted of [false, true]) {
    const { id } = await b.create({ identity: 'clerk', keepAlive: true });
    await a.api('POST', '/v1/identities/clerk/pause');
    if (isLifted) await a.api('POST', '/v1/identities/clerk/resume');
    assert.equal((await b.sealed(id)).endReason, 'identityPaused');
    const { status } = await b.request('POST', '/v1/sessions', { body: { identity: 'clerk' } });
    assert.equal(status, isLifted ? 201 : 403);
    await b.api('POST', '/v1/identities/clerk/resume');
  }
});
