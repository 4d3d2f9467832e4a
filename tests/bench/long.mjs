// How the cost of one session grows from 1 minute to 10. Four kinds run at once, each on a server
// of its own.
import { startVitrine } from './contenders.mjs';
import { QUICK, figure, mb } from './measure.mjs';
import { startPages } from './pages.mjs';
import { printMarkdown } from './table.mjs';
import { coresDuring, family, isChromium, memory, scratchBytes, total } from './usage.mjs';
import { repeat, startVisitor } from './visitors.mjs';

const MARK_SECONDS = QUICK ? [10, 30] : [60, 300, 600];
const KINDS = [
  { name: 'idle', path: '/form', everyMs: 10000, work() {} },
  { name: 'an act every 10 s', path: '/form', everyMs: 10000, work: ({ act }) => act() },
  {
    name: 'a page load and an act every 10 s',
    path: '/form',
    everyMs: 10000,
    work: ({ reload, act }) => reload().then(act),
  },
  { name: 'moving, an act every 5 s', path: '/moving', everyMs: 5000, work: ({ act }) => act() },
];

const urlOf = await startPages();
const runs = [];
for (const kind of KINDS) {
  const vitrine = await startVitrine({ pool: 0 });
  await vitrine.identity('long', { limits: { idleSeconds: 900 } });
  const visitor = await startVisitor(vitrine, urlOf(kind.path), { identity: 'long' });
  const processes = () => family([vitrine.server.process.pid]);
  runs.push({ ...kind, vitrine, visitor, processes, lines: [] });
}

async function advance({ name, everyMs, work, vitrine, visitor, processes, lines }, from, to) {
  const cores = await coresDuring(processes, () =>
    repeat(() => work(visitor), { everyMs, ms: (to - from) * 1000 }),
  );
  const size = async (what) =>
    (await vitrine.server.bytes(`/v1/sessions/${visitor.id}/${what}`)).length;
  const kb = (bytes) => `${figure(bytes / 1000)} kB`;
  const pss = memory(processes());
  lines.push([
    ...[name, `${to} s`, mb(total(pss)), mb(total(pss, (kind) => !isChromium(kind)))],
    ...[mb(scratchBytes(processes())), `${figure(total(cores) * 1000)} ms/s`],
    ...[kb(await size('actions')), kb(await size('video'))],
  ]);
}

for (const [i, seconds] of MARK_SECONDS.entries())
  await Promise.all(runs.map((run) => advance(run, MARK_SECONDS[i - 1] ?? 0, seconds)));
printMarkdown(
  ['Session', 'After', 'PSS', 'outside Chromium', 'tmpfs', 'CPU since the last', 'Log', 'Video'],
  runs.flatMap(({ lines }) => lines),
);
for (const { vitrine, visitor } of runs) {
  await visitor.assertPageSawActs();
  await visitor.close();
  await visitor.assertVideo({ decode: false });
  await vitrine.stop();
}
