// Stagehand 4 runs as an extension. With no model and no telemetry given, it calls nothing outside.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { localBrowser, Stagehand } from 'stagehand4';
import { Server } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';

const PACKAGE = fileURLToPath(
  new URL('node_modules/stagehand4/dist/assets/stagehand-extension.zip', import.meta.url),
);
let server, site;

before(async () => {
  server = await Server.start({ args: ['--pool', '0'] });
  site = await startSite({
    '/order': `<title>Order</title><form action=/done method=post><input name=item aria-label=Item>
               <button>Send</button></form>`,
    '/done': (request) => `<title>Done</title><h1>Got ${request.body}</h1>`,
  });
  await server.identity('hand', {
    browser: { engine: 'full' },
    cookies: { reveal: true },
    recording: { commands: 'full' },
  });
});
after(() => server.stop());

test('without its extension, Stagehand 4 is told what the admin has to do', async () => {
  const { id, connectUrl } = await server.create({ identity: 'hand' });
  await assert.rejects(localBrowser.connect({ cdpUrl: connectUrl }), /extension install.*--drive/);
  await server.release(id);
});

for (const where of ['its own URL', 'extensionCdpUrl'])
  test(`Stagehand 4 fills in a form, under the policy and in the evidence, by ${where}`, async () => {
    await server.mustCli([
      'extension',
      'install',
      'hand',
      PACKAGE,
      '--name',
      'stagehand',
      '--drive',
    ]);
    const { id, connectUrl } = await server.create({ identity: 'hand' });
    const more = where === 'extensionCdpUrl' && {
      [where]: `ws://localhost${new URL(connectUrl).pathname}`,
    };
    const browser = await localBrowser.connect({ cdpUrl: connectUrl, ...more });
    const stagehand = await Stagehand.create({ browser });
    const [page] = await browser.context.pages();
    await page.goto(site.url('shop.test', '/order'));
    await page.locator('input').fill('tea');
    await page.locator('button').click();
    await page.waitForSelector('h1');
    assert.equal(await page.locator('h1').textContent(), 'Got item=tea');
    const second = await browser.context.newPage();
    await second.goto(site.url('shop.test', '/order'));
    assert.match(JSON.stringify(await second.snapshot()), /button: Send/);
    await second.goto(site.url('localhost', '/barred')).catch(() => {});
    await stagehand.close();
    await browser.close();

    const session = await server.sealed(id);
    assert.equal(session.status, 'COMPLETED');
    assert.equal(session.browser.extensions[0].title, 'Stagehand Runtime');
    assert.equal(site.seen('/barred').length, 0);
    const log = await server.log(id);
    const of = (type) => log.filter((entry) => entry.type === type);
    assert.ok(of('client.connect').some((entry) => entry.extension === 'stagehand'));
    assert.ok(of('click').length);
    const hosts = new Set(of('egress').map((entry) => `${entry.verdict} ${entry.host}`));
    assert.deepEqual([...hosts], ['allow shop.test', 'deny localhost']);
    assert.deepEqual(
      of('command').filter((entry) => entry.refused),
      [],
    );
    assert.ok(
      !JSON.stringify(log).includes(connectUrl.split('/').pop()),
      'the token is in the log',
    );
    await server.assertVerifies(id);
  });
