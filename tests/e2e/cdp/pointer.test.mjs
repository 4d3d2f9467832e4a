// Pages find a mouse, unless a client emulates a device without one.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { devices } from 'playwright-core';
import puppeteer from 'puppeteer-core';
import { openPage } from '../../support/clients.mjs';
import { Server } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const MOUSE = ['hover: hover', 'any-hover: hover', 'pointer: fine', 'any-pointer: fine'];
const TOUCH = ['hover: none', 'any-hover: none', 'pointer: coarse', 'any-pointer: coarse'];

const site = await startSite({
  '/': () => `<style>ul { display: none } @media (hover: hover) { nav:hover ul { display: block } }</style>
    <nav style="margin-bottom: 300vh">Menu<ul><li>Settings</ul></nav>
    <iframe src="/near"></iframe><iframe src="${site.url('b.test', '/far')}"></iframe>`,
});
const server = await Server.start({ args: ['--pool', '0'] });
after(() => server.stop());

const matching = (frame) =>
  frame.evaluate(
    (queries) => queries.filter((query) => globalThis.matchMedia(`(${query})`).matches),
    [...MOUSE, ...TOUCH],
  );

for (const engine of ['shell', 'full'])
  test(`${engine}: pages and frames can hover, and emulated phones cannot`, async (t) => {
    await server.identity(engine, { browser: { engine } });
    const { browser, page, connectUrl } = await openPage(t, server, { identity: engine });
    for (const tab of [page, await browser.newPage()]) {
      await tab.goto(site.url('a.test'));
      assert.deepEqual(await Promise.all(tab.frames().map(matching)), [MOUSE, MOUSE, MOUSE]);
      await tab.hover('nav');
      assert.ok(await tab.isVisible('li'));
    }

    const phone = await browser.newPage(devices['Pixel 7']);
    for (const host of ['a.test', 'c.test']) {
      await phone.goto(site.url(host));
      await phone.emulateMedia({ colorScheme: 'dark' });
      assert.deepEqual(await Promise.all(phone.frames().map(matching)), [TOUCH, TOUCH, TOUCH]);
      await phone.screenshot({ fullPage: true });
      assert.deepEqual(await Promise.all(phone.frames().map(matching)), [TOUCH, TOUCH, TOUCH]);
    }

    const other = await puppeteer.connect({ browserWSEndpoint: connectUrl });
    const tab = await other.newPage();
    assert.deepEqual(await matching(tab), MOUSE);
    await tab.goto(site.url('a.test'));
    await tab.setViewport({ width: 1000, height: 800 });
    assert.deepEqual(await matching(tab), MOUSE);
    await tab.setViewport({ width: 400, height: 800, hasTouch: true, isMobile: true });
    await tab.screenshot({ fullPage: true });
    assert.deepEqual(await matching(tab), TOUCH);
    await tab.setViewport({ width: 800, height: 600 });
    assert.deepEqual(await matching(tab), MOUSE);
    await other.disconnect();
  });
