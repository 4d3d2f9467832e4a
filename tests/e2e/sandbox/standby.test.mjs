// limits.standbySeconds: what freezes a browser, what wakes it, and what keeps it awake.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openPage } from '../../support/clients.mjs';
import { sessionProcesses, statusOf } from '../../support/processes.mjs';
import { Server, letTimePass, until } from '../../support/server.mjs';
import { colourPage, startSite } from '../../support/site.mjs';
import { colourAt, frameTimes } from '../../support/video.mjs';

const server = await Server.start();
after(() => server.stop());
await server.identity('thrifty', { limits: { standbySeconds: 1 }, profile: { persist: true } });

let answer;
const site = await startSite({
  '/moving': colourPage(
    'red',
    `<p id=count></p><button onclick="document.body.style.background = 'blue'">Blue</button><script>
      let drawn = 0;
      requestAnimationFrame(function draw() {
        count.textContent = ++drawn;
        requestAnimationFrame(draw);
      });
      document.cookie = 'seen=yes; max-age=600';
    </script>`,
  ),
  '/slow': () => new Promise((resolve) => (answer = resolve)),
});

function isFrozen(id) {
  const { browser, renderers } = sessionProcesses(id);
  return [browser, ...renderers].every(({ pid }) => /^T/.test(statusOf(pid, 'State')));
}
const frozen = (id) => until(() => isFrozen(id), 'standby');

test('an unused browser is frozen, and the next command finds its page as it was', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'thrifty' });
  await page.goto(site.url('a.test', '/moving'));
  await frozen(id);
  await letTimePass(2500); // longer than the host waits between two readings of the cookies
  assert.equal((await server.log(id, 'wake')).length, 0);
  await page.click('button');
  assert.ok((await page.evaluate('drawn')) > 0);
  await frozen(id);

  const record = await server.release(id);
  assert.equal(record.status, 'COMPLETED');
  assert.ok(record.context.savedVersion, 'a frozen session still saves its profile');
  const log = await server.log(id);
  const standby = log.findIndex(({ type }) => type === 'standby');
  assert.deepEqual(
    log.slice(standby + 1, standby + 3).map(({ type }) => type),
    ['wake', 'command'],
  );
  assert.ok(log[standby + 1].frozenMs >= 2500);
  const video = await server.video(id);
  assert.equal(await colourAt(video, log[standby].ms + 1500), 'red');
  assert.equal(await colourAt(video, log.findLast(({ type }) => type === 'standby').ms), 'blue');
  const lastWake = log.findLast(({ type }) => type === 'wake');
  assert.ok((await frameTimes(video)).at(-1) > lastWake.ms, 'the video ends with a new picture');
  await server.assertVerifies(id);
});

test('a command that waits, a request under way and a viewer each keep it awake', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'thrifty' });
  await page.goto(site.url('a.test'));
  await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 1500)));

  const response = page.waitForResponse('**/slow');
  await page.evaluate(() => void fetch('/slow').then((slow) => slow.text()));
  await letTimePass(1500);
  const [{ seq }] = await server.log(id, 'navigate');
  const since = (await server.log(id, 'standby')).filter((entry) => entry.seq > seq);
  assert.deepEqual(since, []);
  answer('done');
  await response;

  await frozen(id);
  await server.bytes(`/v1/sessions/${id}/screen`);
  await until(() => !isFrozen(id), 'the wake');
  await letTimePass(1500);
  assert.ok(!isFrozen(id));
});
