// The browser pauses an image or a script only if its URL could match a rule.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openPage } from '../../support/clients.mjs';
import { Server } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const server = await Server.start();
after(() => server.stop());
const site = await startSite({
  '/hop': (_, response) => void response.writeHead(302, { location: '/transfer' }).end(),
});

test('no spelling, redirect or rewriting takes an image past a rule', async (t) => {
  const requests = [
    { action: 'block', url: 'bank.test/transfer' },
    { action: 'block', url: 'tracker.test', methods: ['GET'] },
  ];
  await server.identity('ruled', { requests });
  const { page } = await openPage(t, server, { identity: 'ruled' });
  await page.goto(site.url('bank.test'));
  const load = (sources) =>
    page.evaluate(
      (all) =>
        Promise.all(
          all.map((src) => new Promise((onerror) => Object.assign(new Image(), { onerror, src }))),
        ).then(() => {}),
      sources,
    );
  const spellings = ['/transfer', '/TrAnSfEr', '/%74ransfer', '/x/../transfer;a', '/tr\tansfer'];
  const elsewhere = ['TRACKER.test', '%74racker.test.'].map((host) => site.url(host, '/pixel'));
  await load([...spellings, ...elsewhere, '/hop', '/logo']);
  await page.route('**/harmless', (route) =>
    route.continue({ url: site.url('bank.test', '/transfer') }),
  );
  await load(['/harmless']);
  assert.deepEqual(site.requests.map(({ path }) => path).sort(), ['/', '/hop', '/logo']);
});
