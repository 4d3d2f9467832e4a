// What the archive adds to a real task, and to the memory of a session that receives 1 GB.
import { sessionProcesses, statusOf } from '../support/processes.mjs';
import { Server, letTimePass } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { mb, print } from './measure.mjs';
import { inSession, timeTasks } from './tasks.mjs';

const server = await Server.start({ args: ['--pool', '1'] });
for (const archive of ['off', 'sent', 'full'])
  await server.identity(archive, { recording: { archive } });
await timeTasks(server, 'archive', { sent: 1.03, full: 1.15 });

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
  const { task, seal } = await inSession(server, identity, async (page, id) => {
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
