// How fast a session starts and ends, and what an idle server holds.
import { chromium } from 'playwright-core';
import { bareTab } from '../support/clients.mjs';
import { readProc, statusOf } from '../support/processes.mjs';
import { Server, sleep } from '../support/server.mjs';
import { bareLaunch, print, report, time } from './measure.mjs';

const connectUrl = (server) => `ws://127.0.0.1:${server.port}/connect?apiKey=${server.key}`;

async function firstEvaluate(server) {
  let client;
  const ms = await time(async () => {
    client = await bareTab(connectUrl(server));
    await client.evaluate('1');
  });
  await client.send('Browser.close');
  return ms;
}

async function settled(server) {
  await server.warm(2);
  await sleep(300);
}

function printMemory(name, { process: { pid } }) {
  const mb = (kib) => `${((parseInt(kib) * 1024) / 1e6).toFixed(1)} MB`;
  const pss = readProc(pid, 'smaps_rollup').match(/^Pss:\s*(\d+)/m)[1];
  print(name, `RSS ${mb(statusOf(pid, 'VmRSS'))}   PSS ${mb(pss)}`);
}

await report('bare Chromium: launch to first evaluate', 15, bareLaunch);

const cold = await Server.start({ args: ['--pool', '0'] });
await report('connect to first evaluate, pool empty', 15, () => firstEvaluate(cold));
await cold.stop();

const server = await Server.start({ args: [] });
await settled(server);
printMemory('idle server process', server);
await report('connect to first evaluate, from the pool', 30, async () => {
  await settled(server);
  return firstEvaluate(server);
});
await report("the same with Playwright's connectOverCDP", 15, async () => {
  await settled(server);
  let browser;
  const ms = await time(async () => {
    browser = await chromium.connectOverCDP(connectUrl(server));
    await browser.contexts()[0].pages()[0].evaluate('1');
  });
  await browser.close();
  return ms;
});
await report('release, until sealed', 15, async () => {
  const { id } = await server.create();
  await settled(server);
  return time(() => server.release(id));
});
const client = await bareTab(connectUrl(server));
await settled(server);
await report('command round trip', 2000, () => time(() => client.evaluate('1')));
await client.send('Browser.close');
printMemory('idle server process, after those 61 sessions', server);
await server.stop();
