// Exporting and verifying a large session, and how well the log fits the video.
import fs from 'node:fs';
import { bareTab } from '../support/clients.mjs';
import { descendants, statusOf } from '../support/processes.mjs';
import { BIN, Server, letTimePass, mustRun, run, tempFolder, until } from '../support/server.mjs';
import { colourPage, startSite } from '../support/site.mjs';
import { colourChanges } from '../support/video.mjs';
import { print, report, time } from './measure.mjs';

const piece = Buffer.alloc(1e7, 'no two bytes alike? ');
const site = await startSite({
  '/flip': colourPage(
    'white',
    '<button style="width: 99px; height: 99px" onclick="document.body.style.background = (window.on = !window.on) ? `red` : `blue`">',
  ),
  '/large': async (_, response) => {
    response.setHeader('content-disposition', 'attachment; filename=large.bin');
    for (let i = 0; i < 100; i++) await new Promise((resolve) => response.write(piece, resolve));
    response.end();
  },
});
const server = await Server.start({ args: ['--pool', '0'] });
await server.identity('bench');

async function visit(path, work) {
  const { id, connectUrl } = await server.create({ identity: 'bench', userMetadata: { job: 'x' } });
  const client = await bareTab(connectUrl);
  await client.send('Page.navigate', { url: site.url('a.test', path) }, client.tab);
  await work(client, id);
  await server.release(id);
  return id;
}

const flipped = await visit('/flip', async (client) => {
  for (let i = 0; i < 20; i++) {
    await letTimePass(300);
    for (const type of ['mousePressed', 'mouseReleased'])
      await client.send(
        'Input.dispatchMouseEvent',
        { type, x: 50, y: 50, button: 'left', clickCount: 1 },
        client.tab,
      );
  }
});
const changes = (await colourChanges(await server.video(flipped))).slice(1);
const clicks = await server.log(flipped, 'click');
await report("from a click's ms to its picture in the video", 20, (i) =>
  Math.abs(changes[i].ms - clicks[i].ms),
);

const large = await visit('/large', (_, id) =>
  until(async () => (await server.log(id, 'download')).length, 'the download', 300000),
);
const bundle = `${tempFolder()}/large.zip`;
let peakKib = 0;
const watch = setInterval(() => {
  for (const { pid } of [server.process, ...descendants(server.process.pid)])
    peakKib = Math.max(peakKib, parseInt(statusOf(pid, 'VmHWM')) || 0);
}, 250);
async function measured(...args) {
  const { status, stderr } = await run('/usr/bin/time', ['-f', '%M', BIN, ...args], {
    env: { VITRINE_DATA: server.data },
  });
  if (status !== 0) throw new Error(stderr);
  peakKib = Math.max(peakKib, parseInt(stderr));
}
const exporting = await time(() => measured('export', large, '-o', bundle));
clearInterval(watch);
const verifying = await time(() => measured('verify', bundle));
const hashing = await time(() => mustRun('sha256sum', [bundle]));
const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
print(
  `a session of ${(fs.statSync(bundle).size / 1e9).toFixed(1)} GB: export, verify, sha256sum`,
  [exporting, verifying, hashing].map(seconds).join(', '),
);
print(
  '  export and verify over sha256sum; the largest process',
  `${((exporting + verifying) / hashing).toFixed(2)}; ${Math.round(peakKib / 1000)} MB`,
);

await server.stop();
