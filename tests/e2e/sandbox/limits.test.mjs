// What one session may take, and what is left when it ends.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { bareTab, openBare } from '../../support/clients.mjs';
import {
  allProcesses,
  descendants,
  isAlive,
  readProc,
  sessionProcesses,
  statusOf,
} from '../../support/processes.mjs';
import { BIN, Server, run, tempFolder, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite();
const server = await Server.start();
after(() => server.stop());
await server.identity('plain');
const neighbour = await server.create({ identity: 'plain' });
const neighbourTab = await bareTab(neighbour.connectUrl);
await neighbourTab.evaluate('window.kept = "still here"');

async function openLimited(t, limits, on = server) {
  await on.identity('limited', { limits });
  const session = await openBare(t, on, { identity: 'limited' });
  await session.client.send('Page.navigate', { url: site.url('a.test') }, session.client.tab);
  return session;
}

/** Has the page do `step` so many times, keeping each result. */
function repeat(client, times, step) {
  const expression = `(async () => {
    window.held = [];
    const filled = (mib) => new Uint8Array(mib << 20).fill(1);
    for (let i = 0; i < ${times}; i++) held.push(await (${step}));
  })()`;
  client.ask('Runtime.evaluate', { expression, userGesture: true }, client.tab);
}

async function assertEnded({ id, client }, reason, key, on = server) {
  const ended = await on.sealed(id, 60000);
  assert.deepEqual([ended.status, ended.endReason], ['ERROR', reason]);
  assert.match(ended.endMessage, new RegExp(`raise limits\\.${key}$`));
  assert.equal((await client.closed).code, 1011);
  await on.assertVerifies(id);
  assert.equal(await neighbourTab.evaluate('kept'), 'still here');
}

const store = `new Promise((resolve) => {
  const opening = indexedDB.open('d' + i);
  const noise = filled(8);
  for (let at = 0; at < noise.length; at += 65536) crypto.getRandomValues(noise.subarray(at, at + 65536));
  opening.onupgradeneeded = () => opening.result.createObjectStore('s').put(noise, 0);
  opening.onsuccess = resolve;
})`;
const share = `new Uint8Array(
  new WebAssembly.Memory({ initial: 512, maximum: 512, shared: true }).buffer).fill(1)`;
const frame = `document.documentElement.append(Object.assign(document.createElement('iframe'),
  { src: 'http://site' + i + '.test:' + location.port }))`;
const collected = `new Promise((resolve) => setTimeout(resolve, 0, new Blob([filled(16)])))`;

for (const [what, key, limit, reason, times, step] of [
  ['fills its heap', 'memoryMb', 512, 'memoryLimit', 100, 'new Array(1 << 20).fill(0.5)'],
  ['fills ArrayBuffers', 'memoryMb', 512, 'memoryLimit', 25, 'filled(32)'],
  ['keeps blobs', 'memoryMb', 512, 'memoryLimit', 50, collected],
  ['fills shared memory', 'memoryMb', 512, 'memoryLimit', 25, share],
  ['fills its storage', 'scratchMb', 16, 'scratchLimit', 4, store],
  ['starts a process for each of many sites', 'processes', 16, 'processLimit', 12, frame],
  ['opens tabs', 'tabs', 3, 'tabLimit', 1000, 'window.open()'],
  ['floods requests', 'requestsPerMinute', 50, 'requestLimit', 1e6, 'fetch("/")'],
  ['floods the log', 'logMb', 1, 'logLimit', 700, 'history.pushState(0, "", "x".repeat(2000) + i)'],
])
  test(`a page that ${what} ends its own session, and no other`, async (t) => {
    const session = await openLimited(t, { [key]: limit });
    assert.equal(await session.client.evaluate('location.hostname'), 'a.test');
    repeat(session.client, times, step);
    await assertEnded(session, reason, key);
    assert.equal((await session.client.closed).reason, reason);
  });

test('the watchdog notices an idle page that fills its heap without a command', async (t) => {
  const session = await openLimited(t, { memoryMb: 512 });
  await session.client.evaluate(`setTimeout(() => {
    window.held = Array.from({ length: 25 }, () => new Uint8Array(32 << 20).fill(1));
  }, 4000)`);
  await server.sealed(session.id, 40000); // before the next sample of a sleeping session is due
  await assertEnded(session, 'memoryLimit', 'memoryMb');
});

test('limits hold for a browser from the pool: its niceness, rlimits and connections', async (t) => {
  await server.warm();
  const running = allProcesses().map(({ command }) => command);
  const { id, client } = await openLimited(t, { cpuShare: 10, connections: 6 });
  assert.ok(running.some((command) => command.endsWith(id)));
  const { host, browser, renderers } = sessionProcesses(id);
  const niceness = ({ pid }) => Number(readProc(pid, 'stat').split(') ')[1].split(' ')[16]);
  await until(() => [browser, renderers.at(-1)].every((each) => niceness(each) >= 10), 'niceness');
  await until(() => /^$|nice 10\n/.test(readProc(browser.pid, 'autogroup')), 'that of the group');
  assert.equal(niceness(host), niceness(server.process));
  assert.ok(Number(readProc(browser.pid, 'oom_score_adj')) >= 300);
  assert.match(readProc(browser.pid, 'limits'), /Max core file size +0 +0 /);
  assert.ok(Number(readProc(browser.pid, 'limits').match(/Max processes +\S+ +(\S+)/)[1]) <= 32768);

  const sockets = new WebSocketServer({ server: site.server });
  t.after(() => sockets.close());
  const opened = await client.evaluate(`(async () => {
    for (let count = 0; count < 20; count++) {
      const socket = new WebSocket('ws://' + location.host);
      const event = await new Promise((resolve) => (socket.onopen = socket.onerror = resolve));
      if (event.type === 'error') return count;
    }
  })()`);
  assert.ok(opened >= 1 && opened <= 6, `${opened} were opened`);
  const refusal = (await server.log(id, 'egress')).find(({ verdict }) => verdict === 'deny');
  assert.match(refusal.remedy, /raise limits\.connections/);
});

test('doctor says what is in force, for the running server or for a new one', async () => {
  assert.match(await server.mustCli(['doctor']), /limits +the server uses a watchdog with rlimits/);
  const data = tempFolder();
  fs.writeFileSync(`${data}/config.json`, JSON.stringify({ cgroup: data, data }));
  for (const args of [['doctor'], ['serve', '--listen', '127.0.0.1:0']]) {
    const refused = await run(BIN, [...args, '--config', `${data}/config.json`]);
    assert.equal(refused.status, 1);
    assert.match(refused.all, /correct or remove the setting cgroup.*no cgroup v2/);
  }
});

// A plain folder enforces nothing: this test writes what the kernel would.
test('with a cgroup, the server writes the limits into it, and a kill for memory is given as the reason', async (t) => {
  const cgroup = tempFolder();
  fs.writeFileSync(`${cgroup}/cgroup.controllers`, 'cpu memory pids\n');
  fs.writeFileSync(`${cgroup}/cgroup.procs`, '');
  const own = await Server.start({ args: ['--pool', '0'], config: { cgroup } });
  const read = (name) => Number(fs.readFileSync(`${cgroup}/${name}`, 'utf8'));
  assert.equal(read('vitrine-server/cgroup.procs'), own.process.pid);
  for (const victim of ['renderer', 'host']) {
    await t.test(`of the ${victim}`, async (inner) => {
      const session = await openLimited(inner, { memoryMb: 1000 }, own);
      const { host } = sessionProcesses(session.id);
      const folder = `session-${session.id}`;
      assert.equal(read(`${folder}/cgroup.procs`), host.pid);
      assert.equal(read(`${folder}/memory.max`), 1000 << 20);
      if (victim === 'host') process.kill(host.pid, 'SIGSTOP');
      fs.writeFileSync(`${cgroup}/${folder}/memory.events`, 'low 0\nmax 9\noom 1\noom_kill 1\n');
      if (victim === 'host') process.kill(host.pid, 'SIGKILL');
      await assertEnded(session, 'memoryLimit', 'memoryMb', own);
      for (const name of fs.readdirSync(`${cgroup}/${folder}`))
        fs.rmSync(`${cgroup}/${folder}/${name}`);
      await until(() => !fs.existsSync(`${cgroup}/${folder}`), 'the removal of the cgroup');
    });
  }
  await own.stop();
});

test('a dialog is for an attached client to answer, and is dismissed if that client leaves', async (t) => {
  const { id, client, connectUrl } = await openBare(t, server, { keepAlive: true });
  const dialogs = () => client.events.filter(({ method }) => method.endsWith('DialogOpening'));
  await client.send('Page.enable', {}, client.tab);
  const answer = client.evaluate('prompt("Name?")');
  await until(() => dialogs().length === 1, 'the dialog');
  await client.send('Page.handleJavaScriptDialog', { accept: true, promptText: 'Yes' }, client.tab);
  assert.equal(await answer, 'Yes');
  assert.deepEqual(await server.log(id, 'dialog.dismiss'), []);
  client.evaluate('window.answer = confirm("Sure?")');
  await until(() => dialogs().length === 2, 'the second dialog');
  await client.close();
  assert.equal(await (await bareTab(connectUrl)).evaluate('answer'), false);
  assert.equal((await server.log(id, 'dialog.dismiss')).length, 1);
});

test('a client that reads none of a flood of events is dropped, and a looping tab stops no other', async (t) => {
  const { id, client, connectUrl } = await openBare(t, server);
  const second = await bareTab(connectUrl);
  await client.send('Runtime.addBinding', { name: 'tell' }, client.tab);
  client.socket.pause();
  const stalled = async () =>
    (await server.log(id, 'client.disconnect')).some(({ how }) => how === 'stalled');
  for (let sent = 0; !(await stalled()); sent += 32) {
    assert.ok(sent < 512, 'the queue has no bound');
    await second.evaluate('for (let i = 0; i < 8; i++) tell("x".repeat(4 << 20))');
  }
  assert.ok(parseInt(statusOf(server.process.pid, 'RssAnon')) < 400000, 'the server holds little');
  client.socket.terminate();
  second.ask('Runtime.evaluate', { expression: 'for (;;);' }, second.tab);
  const { browserContextId } = await second.send('Target.createBrowserContext');
  const tab = await second.send('Target.createTarget', { url: 'about:blank', browserContextId });
  second.tab = (await second.send('Target.attachToTarget', { ...tab, flatten: true })).sessionId;
  assert.equal(await second.evaluate('1 + 1'), 2);
  await server.release(id);
  assert.deepEqual(await second.closed, { code: 1000, reason: 'released' });
  await server.assertVerifies(id);
});

test('a close, a time-out, a kill and a failed launch each give their reason, and leave nothing', async () => {
  const own = await Server.start({ args: ['--pool', '0'] });
  const descriptors = () => fs.readdirSync(`/proc/${own.process.pid}/fd`).length;
  const held = () =>
    fs.readdirSync(`/proc/${own.process.pid}/fd`).filter((fd) => {
      try {
        return /\/(live|sessions)\/./.test(fs.readlinkSync(`/proc/${own.process.pid}/fd/${fd}`));
      } catch {
        return false;
      }
    });
  const processes = [];
  async function end(reason, options, act) {
    const { id, connectUrl } = await own.create(options);
    const client = await bareTab(connectUrl);
    const running = sessionProcesses(id);
    processes.push(...running.all);
    act?.(client, running);
    const closed = await client.closed;
    if (reason !== 'clientClosed') assert.equal(closed.reason, reason);
    assert.equal((await own.sealed(id)).endReason, reason);
  }
  await end('clientClosed', {}, (client) => client.close());
  const before = descriptors();
  await end('timeout', { timeout: 3 });
  await end('browserCrashed', {}, (_, { browser }) => process.kill(browser.pid, 'SIGKILL'));
  await end('clientClosed', {}, (client) => client.close());
  const broken = '-----BEGIN CERTIFICATE-----\nMAAAAAAA\n-----END CERTIFICATE-----\n';
  await own.identity('broken', { browser: { caCertificates: [broken] } });
  const refused = await own.request('POST', '/v1/sessions', { body: { identity: 'broken' } });
  assert.equal(refused.status, 503);
  const failed = await own.sealed(refused.body.message.match(/the session (\S+)/)[1]);
  assert.equal(failed.endReason, 'launchFailed');
  const gone = () => !processes.some(({ pid }) => isAlive(pid));
  await until(() => gone() && !descendants(own.process.pid).length, 'every process to end');
  await until(() => !held().length && descriptors() <= before, 'the descriptors to close');
  assert.deepEqual(fs.readdirSync(`${own.data}/live`), []);
  await own.stop();
});
