// What people do through whichever node answers: signing in, rolling back, searching and using a link.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { launchOperator } from '../support/console.mjs';
import { storeLogin, storedLogin } from '../support/logins.mjs';
import { logInAtProvider, startProvider } from '../support/provider.mjs';
import { until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { newFleet } from './nodes.mjs';
import { act, hasFolder, known, list } from './sessions.mjs';

const site = await startSite();
const provider = await startProvider({
  lead: { email: 'lead@company.test', groups: ['platform'] },
});
const oidc = {
  issuer: provider.issuer,
  clientId: 'vitrine',
  groups: [{ group: 'platform', role: 'admin' }],
};
const fleet = newFleet();
after(() => fleet.stop());
const options = { config: { oidc }, args: ['--pool', '1'] };
const [a, b] = await Promise.all([fleet.start('a', options), fleet.start('b', options)]);
await a.identity('clerk', { profile: { persist: true } });

test("a person signs in across two nodes, and their rollback reaches the other node's pool", async (t) => {
  provider.configure([
    { client_id: 'vitrine', token_endpoint_auth_method: 'none', redirect_uris: [`${a.url}/`] },
  ]);
  const browser = await launchOperator();
  t.after(() => browser.close());
  const page = await browser.newPage();
  // As a load balancer might, it begins the sign-in on one node and finishes it on the other.
  await page.route('**/v1/oidc', async (route) =>
    route.fulfill({ response: await route.fetch({ url: `${b.url}/v1/oidc` }) }),
  );
  await page.goto(`${a.url}/#/identities/clerk`);
  await page.getByRole('button', { name: 'Use your company account' }).click();
  await logInAtProvider(page, 'lead');
  await page.getByText('Nothing saved yet').waitFor();
  for (const value of ['old', 'new']) await storeLogin(b, site, 'clerk', value);
  await page.getByRole('button', { name: 'Roll back to version 1' }).click();
  await page.getByRole('button', { name: 'Roll back', exact: true }).click();
  await page.getByText('Rollback to 1 by lead@company.test').waitFor();
  assert.deepEqual(await storedLogin(b, site, 'clerk'), ['sid=old', 'old']);

  const [{ name, value }] = await page.context().cookies(`${a.url}/v1/`);
  const headers = {
    cookie: `${name}=${value}`,
    'x-vitrine-proof': await page.evaluate(() => JSON.parse(localStorage['proofs /']).header),
  };
  const status = async () => (await b.request('GET', '/v1/sign-in', { key: null, headers })).status;
  assert.equal(await status(), 200);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await until(async () => (await status()) === 401, 'the sign-out on the other node');
});

test("another node honours a session's link, finds its words without copying it, and forgets them", async () => {
  const { id } = await a.create({ keepAlive: true });
  const link = await b.api('POST', `/v1/sessions/${id}/links`, { control: true });
  const take = async () =>
    (
      await b.request('POST', `/v1/sessions/${id}/control`, {
        key: link.url.split('#')[1],
        body: { action: 'take' },
      })
    ).status;
  assert.equal(await take(), 200);
  await b.api('DELETE', `/v1/sessions/${id}/links/${link.id}`);
  assert.equal(await take(), 404);
  await a.release(id);
  await known(b, id);
  assert.equal(
    (await list(b, `text=${link.id}`))[0].match.sentence,
    `link:${link.id} took control`,
  );
  assert.ok(!hasFolder(b, id));
  await act(a, id, 'erase');
  const holdsWords = () =>
    ['', '-wal'].some((end) => fs.readFileSync(`${b.data}/search.sqlite${end}`).includes(link.id));
  await until(() => !holdsWords(), 'the words to go');
});
