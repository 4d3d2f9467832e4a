// Every method of the installed Chromium has a decision, and none leads round the policy or the record.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { Linter } from 'eslint';
import { bareTab, openBare } from '../../support/clients.mjs';
import { Server, until } from '../../support/server.mjs';
import { colourPage, startSite } from '../../support/site.mjs';
import { coloursOf } from '../../support/video.mjs';

const site = await startSite({
  '/red': colourPage('red', '<button style="width:200px;height:100px">Pay</button>'),
});
const server = await Server.start();
after(() => server.stop());
await server.identity('shell');
await server.identity('full', { browser: { engine: 'full' } });

async function openRed(t, identity = 'shell') {
  const session = await openBare(t, server, { identity });
  const { client } = session;
  const send = (method, params) => client.send(method, params, client.tab);
  await send('Page.navigate', { url: site.url('a.test', '/red') });
  await until(() => client.evaluate('!!document.querySelector("button")'), 'the page');
  return { ...session, send };
}

test('every method of the installed Chromium has a decision', async (t) => {
  const { client } = await openBare(t, server, { identity: 'shell' });
  // No context has such an id, so a method that its rule admits stops short of the browser.
  const undecided = async (method) =>
    /not among the methods/.test((await client.ask(method, { contextId: {} })).error.message);
  assert.ok(await undecided('Page.future'));
  const { domains } = await server.api('GET', '/json/protocol');
  const methods = domains.flatMap(({ domain, commands = [] }) =>
    commands.map(({ name }) => `${domain}.${name}`),
  );
  assert.ok(methods.includes('Page.navigate'));
  const missing = [];
  await Promise.all(methods.map(async (name) => (await undecided(name)) && missing.push(name)));
  assert.deepEqual(missing, [], `decide in cdp/passed.c or cdp/rules.c on ${missing.join(', ')}`);
});

function globalsOfObserver() {
  const file = new URL('../../../orchestrator/session/page/observer.js', import.meta.url);
  const linter = new Linter();
  linter.verify(fs.readFileSync(file, 'utf8'), {});
  const { globalScope } = linter.getSourceCode().scopeManager;
  return new Set([
    ...globalScope.through.map(({ identifier }) => identifier.name),
    ...globalScope.variables.filter(({ references }) => references.length).map(({ name }) => name),
  ]);
}

test('a client cannot silence the observer or block input without an entry in the log', async (t) => {
  const { id, send } = await openRed(t);
  const globals = globalsOfObserver();
  assert.ok(globals.has('JSON') && globals.has('Element'));
  await send('Runtime.enable');
  for (const name of globals)
    await assert.rejects(send('Runtime.addBinding', { name }), /use another name/, name);
  await send('Runtime.addBinding', { name: 'report' });
  for (const [method, params, why] of [
    ['Memory.forciblyPurgeJavaScriptMemory', {}, /reports clicks/],
    ['HeapProfiler.getObjectByHeapObjectId', { objectId: '1' }, /reports clicks/],
    ['HeapProfiler.addInspectedHeapObject', { heapObjectId: '1' }, /reports clicks/],
    ['Page.addCompilationCache', { url: site.url('a.test', '/a.js'), data: '' }, /unseen/],
    ['Input.setIgnoreInputEvents', { ignore: true }, /lock out/],
  ])
    await assert.rejects(send(method, params), why);
  await send('Input.setIgnoreInputEvents', { ignore: false });
  for (const type of ['mousePressed', 'mouseReleased'])
    await send('Input.dispatchMouseEvent', { type, x: 20, y: 21, button: 'left', clickCount: 1 });
  assert.equal((await until(async () => (await server.log(id, 'click'))[0], 'it')).name, 'Pay');

  await send('Emulation.setScriptExecutionDisabled', { value: true });
  await send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: [{ x: 30, y: 31 }] });
  await send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  await send('Input.synthesizeTapGesture', { x: 40, y: 41 });
  const viewport = { x: 900, y: 0, width: 10, height: 10, scale: 1 };
  const size = { width: 800, height: 600, viewport };
  await send('Emulation.setDeviceMetricsOverride', {
    ...size,
    deviceScaleFactor: 1,
    mobile: false,
  });
  const commands = await server.log(id, 'command');
  assert.deepEqual(
    commands.filter(({ x }) => x).map(({ x, y }) => `${x},${y}`),
    ['20,21', '30,31', '40,41'],
  );
  assert.deepEqual(
    commands.flatMap(({ override }) => override ?? []),
    [{ value: true }, size],
  );
});

test('a dropped address or file does not open as a page', async (t) => {
  const { id, client, send } = await openRed(t);
  const body = new FormData();
  body.set('file', new Blob(['<h1>Staged</h1>']), 'page.html');
  await server.api('POST', `/v1/sessions/${id}/uploads`, body);
  const drop = async (data) => {
    const drag = { x: 300, y: 300, data: { ...data, dragOperationsMask: 1 } };
    for (const type of ['dragEnter', 'dragOver', 'drop'])
      await send('Input.dispatchDragEvent', { type, ...drag });
  };
  for (const data of ['file:///proc/version', 'http://a.test/\r\nfile:///proc/version'])
    await assert.rejects(drop({ items: [{ mimeType: 'text/uri-list', data }] }), /only http:/);
  await drop({ items: [{ mimeType: 'text/plain', data: 'file:///proc/version' }] });
  const staged = { items: [], files: ['/tmp/.uploads/page.html'] };
  await drop(staged);
  await until(async () => (await server.log(id, 'tab.open')).length > 1, 'the tab of the drop');

  await client.evaluate(`ondragover = (event) => event.preventDefault();
    ondrop = (event) => (event.preventDefault(), (self.got = event.dataTransfer.files[0].text()))`);
  await drop(staged);
  assert.equal(await until(() => client.evaluate('self.got'), 'the file'), '<h1>Staged</h1>');
  await server.release(id);
  await server.sealed(id);
  assert.doesNotMatch(JSON.stringify(await server.log(id, 'navigate')), /file:/);
});

for (const engine of ['shell', 'full'])
  test(`the video follows a tab that is covered, minimized or was frozen (${engine})`, async (t) => {
    const { id, client, connectUrl, send } = await openRed(t, engine);
    const other = await bareTab(connectUrl);
    for (const enabled of [true, false])
      await other.send('Emulation.setFocusEmulationEnabled', { enabled }, other.tab);
    await client.send('Target.createTarget', { url: 'about:blank' });
    const { windowId } = await send('Browser.getWindowForTarget');
    await send('Browser.setWindowBounds', { windowId, bounds: { windowState: 'minimized' } });
    for (const state of ['frozen', 'active']) await send('Page.setWebLifecycleState', { state });
    await client.evaluate('document.body.style.background = "lime"');
    const hasLime = async () =>
      (
        await server
          .video(id)
          .then(coloursOf)
          .catch(() => [])
      ).includes('lime');
    await until(hasLime, 'the change to reach the video');
  });
