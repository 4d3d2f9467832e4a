// The host holds each new tab and worker until it is ready to log it. That must hang no client.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import { bareTab, openPage } from '../../support/clients.mjs';
import { Server, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite({
  '/service.js': `onfetch = (event) => {
    if (event.request.url.endsWith('/ask')) event.respondWith(fetch('/answer'));
  }`,
  '/answer': 'from the worker',
  '/shared.js': 'onconnect = ({ ports }) => (ports[0].postMessage("started"), close())',
  '/worker.js': 'postMessage("started")',
});
const server = await Server.start();
after(() => server.stop());
const home = site.url('localhost');
const options = { timeout: 60000 };

async function register(page) {
  await page.goto(home);
  await page.evaluate(async () => {
    await navigator.serviceWorker.register('/service.js');
    await navigator.serviceWorker.ready;
  });
  await page.reload();
}
const ASK = 'fetch("/ask").then((response) => response.text())';

const egress = { allow: [`localhost:${site.port}`] };
for (const engine of ['shell', 'full'])
  await server.identity(engine, { browser: { engine }, egress });

for (const engine of ['shell', 'full']) {
  test(
    `${engine}: a client hears of a blank popup that shows a dialog at once`,
    options,
    async (t) => {
      const { id, context, page } = await openPage(t, server, { identity: engine });
      await page.goto(home);
      context.on('dialog', (dialog) => dialog.accept(`${dialog.message()} answer`));
      const [popup, answer] = await Promise.all([
        page.waitForEvent('popup'),
        page.evaluate('window.open("").prompt("the")'),
      ]);
      assert.deepEqual([popup.url(), answer], ['about:blank', 'the answer']);
      assert.equal((await server.log(id, 'tab.open')).at(-1).opener, 1);
    },
  );

  test(
    `${engine}: a stopped service worker starts again for any later client`,
    options,
    async (t) => {
      const session = await openPage(t, server, { identity: engine, keepAlive: true });
      await register(session.page);
      const cdp = await session.context.newCDPSession(session.page);
      await cdp.send('ServiceWorker.enable');
      await cdp.send('ServiceWorker.stopAllWorkers');
      await session.browser.close();

      const browser = await chromium.connectOverCDP(session.connectUrl);
      assert.equal(await browser.contexts()[0].pages()[0].evaluate(ASK), 'from the worker');
      await browser.close();

      const client = await bareTab(session.connectUrl);
      await client.send('ServiceWorker.enable', {}, client.tab);
      await client.send('ServiceWorker.stopAllWorkers', {}, client.tab);
      assert.equal(await client.evaluate(ASK), 'from the worker');
      await server.release(session.id);
      const logged = await server.log(session.id, 'request');
      assert.equal(logged.filter(({ url }) => url.endsWith('/answer')).length, 2);
    },
  );
}

test('a shared worker that has closed starts again', options, async (t) => {
  const { page } = await openPage(t, server, { identity: 'shell' });
  await page.goto(home);
  for (let round = 0; round < 3; round++) {
    const started = page.evaluate(`new Promise((resolve) => {
      const timer = setInterval(() => (new SharedWorker('/shared.js').port.onmessage = ({ data }) =>
        resolve(data, clearInterval(timer))), 100);
    })`);
    assert.equal(await started, 'started');
  }
});

test(
  'a worker waits for a client that asked for that, but not once it has gone',
  options,
  async (t) => {
    const { browser, connectUrl, page } = await openPage(t, server, { identity: 'shell' });
    await page.goto(home);
    const client = await bareTab(connectUrl);
    const wait = { autoAttach: true, waitForDebuggerOnStart: true, flatten: true };
    await client.send('Target.setAutoAttach', wait, client.tab);
    await browser.close();
    await client.evaluate('void (new Worker("/worker.js").onmessage = () => fetch("/started"))');
    const waiting = () => client.events.filter(({ params }) => params.waitingForDebugger);
    await until(() => waiting().length, 'the worker');
    // A second worker, which is let go, shows that the first has had the time to run.
    await client.evaluate('void (new Worker("/worker.js").onmessage = () => fetch("/second"))');
    const second = await until(() => waiting()[1], 'the second worker');
    await client.send('Runtime.runIfWaitingForDebugger', {}, second.params.sessionId);
    await until(() => site.seen('/second').length, 'the second worker to run');
    assert.equal(site.seen('/started').length, 0);
    client.socket.terminate();
    await until(() => site.seen('/started').length, 'the worker to run');
  },
);
