// Starting with a large stored profile.
import fs from 'node:fs';
import { startBare, startVitrine } from './contenders.mjs';
import { QUICK, print, race, time } from './measure.mjs';
import { load, startPages } from './pages.mjs';
import { settle } from './usage.mjs';

const urlOf = await startPages();
const vitrine = await startVitrine();
await vitrine.identity('large', { profile: { persist: true } });
const { client, close } = await vitrine.create({ identity: 'large' });
await load(client, urlOf('/'));
await client.evaluate(`new Promise((resolve) => {
  const opening = indexedDB.open('db');
  opening.onupgradeneeded = () => {
    const items = opening.result.createObjectStore('items');
    const noise = () => crypto.getRandomValues(new Uint8Array(62500));
    for (let i = 0; i < 200; i++) items.put(new Blob([noise(), noise(), noise(), noise()]), i);
  };
  opening.onsuccess = resolve;
})`);
await close();
const { size } = fs.statSync(`${vitrine.server.data}/profiles/large/default/1/site`);

const firstEvaluate = (open) => async () => {
  await vitrine.warm();
  await settle();
  let session;
  const ms = await time(async () => (session = await open()).client.evaluate('1'));
  await session.close();
  return ms;
};
const times = await race(
  `connect to first evaluate, with a stored profile of ${Math.round(size / 1e6)} MB`,
  {
    'bare Chromium, with none': firstEvaluate(startBare().open),
    Vitrine: firstEvaluate(() => vitrine.open('&identity=large&persist=false')),
  },
  QUICK ? 3 : 11,
);
const launches = times.Vitrine.median / times['bare Chromium, with none'].median;
print('  which is, in bare launches', launches.toFixed(2));
await vitrine.stop();
