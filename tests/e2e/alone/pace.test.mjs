// The video's pace. A browser that is starved of processor time draws late, so this runs alone.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openBare } from '../../support/clients.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { Server, letTimePass } from '../../support/server.mjs';
import { MOTION, colourChanges, coloursOf, frameTimes } from '../../support/video.mjs';

const server = await Server.start({ args: ['--pool', '0'] });
after(() => server.stop());
await server.identity('shell');
await server.identity('full', { browser: { engine: 'full' } });

/** The page shows each colour for half a second by itself, long after the last command. */
const flash = (colours) => `(async () => {
  const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  await wait(1200);
  for (const colour of ${JSON.stringify(colours)}) {
    document.body.style.background = colour;
    await new Promise(requestAnimationFrame);
    await wait(500);
  }
})()`;

for (const [identity, kind, script] of [
  ['shell', 'moves all the time', MOTION],
  ['full', 'moves all the time', MOTION],
  ['shell', 'is otherwise still', ''],
]) {
  test(`${identity}: no change of half a second is missing from a page that ${kind}`, async (t) => {
    const colours = Array.from({ length: 9 }, (_, i) => ['red', 'lime', 'blue'][i % 3]);
    const { id, client } = await openBare(t, server, { identity });
    await client.evaluate(script + flash(colours));
    await server.release(id);
    const file = await server.video(id);
    assert.deepEqual(await coloursOf(file), colours);
    const [first, ...later] = (await colourChanges(file)).slice(-colours.length);
    const quiet = (await frameTimes(file)).filter((ms) => ms > first.ms && ms < later.at(-1).ms);
    const perSecond = (1000 * quiet.length) / (later.at(-1).ms - first.ms);
    assert.ok(perSecond < 10, `${perSecond} pictures a second, with their repeats`);
  });
}

test('a frame that a starved browser draws late counts as dropped', async (t) => {
  const { id, client } = await openBare(t, server);
  const { browser } = sessionProcesses(id);
  await client.evaluate(MOTION);
  await letTimePass(1500);
  process.kill(browser.pid, 'SIGSTOP');
  await letTimePass(1500);
  process.kill(browser.pid, 'SIGCONT');
  await letTimePass(700);
  assert.ok((await server.release(id)).usage.droppedFrames > 0);
});
