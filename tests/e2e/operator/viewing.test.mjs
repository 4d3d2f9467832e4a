// Watching a session: VNC over a WebSocket and through `vitrine view`, and single pictures.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { after, test } from 'node:test';
import { openBare, openPage, refusedUpgrade } from '../../support/clients.mjs';
import { needRoot } from '../../support/needs.mjs';
import { descendants, sessionProcesses } from '../../support/processes.mjs';
import { BIN, Server, mustRun, run, startProcess, until } from '../../support/server.mjs';
import { coloursOf, nameOf } from '../../support/video.mjs';
import { Viewer } from '../../support/vnc.mjs';

const server = await Server.start();
after(() => server.stop());
await server.identity('unrecorded', { recording: { video: false } });

const paint = (client, colour) =>
  client.evaluate(`document.documentElement.style.background = '${colour}'`);
const viewerProcesses = () =>
  descendants(server.process.pid).filter(({ command }) => command.includes('/vitrine-live '));
const vnc = (id, key = server.key) =>
  `ws://127.0.0.1:${server.port}/v1/sessions/${id}/vnc?apiKey=${key}`;

async function screenColour(id) {
  const args = '-v error -i - -vf crop=2:2 -pix_fmt rgb24 -f rawvideo -'.split(' ');
  const input = await server.bytes(`/v1/sessions/${id}/screen`);
  return nameOf(await mustRun('ffmpeg', args, { input, encoding: 'buffer' }));
}

test('viewers get a still page whole and at once, then its changes, and leave nothing running', async (t) => {
  const { id, client } = await openBare(t, server);
  await paint(client, 'red');
  await until(async () => (await screenColour(id)) === 'red', 'the red page');
  assert.deepEqual(viewerProcesses(), []);
  const viewers = [await Viewer.connect(server, id), await Viewer.connect(server, id)];
  for (const viewer of viewers) {
    assert.deepEqual([viewer.width, viewer.height, viewer.updates], [1280, 720, 1]);
    assert.deepEqual(
      [viewer.colour(0, 0), viewer.colour(), viewer.colour(1279, 719)],
      ['red', 'red', 'red'],
    );
  }
  await paint(client, 'blue');
  for (const viewer of viewers) await viewer.sees('blue');
  for (const viewer of viewers) viewer.socket.close();
  await until(() => !viewerProcesses().length, 'the viewers to go');
  assert.match(await server.mustCli(['audit']), new RegExp(`Viewed the live view of ${id}`));
});

test('a picture is sent again only once it has changed', async (t) => {
  const { id, client } = await openBare(t, server);
  await paint(client, 'lime');
  await until(async () => (await screenColour(id)) === 'lime', 'the green page');
  const ask = (tag) =>
    server.fetch('GET', `/v1/sessions/${id}/screen`, { headers: { 'if-none-match': tag } });
  const tag = await until(async () => {
    const newest = (await ask('')).headers.get('etag');
    return (await ask(newest)).status === 304 && newest;
  }, 'a still page');
  await paint(client, 'red');
  await until(async () => (await ask(tag)).status === 200, 'a new picture');
});

test('a session without video can be watched all the same', async (t) => {
  const { id, client } = await openBare(t, server, { identity: 'unrecorded' });
  await paint(client, 'blue');
  await until(async () => (await screenColour(id)) === 'blue', 'the picture');
  const viewer = await Viewer.connect(server, id);
  await paint(client, 'red');
  await viewer.sees('red');
  await server.release(id);
  assert.deepEqual(await viewer.closed, { code: 1000, reason: 'released' });
  assert.equal((await server.request('GET', `/v1/sessions/${id}/video`)).status, 404);
});

test('a stalled viewer holds up neither the recording nor another viewer', async (t) => {
  const { id, client } = await openBare(t, server);
  const [stalled, other] = [await Viewer.connect(server, id), await Viewer.connect(server, id)];
  stalled.socket.pause();
  const colours = ['red', 'lime', 'blue', 'yellow', 'red', 'lime', 'blue', 'yellow'];
  for (const colour of colours) {
    for (let i = 0; i < 4; i++) stalled.ask(false);
    await paint(client, colour);
    await other.sees(colour);
  }
  await server.release(id);
  stalled.socket.terminate();
  assert.deepEqual(await coloursOf(await server.video(id)), colours);
  assert.deepEqual(await server.log(id, 'video.gap'), []);
});

test('a viewer is told why when the browser or the host dies', async (t) => {
  for (const [part, reason] of [
    ['browser', 'browserCrashed'],
    ['host', 'hostCrashed'],
  ]) {
    const { id } = await openBare(t, server);
    const viewer = await Viewer.connect(server, id);
    process.kill(sessionProcesses(id)[part].pid, 'SIGKILL');
    assert.deepEqual(await viewer.closed, { code: 1011, reason });
    const refusal = await refusedUpgrade(vnc(id));
    assert.equal(refusal.status, 409);
    assert.match(refusal.message, new RegExp(reason));
  }
});

