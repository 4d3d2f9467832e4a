// Recorded sessions at once, each acting every 10 s: how cost grows from 1 to 10 to 100.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import os from 'node:os';
import { letTimePass } from '../support/server.mjs';
import { startVitrine } from './contenders.mjs';
import { QUICK, figure, mb, print, sum, summarize, time, timing } from './measure.mjs';
import { startPages } from './pages.mjs';
import { printMarkdown, row } from './table.mjs';
import { coresDuring, growth, memory, printKinds, scratchBytes, settle, total } from './usage.mjs';
import { repeat, startVisitor } from './visitors.mjs';

const GOAL = { sessions: 300, p95Ms: 250 };
const MOST = Number(process.env.SESSIONS ?? (QUICK ? 20 : 100));
assert.ok(Number.isInteger(MOST) && MOST > 0 && MOST <= 1000, 'SESSIONS has to be from 1 to 1000');
const COUNTS = [...(QUICK ? [] : [1, 10]).filter((count) => count < MOST), MOST];
const secondsFor = (count) => (!QUICK && count === MOST ? 30 : 20);
const DECODED_VIDEOS = QUICK ? 2 : 5;

const urlOf = await startPages();
const vitrine = await startVitrine({ pool: 0, maxSessions: MOST });
const visitors = [];
const failures = [];
const noted = (work) => work.catch((failure) => void failures.push(failure));

/** Random, so that acts collide as independent agents' would, and the same in every run. */
const phaseOf = (i) => createHash('sha256').update(`${i}`).digest().readUInt16BE() / 2 ** 16;

async function inLanes(lanes, items, work) {
  const queue = items.entries();
  const lane = async () => {
    for (const [i, item] of queue) await noted(work(item, i));
  };
  await Promise.all(Array.from({ length: lanes }, lane));
}

const lines = [];
let latency;
for (const count of COUNTS) {
  const further = Array(count - visitors.length).fill();
  const starting = await time(() =>
    inLanes(2, further, async (_, i) =>
      visitors.push(await startVisitor(vitrine, urlOf('/form'), { firstAct: i })),
    ),
  );
  print(`${further.length} started and loaded, 2 at a time`, `${figure(starting / 1000)} s`);
  await settle();
  const times = [];
  const pace = { everyMs: 10000, ms: secondsFor(count) * 1000 };
  const keepActing = (visitor, i) =>
    noted(repeat(async () => times.push(...(await visitor.act())), { ...pace, phase: phaseOf(i) }));
  const cores = await coresDuring(vitrine.processes, () => Promise.all(visitors.map(keepActing)));
  const processes = vitrine.processes();
  const pss = memory(processes);
  assert.ok(times.length, failures[0]);
  latency = summarize(times);
  print(`${count} at once: a command`, `${timing(latency)}, of ${latency.runs}`);
  print('  CPU of each', `${figure((total(cores) / count) * 1000)} ms/s`);
  printKinds(growth({}, cores, count / 1000), figure);
  print('  PSS of each', mb(total(pss) / count));
  printKinds(growth({}, pss, count), mb);
  lines.push([
    ...[count, mb(total(pss)), mb(total(pss) / count), mb(scratchBytes(processes))],
    ...[total(cores).toFixed(3), timing(latency), failures.length],
  ]);
}

await letTimePass(1000);
await inLanes(4, visitors, (visitor) => visitor.assertPageSawActs());
const dropped = [];
const sealing = await time(() =>
  inLanes(4, visitors, async ({ close }) => dropped.push((await close()).usage.droppedFrames)),
);
print(
  `${dropped.length} released and sealed, 4 at a time`,
  `${figure(sealing / 1000)} s; ${sum(dropped)} dropped frames`,
);
const decodeEvery = Math.ceil(MOST / DECODED_VIDEOS);
const frames = [];
await inLanes(2, visitors, async (visitor, i) =>
  frames.push(await visitor.assertVideo({ decode: i % decodeEvery === 0 })),
);
print(`${frames.length} have their acts on video`, `median ${summarize(frames).median} frames`);

printMarkdown(['Sessions', 'PSS', 'PSS of each', 'tmpfs', 'Cores', 'A command', 'Failures'], lines);
const missed = failures.length > 0 || latency.p95 >= GOAL.p95Ms;
row(`recorded sessions at once on ${os.availableParallelism()} cores, each acting every 10 s`, {
  vitrine: `${MOST}, with ${failures.length} failures; a command ${timing(latency)}`,
  target: `${GOAL.sessions}, with no failure and a p95 command under ${GOAL.p95Ms} ms`,
  met: missed || MOST >= GOAL.sessions ? !missed : undefined,
});
await noted(vitrine.stop());
for (const failure of failures.slice(0, 10)) console.error(`Failed: ${failure.message}`);
if (failures.length) process.exitCode = 1;
