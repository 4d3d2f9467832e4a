// What it costs that commands pass the relay, and requests the gate. "Direct" is the same client on
// a bare Chromium's own port.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { Readable } from 'node:stream';
import { mustRun } from '../support/server.mjs';
import { SIZE, startBare, startBrowserless, startVitrine } from './contenders.mjs';
import { QUICK, printTimes, race, time, timing } from './measure.mjs';
import { load, startPages } from './pages.mjs';
import { compare } from './table.mjs';
import { settle } from './usage.mjs';

const LARGE_BYTES = 10e6;
const DOWNLOAD = { piece: randomBytes(1e6), pieces: 500 };
const IMAGE = await mustRun(
  'ffmpeg',
  '-v error -f lavfi -i testsrc=size=40x40 -frames:v 1 -c:v png -f image2pipe -'.split(' '),
  { encoding: 'buffer' },
);

const served = { images: 0, downloadEndedAt: 0 };
const urlOf = await startPages({
  '/many': Array.from({ length: 99 }, (_, i) => `<img src="/image?${i}">`).join(''),
  '/image': (_, response) => {
    served.images++;
    response.setHeader('content-type', 'image/png').setHeader('cache-control', 'no-store');
    return IMAGE;
  },
  // Noise does not compress, so a PNG of it takes 4 bytes of base64 for each pixel.
  '/noise': `<body style="margin: 0"><canvas width="1280" height="1953"></canvas><script>
    const context = document.querySelector('canvas').getContext('2d');
    const image = context.createImageData(1280, 1953);
    image.data.forEach((_, i) => (image.data[i] = i % 4 === 3 ? 255 : Math.random() * 256));
    context.putImageData(image, 0, 0);
  </script>`,
  '/download': (_, response) => {
    response.writeHead(200, {
      'content-type': 'application/octet-stream',
      'content-disposition': 'attachment; filename=large.bin',
      'content-length': DOWNLOAD.piece.length * DOWNLOAD.pieces,
    });
    response.on('finish', () => (served.downloadEndedAt = performance.now()));
    Readable.from(Array(DOWNLOAD.pieces).fill(DOWNLOAD.piece)).pipe(response);
  },
});

const bare = startBare();
const [browserless, vitrine] = await Promise.all([startBrowserless(), startVitrine({ pool: 0 })]);
await vitrine.identity('rules', { requests: [{ url: '127.0.0.1/pay', action: 'block' }] });
const RULES = 'Vitrine, with request rules';
const sessions = {
  direct: await bare.open(),
  ...(browserless && { browserless: await browserless.open() }),
  Vitrine: await vitrine.create(),
};
const clients = () => Object.values(sessions).map(({ client }) => client);
// browserless has a window of its own size.
await sessions.browserless?.client.send(
  'Emulation.setDeviceMetricsOverride',
  { ...SIZE, deviceScaleFactor: 1, mobile: false },
  sessions.browserless.client.tab,
);

/** Races `sample` on every session. With `rest`, the last one's after-work ends before it. */
function raceOn(title, rounds, sample, { rest = true } = {}) {
  const sampler = (client) => async () => {
    if (rest) await settle();
    client.texts.length = 0;
    return sample(client);
  };
  const samplers = Object.entries(sessions).map(([name, { client }]) => [name, sampler(client)]);
  return race(title, Object.fromEntries(samplers), rounds);
}

await settle();
const roundTrip = await raceOn(
  'command round trip',
  QUICK ? 10 : 30,
  async (client) => {
    const times = [];
    for (let i = 0; i < 100; i++) times.push(await time(() => client.evaluate('1')));
    return times;
  },
  { rest: false },
);

for (const client of clients())
  await client.evaluate(`void (window.large = '0123456789'.repeat(${LARGE_BYTES / 10}))`);
const result = await raceOn('a 10 MB result', QUICK ? 2 : 7, (client) =>
  time(async () => assert.equal((await client.evaluate('large')).length, LARGE_BYTES)),
);