test('viewers are limited in number, to their own sessions, and to the life of their key', async (t) => {
  const { id } = await openBare(t, server, {
    browserSettings: { viewport: { width: 200, height: 100 } },
  });
  const agent = await server.api('POST', '/v1/keys', { name: 'other', role: 'agent' });
  const auditor = await server.api('POST', '/v1/keys', { name: 'short', role: 'auditor' });
  assert.equal((await refusedUpgrade(vnc(id, agent.key))).status, 404);
  const viewers = [await Viewer.connect(server, id, auditor.key)];
  while (viewers.length < 16) viewers.push(await Viewer.connect(server, id));
  assert.equal((await refusedUpgrade(vnc(id))).status, 429);
  await server.api('DELETE', '/v1/keys/short');
  assert.match((await viewers[0].closed).reason, /revoked/);
  viewers[1].socket.send(Buffer.alloc(64, 0x63));
  assert.match((await viewers[1].closed).reason, /protocol/);
  await Viewer.connect(server, id);
});

async function startView(id, ...flags) {
  const child = startProcess(BIN, ['view', id, '--json', ...flags], {
    env: { VITRINE_DATA: server.data },
  });
  const view = { child, errors: '', exited: once(child, 'close') };
  child.stderr.on('data', (data) => (view.errors += data));
  return Object.assign(view, JSON.parse((await once(child.stdout, 'data'))[0]));
}

test('TigerVNC shows the page through `vitrine view`, and works it with --control', async (t) => {
  const { id, page } = await openPage(t, server);
  await page.setContent(
    `<body style="background:red" onclick="this.style.background = 'blue'"><input aria-label=Name style="width:600px;height:300px">`,
  );
  const screen = startProcess('Xvfb', [
    '-displayfd',
    '1',
    '-screen',
    '0',
    '1280x720x24',
    '-nolisten',
    'tcp',
  ]);
  t.after(() => screen.kill());
  const env = {
    DISPLAY: `:${String((await once(screen.stdout, 'data'))[0]).trim()}`,
    HOME: server.data,
    PATH: process.env.PATH,
    LC_ALL: 'C.UTF-8',
  };
  const shows = (colour) =>
    until(async () => {
      const args = `-v error -f x11grab -draw_mouse 0 -i ${env.DISPLAY} -frames:v 1 -vf crop=2:2:900:500 -pix_fmt rgb24 -f rawvideo -`;
      return nameOf(await mustRun('ffmpeg', args.split(' '), { encoding: 'buffer' })) === colour;
    }, `${colour} in TigerVNC`);

  const view = await startView(id, '--control');
  const viewer = startProcess(
    'xtigervncviewer',
    ['-RemoteResize=0', '-geometry', '+0+0', `127.0.0.1::${view.port}`],
    { env, stdio: 'ignore' },
  );
  t.after(() => viewer.kill());
  await shows('red');
  await mustRun('xdotool', ['mousemove', '300', '150', 'click', '1'], { env });
  await shows('blue');
  await mustRun(
    'xdotool',
    ['search', '--name', 'Vitrine', 'windowfocus', '--sync', 'type', '--window', '0', 'Hi there!'],
    { env },
  );
  await until(
    async () => (await server.log(id, 'input')).at(-1)?.text === 'Hi there!',
    'the typing',
  );
  view.child.kill('SIGINT');
  assert.deepEqual(await view.exited, [0, null]);
  assert.equal(await page.inputValue('input'), 'Hi there!');
  assert.deepEqual(
    (await server.log(id, 'takeover')).map(({ change }) => change),
    ['take', 'release'],
  );
});

test('`vitrine view` serves its own user, and ends with the session', async (t) => {
  const { id } = await openBare(t, server);
  const view = await startView(id);
  const socket = net.connect(view.port, '127.0.0.1');
  assert.match(String((await once(socket, 'data'))[0]), /^RFB 003/);

  await server.release(id);
  assert.deepEqual(await view.exited, [0, null]);
  assert.match(view.errors, /The session ended: released/);
  const late = await server.cli(['view', id]);
  assert.equal(late.status, 1);
  assert.match(late.stderr, /is not running/);
});

test('`vitrine view` refuses another user', async (t) => {
  needRoot('act as another user');
  const { id } = await openBare(t, server);
  const view = await startView(id);
  t.after(() => view.child.kill());
  const script = `exec 3<>/dev/tcp/127.0.0.1/${view.port}; head -c 3 <&3`;
  assert.equal((await run('bash', ['-c', script], { uid: 65534, cwd: '/' })).stdout, '');
  await until(() => /not of this user/.test(view.errors), 'the refusal');
});
