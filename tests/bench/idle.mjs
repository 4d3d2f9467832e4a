// The CPU of sessions that show a still page to a silent client, by the scheduler's nanoseconds.
import { letTimePass } from '../support/server.mjs';
import { startBare, startBrowserless, startVitrine } from './contenders.mjs';
import { QUICK, print } from './measure.mjs';
import { load, startPages } from './pages.mjs';
import { row } from './table.mjs';
import { growth, isChromium, printKinds, threadGrowth, threadTimes, total } from './usage.mjs';

const SESSIONS = 3;
const [REST_SECONDS, SECONDS] = QUICK ? [12, 15] : [15, 20];
// Below this, top shows 0.0%.
const MEASURABLE_MS_A_SECOND = 0.5;

const urlOf = await startPages();
const contenders = Object.entries({
  bare: startBare(),
  browserless: await startBrowserless(),
  Vitrine: await startVitrine({ pool: 0 }),
}).filter(([, contender]) => contender);

const sessions = [];
for (let i = 0; i < SESSIONS; i++)
  for (const [, contender] of contenders) {
    sessions.push(await contender.open());
    await load(sessions.at(-1).client, urlOf('/form'));
  }

const look = () => contenders.map(([, contender]) => threadTimes(contender.processes()));
await letTimePass(REST_SECONDS * 1000);
const before = look();
await letTimePass(SECONDS * 1000);
const after = look();

const rate = (ms) => `${ms.toFixed(3)} ms/s`;
const used = {};
contenders.forEach(([name], i) => {
  const each = (field, unit) =>
    growth({}, threadGrowth(before[i], after[i], field), unit * SESSIONS * SECONDS);
  const [ms, turns] = [each('ns', 1e6), each('turns', 1)];
  used[name] = { all: total(ms), own: total(ms, (kind) => !isChromium(kind)) };
  print(
    `${name}: CPU of an idle session`,
    `${rate(total(ms))}, of which Chromium ${rate(total(ms, isChromium))}; ` +
      `${total(turns).toFixed(1)} wake-ups a second`,
  );
  printKinds(ms, rate);
});
for (const session of sessions) await session.close();
for (const [, contender] of contenders) await contender.stop();

const { Vitrine: vitrine, ...peers } = used;
row('CPU of an idle session', {
  peer: Object.entries(peers)
    .map(([name, { all }]) => `${name} ${rate(all)}`)
    .join('; '),
  vitrine: `${rate(vitrine.all)}, of which ${rate(vitrine.own)} is outside Chromium`,
  target: `none that can be measured: under ${MEASURABLE_MS_A_SECOND} ms/s`,
  met: vitrine.all < MEASURABLE_MS_A_SECOND,
});