for (const client of clients()) await load(client, urlOf('/noise'));
const screenshot = await raceOn('a 10 MB screenshot', QUICK ? 2 : 5, (client) =>
  time(async () => {
    const clip = { x: 0, y: 0, width: 1280, height: 1953, scale: 1 };
    const params = { clip, captureBeyondViewport: true };
    const { data } = await client.send('Page.captureScreenshot', params, client.tab);
    assert.ok(Math.abs(data.length / LARGE_BYTES - 1) < 0.05, `it has ${data.length} bytes`);
  }),
);

sessions[RULES] = await vitrine.create({ identity: 'rules' });
// What the log of requests and the video cost by themselves.
await vitrine.identity('blind', { recording: { video: false } });
sessions['Vitrine, without video'] = await vitrine.create({ identity: 'blind' });
const { client: listener } = (sessions['direct, with Network.enable'] = await bare.open());
await listener.send('Network.enable', {}, listener.tab);
const page = await raceOn('a page of 100 requests', QUICK ? 3 : 9, async (client) => {
  served.images = 0;
  const ms = await time(() => load(client, urlOf('/many')));
  assert.equal(served.images, 99);
  return ms;
});
for (const session of Object.values(sessions)) await session.close();
await browserless?.stop();

function nextDownload(client) {
  return new Promise((resolve, reject) => {
    client.closed.then(({ reason }) => reject(new Error(`closed: ${reason}`)));
    client.socket.on('message', (data) => {
      const { method, params } = JSON.parse(data);
      if (method === 'Browser.downloadProgress' && params.state !== 'inProgress') resolve(params);
    });
  });
}

const transfers = {};
/** In a new session, until the client is told that the file is there. */
const downloadWith = (name, open) => async () => {
  const { id, client, home, close } = await open();
  const downloadPath = `${home ?? ''}/downloads`;
  const behavior = { behavior: 'allowAndName', downloadPath, eventsEnabled: true };
  await client.send('Browser.setDownloadBehavior', behavior);
  await load(client, urlOf('/form'));
  await settle();
  const start = performance.now();
  const [{ state, receivedBytes }] = await Promise.all([
    nextDownload(client),
    client.send('Page.navigate', { url: urlOf('/download') }, client.tab),
  ]);
  const ms = performance.now() - start;
  assert.deepEqual([state, receivedBytes], ['completed', DOWNLOAD.piece.length * DOWNLOAD.pieces]);
  (transfers[name] ??= []).push(served.downloadEndedAt - start);
  await close();
  // Otherwise the disk would still be writing it during the next one.
  if (id) await vitrine.server.api('POST', `/v1/sessions/${id}/erase`, { reason: 'measured' });
  else fs.rmSync(downloadPath, { recursive: true });
  return ms;
};
const downloaders = {
  direct: bare.open,
  Vitrine: () => vitrine.create(),
  ...(!QUICK && { [RULES]: () => vitrine.create({ identity: 'rules' }) }),
};
const download = await race(
  'a 500 MB download',
  Object.fromEntries(
    Object.entries(downloaders).map(([name, open]) => [name, downloadWith(name, open)]),
  ),
  QUICK ? 1 : 9,
  0,
);
for (const [name, times] of Object.entries(transfers))
  printTimes(`    ${name}: until the site has sent it`, times);
await vitrine.stop();

const direct = (times, atMost) => ({ name: 'direct', value: times.direct, atMost });
compare(
  'command round trip',
  timing,
  roundTrip.Vitrine,
  'at most 1.15 times direct, and below browserless',
  direct(roundTrip, 1.15),
  { name: 'browserless', value: roundTrip.browserless, atMost: 1 },
);
for (const [measure, times, atMost] of [
  ['a 10 MB result', result, 1.1],
  ['a 10 MB screenshot', screenshot, 1.1],
  ['a page of 100 requests', page, 1.25],
  ['a 500 MB download', download, 1.1],
]) {
  compare(measure, timing, times.Vitrine, `at most ${atMost} times direct`, direct(times, atMost));
  if (times[RULES])
    compare('the same, with request rules', timing, times[RULES], 'at most 5% more', {
      name: 'Vitrine without',
      value: times.Vitrine,
      atMost: 1.05,
    });
}
