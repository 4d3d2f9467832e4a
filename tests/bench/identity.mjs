// Starting with a stored login, and what request rules cost.
import fs from 'node:fs';
import { bareTab } from '../support/clients.mjs';
import { Server, sleep } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { bareLaunch, print, report, time } from './measure.mjs';

const images = Array.from({ length: 100 }, (_, i) => `<img src="/image?${i}">`).join('');
const site = await startSite({
  '/many': images,
  '/image': (_, response) => void response.writeHead(204).end(),
});
const server = await Server.start({ args: [] });
const connect = (rest) =>
  bareTab(`ws://127.0.0.1:${server.port}/connect?apiKey=${server.key}&identity=${rest}`);

async function store(name, expression) {
  await server.identity(name, { profile: { persist: true } });
  const client = await connect(name);
  await client.send('Page.navigate', { url: site.url('a.test') }, client.tab);
  await client.evaluate(expression);
  await client.send('Browser.close');
}

async function firstEvaluate(name) {
  await sleep(1200);
  let client;
  const ms = await time(async () =>
    (client = await connect(`${name}&persist=false`)).evaluate('1'),
  );
  await client.send('Browser.close');
  return ms;
}

await store('cookies', 'for (let i = 0; i < 20; i++) document.cookie = `c${i}=${"x".repeat(100)}`');
await store(
  'large',
  `new Promise((resolve) => {
  const opening = indexedDB.open('db');
  opening.onupgradeneeded = () => {
    const items = opening.result.createObjectStore('items');
    const noise = () => crypto.getRandomValues(new Uint8Array(62500));
    for (let i = 0; i < 200; i++) items.put(new Blob([noise(), noise(), noise(), noise()]), i);
  };
  opening.onsuccess = resolve;
})`,
);
const size = fs.statSync(`${server.data}/profiles/large/default/1/site`).size;
await sleep(1000);
const bare = await report('bare Chromium: launch to first evaluate', 11, bareLaunch);
await report('connect to first evaluate, 20 stored cookies', 11, () => firstEvaluate('cookies'));
const large = await report(
  `the same with a stored profile of ${Math.round(size / 1e6)} MB`,
  11,
  () => firstEvaluate('large'),
);
print('  which is, in bare launches', (large / bare).toFixed(2));

for (const [label, requests] of [
  ['without', undefined],
  ['with', [{ url: 'a.test/pay', action: 'block' }]],
]) {
  await server.identity('pages', { requests });
  const client = await connect('pages');
  await sleep(1000);
  await report(`a page of 100 requests, ${label} request rules`, 11, () =>
    time(async () => {
      await client.send('Page.navigate', { url: site.url('a.test', '/many') }, client.tab);
      await client.evaluate(
        'document.readyState === "complete" || new Promise((resolve) => (onload = resolve))',
      );
    }),
  );
  await client.send('Browser.close');
}
await server.stop();
