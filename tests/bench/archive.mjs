// What the archive adds to a real task, and to the memory of a session that receives 1 GB.
import { chromium } from 'playwright-core';
import { sessionProcesses, statusOf } from '../support/processes.mjs';
import { Server, letTimePass } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { TASKS } from '../support/tasks.mjs';
import { QUICK, mb, print, printTimes, takeTurns, time, timing } from './measure.mjs';
import { compare } from './table.mjs';

const MODES = ['off', 'sent', 'full'];
const TARGETS = { sent: 1.03, full: 1.15 };
const server = await Server.start({ args: ['--pool', '1'] });
for (const archive of MODES) await server.identity(archive, { recording: { archive } });

async function inSession(identity, work) {
  const { id, connectUrl } = await server.create({ identity });
  const page = (await chromium.connectOverCDP(connectUrl)).contexts()[0].pages()[0];
  await server.warm();
  const task = await time(() => work(page, id));
  return { task, seal: await time(() => server.release(id)) };
}

for (const [name, { start, run }] of Object.entries(TASKS)) {
  const app = await start();
  let round = 0;
  const samplers = MODES.map((mode) => [
    mode,
    () => inSession(mode, (page) => run(page, app, round++)),
  ]);
  const results = await takeTurns(
    Object.fromEntries(samplers),
    Number(process.env.ROUNDS ?? (QUICK ? 2 : 7)),
  );
  app.stop();
  const tasks = {};
  for (const mode of MODES) {
    tasks[mode] = printTimes(
      `${name}, archive ${mode}: the task`,
      results[mode].map(({ task }) => task),
    );
    printTimes(
      '  its end and seal',
      results[mode].map(({ seal }) => seal),
    );
  }
  for (const [mode, atMost] of Object.entries(TARGETS))
    compare(`${name}, archive ${mode}`, timing, tasks[mode], `at most ${atMost} times off`, {
      name: 'off',
      value: tasks.off,
      atMost,
    });
}

const piece = Buffer.alloc(1e6, 'no two bytes alike? ');
const site = await startSite({
  '/large': async (_, response) => {
    for (let i = 0; i < 1000; i++) await new Promise((resolve) => response.write(piece, resolve));
    response.end();
  },
});
await server.identity('whole', {
  recording: { archive: 'full' },
  limits: { archiveMb: 2000, archiveBodyMb: 2000 },
});
const peakOf = (pid) => 1024 * parseInt(statusOf(pid, 'VmHWM') ?? 0);
for (const identity of ['off', 'full', 'whole']) {
  let peaks;
  const { task, seal } = await inSession(identity, async (page, id) => {
    await page.goto(site.url('a.test'));
    await page.evaluate(async () => (await fetch('/large')).body.pipeTo(new WritableStream()));
    await letTimePass(500);
    const { host, all } = sessionProcesses(id);
    peaks = `host ${mb(peakOf(host.pid))}, largest process ${mb(Math.max(...all.map(({ pid }) => peakOf(pid))))}`;
  });
  print(
    `a response of 1 GB, as the identity "${identity}"`,
    `${Math.round(task)} ms, seal ${Math.round(seal)} ms; peaks: ${peaks}`,
  );
}
await server.stop();
