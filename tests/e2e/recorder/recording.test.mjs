// The action log and the video, also after crashes.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { bareTab, openBare, openPage } from '../../support/clients.mjs';
import { isAlive, sessionProcesses, statusOf } from '../../support/processes.mjs';
import { Server, letTimePass, mustRun, tempFile, until } from '../../support/server.mjs';
import { colourPage, startSite } from '../../support/site.mjs';
import { colourAt, colourChanges, coloursOf, probe } from '../../support/video.mjs';

const site = await startSite({
  '/red': colourPage('red'),
  '/blue': colourPage('blue'),
  '/form': '<input id="name"><input id="password" type="password">',
  '/video': (request) =>
    `<video muted src="data:video/mp4;base64,${fs.readFileSync(request.query.get('file'), 'base64')}"></video>`,
});
const server = await Server.start();
after(() => server.stop());
await server.identity('shell');
await server.identity('full', { browser: { engine: 'full' } });
const paint = (client, colour) => client.evaluate(`document.body.style.background = "${colour}"`);

/** Waits until the picture is on disk, where a crash cannot take it. */
const onDisk = (on, id, colour) =>
  until(async () => {
    const response = await on.fetch('GET', `/v1/sessions/${id}/video`);
    const file = tempFile('live.mp4', Buffer.from(await response.arrayBuffer()));
    return (await coloursOf(file).catch(() => [])).includes(colour);
  }, `${colour} in the video`);

test('the log is chained as the contract says, and holds no typed text or script', async (t) => {
  const { id, page } = await openPage(t, server, { identity: 'shell' });
  await page.goto(site.url('user:MARKER@a.test', '/form?access_token=MARKER&page=2'));
  await page.fill('#password', 'MARKER');
  await page.locator('#password').pressSequentially('MARKER');
  await page.evaluate((text) => `${text} MARKER`, 'MARKER');
  await page.goto('data:text/html,MARKER');
  await server.release(id);
  const text = (await server.bytes(`/v1/sessions/${id}/actions`)).toString();
  assert.doesNotMatch(text, /MARKER/);
  let [prev, ms] = ['0'.repeat(64), 0];
  for (const [index, line] of text.trimEnd().split('\n').entries()) {
    const entry = JSON.parse(line);
    assert.deepEqual([entry.seq, entry.prev], [index + 1, prev]);
    assert.match(
      `${entry.time} ${entry.actor} ${entry.source}`,
      /^\d{4}-\S+Z (agent|page|system) (relay|gate|browser|page)$/,
    );
    assert.ok(entry.ms >= ms);
    [prev, ms] = [createHash('sha256').update(line).digest('hex'), entry.ms];
  }
  const log = await server.log(id);
  assert.deepEqual([log[0].type, log.at(-1).type], ['session.start', 'session.end']);
  const steps = ['Page.navigate', 'egress', 'navigate'].map((step) =>
    log.findIndex(({ type, method }) => (type === 'command' ? method : type) === step),
  );
  assert.ok(steps[0] > 0 && steps[0] < steps[1] && steps[1] < steps[2], String(steps));
  assert.deepEqual([log[steps[2]].actor, log[steps[2]].key], ['agent', 'admin']);
  assert.match(log[steps[2]].url, /a\.test:\d+\/form\?access_token=\*\*\*&page=2$/);
});

test('a command is in the log before the browser has it', async (t) => {
  const { id, client } = await openBare(t, server);
  const { browser } = sessionProcesses(id);
  process.kill(browser.pid, 'SIGSTOP');
  const reply = client.send('Browser.getVersion');
  await until(
    async () => (await server.log(id)).at(-1).method === 'Browser.getVersion',
    'the entry',
  );
  process.kill(browser.pid, 'SIGCONT');
  await reply;
});

test('a command that cannot be logged is not run, and the session ends', async (t) => {
  const { id, client } = await openBare(t, server, { identity: 'shell' });
  const { host } = sessionProcesses(id);
  const size = (await server.bytes(`/v1/sessions/${id}/actions`)).length;
  const uid = parseInt(statusOf(host.pid, 'Uid'));
  const asItsUser = process.getuid() ? {} : { uid, gid: uid };
  await mustRun('prlimit', ['--pid', host.pid, `--fsize=${size + 20}`], asItsUser);
  const reply = await client.ask(
    'Page.navigate',
    { url: site.url('a.test', '/unlogged') },
    client.tab,
  );
  assert.match(reply.error.message, /action log/);
  assert.equal((await server.sealed(id)).endReason, 'logFailed');
  assert.deepEqual(site.seen('/unlogged'), []);
  await server.assertVerifies(id);
});

test('the log can be read from a place, and followed live to its end', async (t) => {
  const { id, client } = await openBare(t, server);
  const route = `/v1/sessions/${id}/actions?after=2`;
  const live = await server.fetch('GET', route, { headers: { accept: 'text/event-stream' } });
  await client.send('Vitrine.annotate', { text: 'still here' });
  const reader = live.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = '';
  while (!text.includes('still here')) text += (await reader.read()).value;
  await server.release(id);
  for (let piece; !(piece = await reader.read()).done;) text += piece.value;
  const lines = (await server.bytes(route)).toString().trimEnd().split('\n');
  assert.equal(text, lines.map((line, i) => `id: ${i + 3}\ndata: ${line}\n\n`).join(''));
});

