// The video's end, the recorder's rest, and the launcher that forks recorders.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { bareTab, openBare, openPage } from '../../support/clients.mjs';
import { needRoot } from '../../support/needs.mjs';
import { descendants, isAlive, sessionProcesses, statusOf } from '../../support/processes.mjs';
import { SANITIZED, Server, letTimePass, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';
import { MOTION, colourAt, colourChanges, coloursOf } from '../../support/video.mjs';
import { frameTimes, nameOf, probe } from '../../support/video.mjs';

const site = await startSite({
  '/video': (request) =>
    `<video muted src="data:video/mp4;base64,${fs.readFileSync(request.query.get('file'), 'base64')}"></video>`,
});
const server = await Server.start({ args: ['--pool', '0'] });
after(() => server.stop());
await server.identity('shell');

const paint = (client, colour) => client.evaluate(`document.body.style.background = "${colour}"`);

test('the last change is in the video, however soon the release follows', async (t) => {
  for (const script of ['', MOTION]) {
    const { id, client } = await openBare(t, server);
    await client.evaluate(`${script} new Promise((resolve) => setTimeout(resolve, 1000))`);
    await paint(client, 'red');
    await server.release(id);
    assert.equal((await colourChanges(await server.video(id))).at(-1).colour, 'red');
  }
});

test('a recorder stops its encoder while the page is still, and players seek across that pause', async (t) => {
  const { id, client } = await openBare(t, server);
  const { recorder } = sessionProcesses(id);
  const megabytes = () => parseInt(statusOf(recorder.pid, 'RssAnon')) / 1024;
  await paint(client, 'red');
  if (!SANITIZED) {
    await until(() => megabytes() > 15, 'the encoder to be opened');
    await until(() => megabytes() < 10, 'its memory to be given back');
  }
  // Each colour has to last long enough for the seeks below to land within it.
  await letTimePass(1000);
  await paint(client, 'blue');
  await letTimePass(600);
  const { usage } = await server.release(id);
  const file = await server.video(id);
  assert.ok(Math.abs((await probe(file)).ms - usage.durationMs) < 50);
  const [red, blue] = (await colourChanges(file)).slice(-2);
  const { page } = await openPage(t, server, { identity: 'shell' });
  await page.goto(site.url('a.test', `/video?file=${file}`));
  const shownPixel = (video) => {
    const pen = new OffscreenCanvas(1, 1).getContext('2d');
    pen.drawImage(video, 0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data];
  };
  const seek = (video, seconds) =>
    new Promise((onseeked) => Object.assign(video, { onseeked, currentTime: seconds }));
  for (const [ms, colour] of [
    [red.ms + 200, 'red'],
    [blue.ms + 200, 'blue'],
    [blue.ms - 200, 'red'],
  ]) {
    await page.$eval('video', seek, ms / 1000);
    // The player says `seeked` before its compositor has the new picture.
    await until(
      async () => nameOf(await page.$eval('video', shownPixel)) === colour,
      `the paused player to show ${colour} at ${ms} ms`,
    );
    assert.equal(await colourAt(file, ms), colour);
  }
});

test('a field that has the focus makes no frames, and a change after a long pause does', async (t) => {
  const { id, client } = await openBare(t, server);
  await client.evaluate('document.body.appendChild(document.createElement("input")).focus()');
  await paint(client, 'red');
  await letTimePass(14000); // past the screencast's renewal
  // Painted over before the end, so that only the screencast can have seen it.
  await client.evaluate(`setTimeout(() => (document.body.style.background = 'blue'), 1000)`);
  await letTimePass(3000);
  await paint(client, 'lime');
  await server.release(id);
  const file = await server.video(id);
  assert.deepEqual(await coloursOf(file), ['red', 'blue', 'lime']);
  const [red, blue] = (await colourChanges(file)).slice(-3);
  const between = (await frameTimes(file)).filter((ms) => ms > red.ms && ms < blue.ms);
  assert.ok(between.length < 8, `${between.length} pictures of a still page`);
});

const launcherOf = (on) =>
  descendants(on.process.pid).find(
    ({ parent, command }) => parent === on.process.pid && command.endsWith('recorder --launcher'),
  );

function openFiles(pid) {
  const folder = `/proc/${pid}/fd`;
  return fs.readdirSync(folder).map((fd) => fs.readlinkSync(`${folder}/${fd}`));
}

test('a forked recorder is confined', async (t) => {
  await openBare(t, server);
  const { id } = await openBare(t, server);
  const { host, recorder } = sessionProcesses(id);
  assert.deepEqual([host.parent, recorder.parent], [launcherOf(server).pid, host.pid]);
  assert.equal(statusOf(recorder.pid, 'Seccomp'), '2');
  assert.doesNotMatch(statusOf(recorder.pid, 'Uid'), /\b0\b/);
});

test('a forked recorder holds nothing but its own session', async (t) => {
  needRoot("read a recorder's descriptors");
  await openBare(t, server);
  const { id } = await openBare(t, server);
  const { host, recorder } = sessionProcesses(id);
  assert.equal(host.parent, launcherOf(server).pid);
  const standard = openFiles(host.parent).slice(0, 3);
  const held = openFiles(recorder.pid).filter((name) => !standard.includes(name));
  assert.deepEqual(
    held.filter((name) => name.startsWith('/')),
    [`${server.data}/live/${id}/data/video.mp4`],
  );
  assert.equal(held.filter((name) => name.startsWith('socket:')).length, 1);
});

test('no session is lost when the launcher dies or stalls, and it leaves when unused', async (t) => {
  const own = await Server.start({ args: ['--pool', '0'] });
  t.after(() => own.stop());
  const sessions = [await own.create()];
  assert.equal(launcherOf(own), undefined, 'one session needs none');
  sessions.push(await own.create());
  const dying = launcherOf(own).pid;
  process.kill(dying, 'SIGSTOP');
  const asked = own.create();
  await until(() => fs.readdirSync(`${own.data}/live`).length === 6, 'a third folder and socket');
  process.kill(dying, 'SIGKILL');
  sessions.push(await asked, await own.create());
  const stalling = launcherOf(own).pid;
  process.kill(stalling, 'SIGSTOP');
  sessions.push(await own.create());
  await until(() => !isAlive(stalling), 'the stalled launcher to be killed');
  sessions.push(await own.create());
  const last = launcherOf(own).pid;
  for (const { id, connectUrl } of sessions) {
    await paint(await bareTab(connectUrl), 'red');
    assert.equal((await own.release(id)).status, 'COMPLETED');
    assert.deepEqual(await coloursOf(await own.video(id)), ['red']);
  }
  await until(() => !isAlive(last), 'the launcher to leave');
});
