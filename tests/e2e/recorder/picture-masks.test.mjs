// What the log masks in a field is covered in the video, the report's stills and thumbnails.
//
// Masked text is red here and other text is blue, so that every frame can be searched for the least
// part of a glyph. OCR then reads the pictures as a person would.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { openPage } from '../../support/clients.mjs';
import {
  Server,
  letTimePass,
  mustRun,
  tempFile,
  tempFolder,
  until,
} from '../../support/server.mjs';
import { colourPage, startSite } from '../../support/site.mjs';
import { nameOf, showsColour } from '../../support/video.mjs';
import { Viewer } from '../../support/vnc.mjs';

const CARD = '4111 1111 1111 1111';
const SECRETS = { filled: 'WALRUS FILLED', known: 'BADGER KNOWN' };
const [WIDTH, HEIGHT] = [800, 600];
const STYLE = `<!doctype html><style>body { margin: 8px }
  input, textarea, [contenteditable] { display: block; width: 480px; margin: 6px; border: 0; outline: 0;
    font: bold 36px Liberation Sans; color: red; caret-color: black; background: none }
  .plain { color: blue }</style>`;
const PLAIN = '<input name="memo" class="plain">';
const site = await startSite({
  '/form': `${STYLE}${PLAIN}<input name="reference"><input name="diagnosis"><input name="remark" maxlength="9">
    <input name="greeting"><input name="word" type="password"><input name="unseen" type="password" class="plain">
    <div contenteditable aria-label="Notes"><div class="plain">VISIBLE LINE</div><div id="line"><br></div></div>`,
  '/field': `${STYLE}${PLAIN}<input name="cvc"><div style="height: 2000px"></div>`,
  '/prefilled': `${STYLE}<input name="reference" value="${CARD}">`,
  '/frames': (request) => `${STYLE}${PLAIN}<div id="open"></div><div id="closed"></div>
    <iframe src="/field" height="130"></iframe>
    <iframe src="${request.query.get('other')}" height="130" style="margin-left: 60px; padding: 20px"></iframe>
    <div style="height: 2000px"></div><script>
    for (const mode of ['open', 'closed'])
      document.getElementById(mode).attachShadow({ mode, delegatesFocus: true }).innerHTML =
        ${JSON.stringify(`${STYLE}<input name="pin">`)};</script>`,
  '/lime': colourPage('lime', 'first'),
  '/late': '<link rel="stylesheet" href="/late.css"><body style="background: yellow">second',
  '/late.css': async () => (await letTimePass(1200), ''),
});
/** Leaves the page as it is for a few frames of the video, each of which is then checked. */
const linger = () => letTimePass(300);

const server = await Server.start();
after(() => server.stop());
const origins = [site.url('a.test', '')];
for (const engine of ['shell', 'full'])
  await server.identity(engine, {
    browser: { engine, viewport: { width: WIDTH, height: HEIGHT } },
  });
await server.identity('private', {
  browser: { viewport: { width: WIDTH, height: HEIGHT } },
  recording: { maskFields: ['diagnosis'] },
  secrets: { filled: { origins, fill: true }, known: { origins, fill: true } },
});
for (const [name, input] of Object.entries(SECRETS))
  await server.mustCli(['secret', 'set', 'private', name], { input });

const isRed = (pixels, at) => pixels[at] > 180 && pixels[at + 1] < 90 && pixels[at + 2] < 90;
const isBlue = (pixels, at) => pixels[at + 2] > 180 && pixels[at] < 90 && pixels[at + 1] < 90;

function count(pixels, has, step = 3) {
  let found = 0;
  for (let at = 0; at < pixels.length; at += step) found += has(pixels, at);
  return found;
}

/** Every frame of a video, or the one of a picture, in RGB. */
async function framesOf(file) {
  const raw = `${tempFolder()}/frames`;
  const options = `-vsync passthrough -s ${WIDTH}x${HEIGHT} -pix_fmt rgb24 -f rawvideo`;
  await mustRun('ffmpeg', ['-v', 'error', '-i', file, ...options.split(' '), raw]);
  const [all, size] = [fs.readFileSync(raw), WIDTH * HEIGHT * 3];
  fs.rmSync(raw);
  return Array.from({ length: all.length / size }, (_, i) =>
    all.subarray(i * size, (i + 1) * size),
  );
}

const pictureOf = async (bytes) => (await framesOf(tempFile('picture', bytes)))[0];
const thumbnail = async (id) => pictureOf(await server.bytes(`/v1/sessions/${id}/screen`));

