// The CPU that video adds: a page that never stops moving, clicked every 5 s, recorded and not.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { startProcess, tempFolder } from '../support/server.mjs';
import { probe } from '../support/video.mjs';
import { CHROMIUM, SIZE, startVitrine } from './contenders.mjs';
import { QUICK, figure, mb, print, sum, takeTurns } from './measure.mjs';
import { startPages } from './pages.mjs';
import { compare } from './table.mjs';
import { coresDuring, family, growth, printKinds, total } from './usage.mjs';
import { countFrames } from './visitors.mjs';

const ROUNDS = QUICK ? 1 : 2;
const secondsFor = (recorded) => (recorded && !QUICK ? 10 : 5);
const PLAYER = fileURLToPath(new URL('player.mjs', import.meta.url));

const env = { ...process.env, TMPDIR: tempFolder() };

const urlOf = await startPages();
const vitrine = await startVitrine({ pool: 0 });
await vitrine.identity('unrecorded', { recording: { video: false } });

/** The cores of the player, all below it and `others()`, and the page's own frame rate. */
async function play(options, others = () => []) {
  const player = startProcess(process.execPath, [PLAYER], { env, stdio: [0, 1, 2, 'ipc'] });
  const exited = once(player, 'exit').then(([code]) => assert.equal(code, 0, 'the player failed'));
  const ask = async (message) => {
    player.send(message);
    return (await Promise.race([once(player, 'message'), exited]))[0];
  };
  await ask({ ...options, url: urlOf('/moving') });
  let drawn;
  const cores = await coresDuring(
    () => [...family([player.pid]), ...others()],
    async () => ({ drawn } = await ask('go')),
  );
  player.send('end');
  await exited;
  return { cores, pageFps: drawn / options.seconds };
}

async function describe(file) {
  const { width, height, ms } = await probe(file);
  assert.deepEqual({ width, height }, SIZE);
  return {
    bytesAMinute: (fs.statSync(file).size / ms) * 60000,
    fps: ((await countFrames(file)) / ms) * 1000,
  };
}

async function withPlaywright(recorded) {
  const dir = tempFolder();
  const contextOptions = { viewport: SIZE, ...(recorded && { recordVideo: { dir, size: SIZE } }) };
  const played = await play({
    executablePath: CHROMIUM,
    contextOptions,
    seconds: secondsFor(recorded),
  });
  return { ...played, ...(recorded && (await describe(`${dir}/${fs.readdirSync(dir)[0]}`))) };
}

async function withVitrine(recorded) {
  const identity = recorded ? 'default' : 'unrecorded';
  const { id, connectUrl } = await vitrine.server.create({ identity, keepAlive: true });
  const played = await play({ connectUrl, seconds: secondsFor(recorded) }, vitrine.processes);
  const { usage } = await vitrine.release(id);
  if (usage.droppedFrames) print('Vitrine dropped frames', usage.droppedFrames);
  const video = recorded && (await describe(await vitrine.server.video(id)));
  return { ...played, ...video };
}

const results = await takeTurns(
  {
    'Playwright, unrecorded': () => withPlaywright(false),
    'Playwright, recorded': () => withPlaywright(true),
    'Vitrine, unrecorded': () => withVitrine(false),
    'Vitrine, recorded': () => withVitrine(true),
  },
  ROUNDS,
  0,
);
await vitrine.stop();

const mean = (runs, valueOf) => sum(runs.map(valueOf)) / runs.length;
const cores = (value) => `${value.toFixed(2)} cores`;

function meanCores(name) {
  const runs = results[name];
  const kinds = Object.keys(Object.assign({}, ...runs.map((run) => run.cores)));
  const each = runs.map((run) => total(run.cores).toFixed(2)).join(', ');
  print(name, `${each} cores; the page drew ${figure(mean(runs, (run) => run.pageFps))} frames/s`);
  return Object.fromEntries(kinds.map((kind) => [kind, mean(runs, (run) => run.cores[kind] ?? 0)]));
}

function added(name) {
  const kinds = growth(meanCores(`${name}, unrecorded`), meanCores(`${name}, recorded`));
  const [bytes, fps] = ['bytesAMinute', 'fps'].map((field) =>
    mean(results[`${name}, recorded`], (run) => run[field]),
  );
  print(
    '  added by video',
    `${cores(total(kinds))}; ${figure(fps)} frames/s, ${mb(bytes)} a minute`,
  );
  printKinds(kinds, (value) => value.toFixed(2));
  return { cores: total(kinds), bytes };
}

const [theirs, ours] = [added('Playwright'), added('Vitrine')];
compare(
  'CPU added by video: a page that never stops moving, one action every 5 s',
  cores,
  ours.cores,
  "a third of `recordVideo`'s, at equal size",
  { name: '`recordVideo`', value: theirs.cores, atMost: 1 / 3 },
);
compare('a minute of that video', mb, ours.bytes, '', {
  name: '`recordVideo`',
  value: theirs.bytes,
});
