// A Playwright client in a process of its own, so that its CPU can be counted: recordVideo passes
// every frame through it. It connects to `connectUrl`, or else launches `executablePath`.
import { once } from 'node:events';
import { setTimeout as letTimePass } from 'node:timers/promises';
import { chromium } from 'playwright-core';

const ACT_MS = 5000;
const [{ connectUrl, executablePath, contextOptions, url, seconds }] = await once(
  process,
  'message',
);
const tell = (message) => Promise.all([once(process, 'message'), process.send(message)]);

const browser = await (connectUrl
  ? chromium.connectOverCDP(connectUrl)
  : chromium.launch({ executablePath }));
const page = connectUrl ? browser.contexts()[0].pages()[0] : await browser.newPage(contextOptions);
await page.goto(url);
await letTimePass(1500);
await tell('ready');

const drawnBefore = await page.evaluate('drawn');
for (let act = 0; act < (seconds * 1000) / ACT_MS; act++)
  await Promise.all([page.mouse.click(640, 360), letTimePass(ACT_MS)]);
await tell({ drawn: (await page.evaluate('drawn')) - drawnBefore });

if (!connectUrl) await page.context().close();
await browser.close();
process.disconnect();
