// Metrics, the server's log, and what a session has used.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openBare } from '../../support/clients.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { Server, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite({ '/big': 'x'.repeat(500000) });
const server = await Server.start();
after(() => server.stop());
await server.identity('busy', { profile: { persist: true } });

async function metrics() {
  const lines = String(await server.bytes('/metrics'))
    .split('\n')
    .filter((line) => /^vitrine_/.test(line));
  return Object.fromEntries(
    lines
      .map((line) => line.slice('vitrine_'.length).split(' '))
      .map(([name, value]) => [name, Number(value)]),
  );
}

test("a session's usage and the metrics follow what it does, while it runs", async (t) => {
  await server.warm();
  assert.deepEqual(
    await metrics().then((now) => [
      now.pool_ready,
      now.refusals_total,
      now.session_start_seconds_count,
    ]),
    [1, 0, 0],
  );
  const { id, client } = await openBare(t, server, { identity: 'busy' });
  const before = (await server.get(id)).usage;
  await client.send('Page.navigate', { url: site.url('a.test', '/big') }, client.tab);
  await until(() => client.evaluate('document.body?.textContent.length === 500000'), 'the page');
  await client.evaluate(
    `window.kept = new Uint8Array(300e6).fill(1); fetch('https://denied.invalid').catch(() => {})`,
  );
  await until(async () => (await metrics()).refusals_total > 0, 'the refusal');
  assert.equal((await metrics())['sessions{state="running"}'], 1);
  await client.evaluate('kept = null');

  const { usage } = await server.release(id);
  assert.ok(
    usage.peakMemoryBytes > before.peakMemoryBytes + 280e6 && usage.peakMemoryBytes < 2e9,
    JSON.stringify(usage),
  );
  assert.ok(usage.cpuSeconds > before.cpuSeconds && before.cpuSeconds > 0);
  assert.ok(usage.bytesReceived > 500000);
  const now = await metrics();
  assert.deepEqual(
    [
      now['sessions{state="running"}'],
      now['sessions_ended_total{reason="released"}'],
      now['session_start_seconds_bucket{le="+Inf"}'],
      now.refusals_total,
      now.received_bytes_total,
      now.commands_total,
    ],
    [0, 1, 1, usage.refusals, usage.bytesReceived, usage.commands],
  );
  for (const line of String(await server.bytes('/metrics'))
    .trimEnd()
    .split('\n'))
    assert.match(
      line,
      /^(# HELP \w+ .+|# TYPE \w+ (counter|gauge|histogram)|\w+({\w+="[^"\\]*"})? [\d.e+-]+)$/,
    );

  const events = server.output
    .split('\n')
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line));
  assert.deepEqual(
    events
      .filter(({ session }) => session === id)
      .map(({ level, event, identity, endReason }) => [level, event, identity, endReason]),
    [
      ['info', 'session.start', 'busy', undefined],
      ['info', 'session.end', 'busy', 'released'],
    ],
  );
});

test('frames that a stopped recorder misses are counted', async (t) => {
  const { id, client } = await openBare(t, server);
  const { recorder } = sessionProcesses(id);
  process.kill(recorder.pid, 'SIGSTOP');
  await client.evaluate(
    `document.body.innerHTML = '<canvas width=1280 height=720>';
    const pen = document.querySelector('canvas').getContext('2d'), noise = pen.createImageData(1280, 720);
    setInterval(() => {
      for (let at = 0; at < noise.data.length; at += 65536) crypto.getRandomValues(noise.data.subarray(at, at + 65536));
      pen.putImageData(noise, 0, 0);
    }, 100)`,
  );
  await until(async () => (await server.get(id)).usage.droppedFrames, 'a gap').finally(() =>
    process.kill(recorder.pid, 'SIGCONT'),
  );
  const { usage } = await server.release(id);
  assert.ok(usage.droppedFrames > 0);
  assert.equal((await metrics()).dropped_frames_total, usage.droppedFrames);
});