for (const identity of ['shell', 'full']) {
  test(`${identity}: the video is H.264 on wall-clock time, with a page that stays still for 5 s`, async (t) => {
    const { id, page } = await openPage(t, server, { identity });
    await page.goto(site.url('a.test', '/red'));
    await onDisk(server, id, 'red');
    await letTimePass(5000);
    await page.goto(site.url('b.test', '/blue'));
    await onDisk(server, id, 'blue');
    const { usage } = await server.release(id);
    const file = await server.video(id);
    const video = await probe(file);
    assert.deepEqual([video.codec_name, video.width, video.height], ['h264', 1280, 720]);
    assert.ok(fs.readFileSync(file).includes('moof'), 'it is fragmented');
    assert.ok(Math.abs(video.ms - usage.durationMs) < 50, `${video.ms} ms for ${usage.durationMs}`);
    const changes = (await colourChanges(file)).filter(({ colour }) => colour !== 'white');
    assert.deepEqual(
      changes.map(({ colour }) => colour),
      ['red', 'blue'],
    );
    assert.ok(changes[1].ms - changes[0].ms >= 5000);
    assert.equal(await colourAt(file, changes[0].ms + 2500), 'red');
    const asked = (await server.log(id, 'command')).filter(
      ({ method }) => method === 'Page.navigate',
    );
    assert.ok(
      changes.every(({ ms }, i) => ms >= asked[i].ms),
      'no picture comes before its cause',
    );
  });
}

test('a session of 0.3 s, and one of no time at all, have a video that a browser plays', async (t) => {
  const { page } = await openPage(t, server, { identity: 'shell' });
  for (const ms of [300, 0]) {
    const { id } = await server.create();
    await letTimePass(ms);
    await server.release(id);
    const file = await server.video(id);
    assert.deepEqual(await colourChanges(file), [{ ms: 0, colour: 'white' }]);
    await page.goto(site.url('a.test', `/video?file=${file}`));
    const width = await page.$eval(
      'video',
      (video) =>
        new Promise((resolve, reject) => {
          video.onended = () => resolve(video.videoWidth);
          video.play().catch(reject);
        }),
    );
    assert.equal(width, 1280);
  }
});

test('the video is served in ranges, and recording.video turns it off', async () => {
  const { id } = await server.create();
  await server.release(id);
  const route = `/v1/sessions/${id}/video`;
  const whole = await server.bytes(route);
  for (const [range, part] of [
    ['4-11', whole.subarray(4, 12)],
    ['100-', whole.subarray(100)],
    ['-9', whole.subarray(-9)],
  ]) {
    const response = await server.fetch('GET', route, { headers: { range: `bytes=${range}` } });
    assert.equal(response.status, 206);
    assert.deepEqual(Buffer.from(await response.arrayBuffer()), part);
  }
  assert.equal(
    (await server.fetch('GET', route, { headers: { range: `bytes=${whole.length}-` } })).status,
    416,
  );
  await server.identity('unfilmed', { recording: { video: false } });
  const unfilmed = await server.create({ identity: 'unfilmed' });
  await server.release(unfilmed.id);
  assert.equal((await server.request('GET', `/v1/sessions/${unfilmed.id}/video`)).status, 404);
  await server.assertVerifies(unfilmed.id);
});

for (const [victim, reason] of [
  ['browser', 'browserCrashed'],
  ['recorder', 'recorderCrashed'],
  ['host', 'hostCrashed'],
]) {
  test(`after kill -9 of the ${victim}, the session is sealed, with all of its video`, async (t) => {
    const { id, client } = await openBare(t, server);
    for (const colour of ['red', 'blue']) {
      await paint(client, colour);
      await onDisk(server, id, colour);
    }
    await letTimePass(1500); // The video has to reach the kill, even across a still page.
    await client.send('Vitrine.annotate', { text: 'last words' });
    const processes = sessionProcesses(id);
    process.kill(processes[victim].pid, 'SIGKILL');
    assert.equal((await client.closed).code, 1011);
    const ended = await server.sealed(id);
    assert.deepEqual([ended.status, ended.endReason], ['ERROR', reason]);
    const [note] = await server.log(id, 'note');
    const file = await server.video(id);
    assert.deepEqual(await coloursOf(file), ['red', 'blue']);
    assert.ok((await probe(file)).ms >= note.ms);
    await server.assertVerifies(id);
    await until(() => !processes.all.some(({ pid }) => isAlive(pid)), 'every process to end');
  });
}

test('after kill -9 of the server, one session goes on, and one that died meanwhile is sealed', async () => {
  const first = await Server.start();
  const [living, dying] = [await first.create(), await first.create()];
  await (await bareTab(living.connectUrl)).evaluate('window.kept = "still here"');
  await paint(await bareTab(dying.connectUrl), 'red');
  await onDisk(first, dying.id, 'red');
  const { host, recorder } = sessionProcesses(dying.id);
  await first.stop('SIGKILL');
  for (const { pid } of [recorder, host]) process.kill(pid, 'SIGKILL');
  await until(() => !isAlive(host.pid) && !isAlive(recorder.pid), 'them to die');
  const folder = `${first.data}/live/${dying.id}/data`;
  assert.deepEqual(await coloursOf(`${folder}/video.mp4`), ['red'], 'playable before any repair');
  fs.appendFileSync(`${folder}/actions.jsonl`, '{"seq":99,"ti');
  fs.appendFileSync(`${folder}/video.mp4`, '\0\0\x01\0moof torn');

  const second = await Server.start({ data: first.data, port: first.port, args: ['--pool', '0'] });
  assert.equal(await (await bareTab(living.connectUrl)).evaluate('kept'), 'still here');
  assert.equal((await second.sealed(dying.id)).endReason, 'hostCrashed');
  assert.deepEqual(await coloursOf(await second.video(dying.id)), ['red']);
  await second.release(living.id);
  for (const { id } of [living, dying]) await second.assertVerifies(id);
  await second.stop();
  assert.deepEqual(fs.readdirSync(`${first.data}/live`), []);
});
