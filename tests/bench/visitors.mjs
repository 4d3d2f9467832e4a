// Recorded sessions that act at a steady pace, and the check of what they leave.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { letTimePass, mustRun } from '../support/server.mjs';
import { colourChanges } from '../support/video.mjs';
import { time } from './measure.mjs';
import { ACTS, load } from './pages.mjs';

const PATIENCE_MS = 60000;

export async function countFrames(file) {
  const args = ['-count_packets', '-show_entries', 'stream=nb_read_packets', '-of', 'csv=p=0'];
  return parseInt(await mustRun('ffprobe', ['-v', 'error', ...args, file]));
}

/** A session on `url`, which is /form or /moving. It clicks and types by turns. */
export async function startVisitor(vitrine, url, { identity, firstAct = 0 } = {}) {
  const { id, client, close } = await vitrine.create({ identity });
  const lost = client.closed.then(({ reason }) => Promise.reject(new Error(`closed: ${reason}`)));
  lost.catch(() => {});
  /** A command that will never be answered has to fail. */
  const answered = (reply) =>
    Promise.race([
      reply,
      lost,
      letTimePass(PATIENCE_MS, null, { ref: false }).then(() =>
        assert.fail('a command got no answer'),
      ),
    ]);
  await answered(load(client, url));
  let acts = 0;
  return {
    id,
    close,
    /** Returns each command's time. */
    async act() {
      const times = [];
      for (const command of ACTS[(firstAct + acts++) % ACTS.length])
        times.push(await time(() => answered(client.send(...command, client.tab))));
      return times;
    },
    async reload() {
      await answered(load(client, url));
      acts = 0;
    },
    async assertPageSawActs() {
      assert.equal(await answered(client.evaluate('acts')), acts, 'acts that reached the page');
    },
    /** Once it is sealed. Returns the count of frames, which without `decode` is all that is checked. */
    async assertVideo({ decode }) {
      const file = await vitrine.server.video(id);
      const frames = await countFrames(file);
      assert.ok(frames > acts, 'the video has fewer frames than acts');
      if (decode) {
        const changes = await colourChanges(file);
        const shown = changes.filter(({ colour }) => ['red', 'blue'].includes(colour));
        assert.equal(shown.length, acts, 'acts that the video shows');
      }
      fs.rmSync(file);
      return frames;
    },
  };
}

/** Calls `work` every `everyMs` for `ms`, first after `phase` of a period. */
export async function repeat(work, { everyMs, ms, phase = 0 }) {
  const start = performance.now();
  const sleepUntil = (at) => letTimePass(Math.max(0, start + at - performance.now()));
  for (let at = phase * everyMs; at < ms; at += everyMs) {
    await sleepUntil(at);
    await work();
  }
  await sleepUntil(ms);
}