// Tesseract would take the covers for the ink, so it gets the text of either colour in black.
function read(frame) {
  const ink = frame.map((_, at) => (frame[at - (at % 3) + 1] < 70 ? 0 : 255));
  const input = Buffer.concat([Buffer.from(`P6 ${WIDTH} ${HEIGHT} 255\n`), ink]);
  const env = { OMP_THREAD_LIMIT: '1' };
  return mustRun('tesseract', [tempFile('frame.ppm', input), '-', '--psm', '11'], { env });
}

/** The report's stills, each with the text of its row. */
async function stillsOf(id) {
  const report = await mustRun('unzip', ['-p', await server.bundle(id), '*report.html']);
  const stills = [];
  for (const row of report.split('<tr')) {
    const [, jpeg] = row.match(/data:image\/jpeg;base64,([^"]+)/) ?? [];
    if (jpeg) stills.push({ row, frame: await pictureOf(Buffer.from(jpeg, 'base64')) });
  }
  return stills;
}

/** Waits for a picture in which the covers have left the plain text alone. */
const showsPlainText = (id) =>
  until(async () => {
    const response = await server.fetch('GET', `/v1/sessions/${id}/screen`);
    if (!response.ok) return false;
    const frame = await pictureOf(Buffer.from(await response.arrayBuffer()));
    assert.equal(count(frame, isRed), 0, 'masked text in a thumbnail');
    return count(frame, isBlue) > 100;
  }, 'the plain text');

async function assertCovered(id) {
  await server.release(id);
  const frames = await framesOf(await server.video(id));
  const stills = (await stillsOf(id)).map(({ frame }) => frame);
  const leaks = (all) => all.flatMap((frame, i) => (count(frame, isRed) ? [i] : []));
  assert.deepEqual({ frames: leaks(frames), stills: leaks(stills) }, { frames: [], stills: [] });
  return { frames, stills };
}

test('each kind of masked text is unreadable from its first key, and other text is readable', async (t) => {
  const { id, page, context } = await openPage(t, server, { identity: 'private' });
  const type = (name, text) =>
    page.locator(`[name=${name}]`).pressSequentially(text, { delay: 40 });
  await page.goto(site.url('a.test', '/form'));
  await page.fill('[name=memo]', 'ORDINARY WORDS');
  await page.fill('[name=unseen]', 'only bullets');
  await type('reference', CARD);
  await type('diagnosis', 'MEASLES');
  await type('greeting', SECRETS.known);
  await page.focus('[name=remark]');
  await (await context.newCDPSession(page)).send('Vitrine.fillSecret', { name: 'filled' });
  await page.click('#line');
  await page.keyboard.insertText('password=OTTER');
  await page.locator('[name=word]').evaluate((field) => (field.style.color = 'black'));
  await page.fill('[name=word]', 'FERRET');
  await page.locator('[name=word]').evaluate((field) => {
    field.type = 'text';
    field.style.color = '';
  });
  const masked = [/4111/, /MEASLES/, /WALRUS/, /BADGER/, /OTTER/, /FERRET/];
  const own = await read(await pictureOf(await page.screenshot()));
  for (const word of masked) assert.match(own, word, "the agent's own screenshot is as before");
  await showsPlainText(id);
  const small = await thumbnail(id);
  await page.click('[name=memo]');
  const { frames, stills } = await assertCovered(id);
  for (const frame of [frames.at(-1), stills.at(-1), small]) {
    const text = await read(frame);
    assert.match(text, /ORDINARY WORDS[^]*VISIBLE LINE/);
    for (const word of masked) assert.doesNotMatch(text, word);
  }
});

for (const engine of ['shell', 'full']) {
  test(`${engine}: the cover follows a field that scrolls, moves, zooms and leaves`, async (t) => {
    const { id, page, context } = await openPage(t, server, { identity: engine });
    const cdp = await context.newCDPSession(page);
    await page.goto(site.url('a.test', '/field'));
    await page.fill('[name=memo]', 'ORDINARY');
    await page.fill('[name=cvc]', '987 654');
    await page.evaluate(async () => {
      const field = document.querySelector('[name=cvc]');
      const there = { translate: '200px 400px', rotate: '20deg' };
      await field.animate([{}, there, {}], 600).finished;
      field.style.marginTop = '300px';
    });
    await cdp.send('Input.synthesizeScrollGesture', { x: 700, y: 300, yDistance: -200 });
    await page.screenshot({ fullPage: true });
    await page.screenshot({ clip: { x: 0, y: 100, width: 400, height: 300 } });
    await page.evaluate(() => scrollTo(0, 0));
    await cdp.send('Emulation.setPageScaleFactor', { pageScaleFactor: 1.5 });
    await linger();
    await showsPlainText(id);
    await cdp.send('Emulation.setPageScaleFactor', { pageScaleFactor: 1 });
    await page.setViewportSize({ width: 600, height: 900 });
    await linger();
    await page.goto(site.url('b.test', '/late'));
    await page.goto(site.url('a.test', '/prefilled'));
    const { frames } = await assertCovered(id);
    assert.equal(nameOf(frames.at(-1).subarray((HEIGHT / 2 + 0.5) * WIDTH * 3)), 'white');
  });

  test(`${engine}: fields in frames, shadow roots, popups and phones are covered`, async (t) => {
    const { id, page, context, browser } = await openPage(t, server, { identity: engine });
    await page.goto(site.url('a.test', `/frames?other=${site.url('b.test', '/field')}`));
    for (const frame of page.frames().slice(1)) await frame.fill('[name=cvc]', '987 654');
    for (const host of ['#open', '#closed']) {
      await page.click(host, { position: { x: 30, y: 20 } });
      await page.keyboard.type('1234', { delay: 30 });
    }
    await page.frames()[2].fill('[name=memo]', 'ORDINARY');
    assert.ok(count(await pictureOf(await page.screenshot()), isRed) > 1000);
    await showsPlainText(id);
    await page.mouse.move(700, 20);
    await page.mouse.wheel(0, 90);
    await linger();
    const [popup] = await Promise.all([
      context.waitForEvent('page'),
      page.evaluate(() => void open('/field')),
    ]);
    await popup.fill('[name=cvc]', '987 654');
    await linger();
    const viewport = { width: 390, height: 700 };
    const phone = await browser.newPage({ viewport, isMobile: true, deviceScaleFactor: 2 });
    await phone.goto(site.url('a.test', '/field'));
    await phone.fill('[name=memo]', 'ORDINARY WORDS HERE');
    await phone.fill('[name=cvc]', '987 654');
    const { frames } = await assertCovered(id);
    assert.ok(count(frames.at(-1), isBlue) > 20, 'the last picture shows the plain text');
  });
}

test('a live view is covered too, except for the person in control, and needs no video', async (t) => {
  await server.identity('unrecorded', { recording: { video: false } });
  const { id, page } = await openPage(t, server, { identity: 'unrecorded' });
  await page.goto(site.url('a.test', '/field'));
  const viewer = await Viewer.connect(server, id);
  t.after(() => viewer.socket.close());
  const sees = (has) => count(viewer.pixels, has, 4) > 0;
  await page.fill('[name=cvc]', '987 654');
  await page.fill('[name=memo]', 'ORDINARY');
  await until(() => sees(isBlue), 'the plain text');
  assert.ok(!sees(isRed));
  const refusal = await server.fetch('GET', `/v1/sessions/${id}/screen`);
  assert.match(await refusal.text(), /masked text.*use the live view/);
  await server.api('POST', `/v1/sessions/${id}/control`, { action: 'take' });
  await until(() => sees(isRed), 'the text, for the person in control');
  await server.api('POST', `/v1/sessions/${id}/control`, { action: 'release' });
  await until(() => !sees(isRed), 'the cover to come back');
});

test('a login page stays in view while it waits for the next, and a filled form stands still', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'shell' });
  let answer;
  site.routes['/slow'] = () => new Promise((resolve) => (answer = resolve));
  const send = async (colour) => {
    answer = undefined;
    await page.evaluate((colour) => {
      location.href = '/slow';
      setTimeout(() => (document.body.style.background = colour), 300);
    }, colour);
    await until(() => answer, 'the request');
  };
  await page.goto(site.url('a.test', '/form'));
  await page.fill('[name=unseen]', 'only bullets');
  await send('lime');
  await showsColour(server, id, 'lime');
  answer(site.routes['/field']);
  await page.fill('[name=cvc]', '987 654');
  await page.fill('[name=memo]', 'ORDINARY');
  await showsPlainText(id);
  await send('yellow');
  await letTimePass(2500); // The yellow must stay out of the picture for longer than any frame is delayed.
  await showsPlainText(id);
  answer(colourPage('blue', 'done'));
  await showsColour(server, id, 'blue');
  await assertCovered(id);
});

test('the still of a navigation shows the page that it names', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'shell' });
  const centre = (frame) => nameOf(frame.subarray((HEIGHT / 2 + 0.5) * WIDTH * 3));
  await page.goto(site.url('a.test', '/lime'));
  await showsColour(server, id, 'lime');
  await page.goto(site.url('a.test', '/late'));
  await server.release(id);
  const stills = await stillsOf(id);
  const shown = (path) =>
    stills
      .filter(({ row }) => row.includes(`${site.port}${path}`))
      .map(({ frame }) => centre(frame));
  assert.deepEqual(shown('/late'), ['yellow']);
  assert.ok(shown('/lime').every((colour) => colour === 'lime'));
});
