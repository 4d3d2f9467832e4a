// The relay, seen by a client that can send anything.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import { BareClient, bareTab, openBare } from '../../support/clients.mjs';
import { sessionProcesses, statusOf } from '../../support/processes.mjs';
import { SANITIZED, Server, letTimePass, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';
import { coloursOf } from '../../support/video.mjs';

const MIB = 1 << 20;
const site = await startSite();
const server = await Server.start();
after(() => server.stop());
await server.identity('shell');
await server.identity('full', { browser: { engine: 'full' } });
const open = (t, options) => openBare(t, server, { identity: 'shell', ...options });

test('half a surrogate pair and a NUL reach the client unchanged, and the log stays valid', async (t) => {
  const { id, client } = await open(t);
  const odd = 'a\ud83db\u0000c\udc00';
  assert.equal(await client.evaluate(JSON.stringify(odd)), odd);
  await client.send('Page.navigate', { url: site.url('a.test', `/${odd}`) }, client.tab);
  await client.send('Vitrine.annotate', { text: odd });
  const raw = await server.bytes(`/v1/sessions/${id}/actions`);
  new TextDecoder('utf-8', { fatal: true }).decode(raw);
  assert.equal((await server.log(id, 'note'))[0].text, 'a\ufffdb\ufffdc\ufffd');
});

test('two clients that use the same id each get their own reply', async (t) => {
  const { client, connectUrl } = await open(t);
  const second = await bareTab(connectUrl);
  const ask = (from, value, ms) => {
    const expression = `new Promise((resolve) => setTimeout(resolve, ${ms}, "${value}"))`;
    const params = { expression, awaitPromise: true };
    return from.sendText(
      JSON.stringify({ id: 1, method: 'Runtime.evaluate', params, sessionId: from.tab }),
      1,
    );
  };
  const replies = await Promise.all([ask(client, 'first', 200), ask(second, 'second', 0)]);
  assert.deepEqual(
    replies.map((reply) => reply.result.result.value),
    ['first', 'second'],
  );
  assert.ok(!client.texts.join().includes('second') && !second.texts.join().includes('first'));
});

test("a client cannot use or detach another's session, and does not get its events", async (t) => {
  const { client, connectUrl } = await open(t);
  const second = await BareClient.connect(connectUrl);
  await client.send('Runtime.enable', {}, client.tab);
  assert.equal(
    (await second.ask('Runtime.evaluate', { expression: '1' }, client.tab)).error.code,
    -32001,
  );
  assert.ok((await second.ask('Target.detachFromTarget', { sessionId: client.tab })).error);
  assert.equal(await client.evaluate('console.log("mine"), 2'), 2);
  await second.send('Browser.getVersion');
  assert.deepEqual(second.events, []);
});

test('a command over 100 MiB is refused, and the session, other clients and the video go on', async (t) => {
  const { id, client, connectUrl } = await open(t);
  const second = await bareTab(connectUrl);
  const big = await client.ask(
    'Runtime.evaluate',
    { expression: `"${'x'.repeat(101 * MIB)}"` },
    client.tab,
  );
  assert.match(big.error.message, /100 MiB/);
  assert.equal(big.sessionId, client.tab);
  const length = 100 * MIB - 1024;
  assert.equal(await client.evaluate(`"${'x'.repeat(length)}".length`), length);
  await second.evaluate('document.body.style.background = "red"');
  await second.send('Page.captureScreenshot', {}, second.tab);
  await server.release(id);
  assert.deepEqual(await coloursOf(await server.video(id)), ['red']);
});

test('after a dropped connection, the same URL leads to the same tabs 8 s later', async (t) => {
  const session = await server.create({ identity: 'shell' });
  t.after(() => server.release(session.id));
  const sockets = [];
  const wire = net.createServer((near) => {
    const far = net.connect(server.port, '127.0.0.1');
    sockets.push(
      near.on('error', () => {}),
      far.on('error', () => {}),
    );
    near.pipe(far).pipe(near);
  });
  await once(wire.listen(0, '127.0.0.1').unref(), 'listening');
  const first = await chromium.connectOverCDP(
    session.connectUrl.replace(`:${server.port}/`, `:${wire.address().port}/`),
  );
  await first.contexts()[0].pages()[0].evaluate('window.kept = "first tab"');
  await (await first.newPage()).evaluate('window.kept = "new page"');
  for (const socket of sockets) socket.destroy();
  await letTimePass(8000); // The session has to outlast an outage of several seconds.
  const again = await chromium.connectOverCDP(session.connectUrl);
  const pages = again.contexts().flatMap((context) => context.pages());
  const kept = await Promise.all(pages.map((page) => page.evaluate('window.kept')));
  assert.deepEqual(kept.sort(), ['first tab', 'new page']);
});

for (const identity of ['shell', 'full']) {
  test(`${identity}: commands that would bypass the policy are refused and logged`, async (t) => {
    const { id, client } = await open(t, { identity });
    const { targetId, tab } = client;
    const urls = [
      'file:///',
      ' FiLe:///',
      'fi\tle:///',
      'view-source:file:///',
      'chrome://version',
      'about:version',
      'devtools://devtools/bundled/inspector.html',
      'filesystem:file:///',
    ];
    const drag = { items: [], files: ['/profile/Local State'], dragOperationsMask: 1 };
    const attempts = [
      ...urls.map((url) => ['Page.navigate', { url }, tab]),
      ...urls.map((url) => ['Target.createTarget', { url }]),
      ['Target.createTarget', { url: 'about:blank', hidden: true }],
      ['Target.createBrowserContext', { proxyServer: 'direct://' }],
      ['Target.createBrowserContext', { proxyBypassList: '*' }],
      ['Target.attachToTarget', { targetId }],
      ['Target.exposeDevToolsProtocol', { targetId }],
      ['Target.sendMessageToTarget', { targetId, message: '{}' }],
      ['Target.openDevTools', { targetId }],
      ['Target.setRemoteLocations', { locations: [] }],
      ['Tethering.bind', { port: 2000 }],
      ['Network.loadNetworkResource', { url: 'file:///', options: {} }, tab],
      ['Fetch.continueRequest', { requestId: '1', url: 'file:///' }, tab],
      ['Extensions.loadUnpacked', { path: '/tmp' }],
      ['PWA.install', { manifestId: site.url('a.test') }],
      ['Security.setIgnoreCertificateErrors', { ignore: true }, tab],
      ['Security.setOverrideCertificateErrors', { override: true, ignore: false }, tab],
      ['DOM.setFileInputFiles', { files: ['/profile/Local State'], nodeId: 1 }, tab],
      ['Input.dispatchDragEvent', { type: 'drop', x: 1, y: 1, data: drag }, tab],
      ['Browser.crash'],
      ['Browser.executeBrowserCommand', { commandId: 'openTabSearch' }],
      ['Unknown.method'],
    ];
    for (const attempt of attempts)
      assert.match(
        (await client.ask(...attempt)).error?.message ?? '',
        /^Vitrine refused/,
        JSON.stringify(attempt),
      );
    assert.equal(
      (await server.log(id, 'command')).filter((entry) => entry.refused).length,
      attempts.length,
    );
    assert.equal(await client.evaluate('location.href'), 'about:blank');
  });

  test(`${identity}: a redirect that the client supplies does not lead to a file`, async (t) => {
    const { client } = await open(t, { identity });
    await client.send('Fetch.enable', {}, client.tab);
    const navigated = client.send('Page.navigate', { url: site.url('a.test') }, client.tab);
    const paused = await until(
      () => client.events.find((event) => event.method === 'Fetch.requestPaused'),
      'the request',
    );
    const responseHeaders = [{ name: 'Location', value: 'file:///profile/' }];
    await client.send(
      'Fetch.fulfillRequest',
      { requestId: paused.params.requestId, responseCode: 302, responseHeaders },
      client.tab,
    );
    assert.match((await navigated).errorText, /ERR_/);
  });
}

test('the relay checks a command as the browser would read it, however its JSON is spelled', async (t) => {
  const { client } = await open(t);
  const session = `"sessionId":"${client.tab}"`;
  const texts = [
    `{"id":70,"method":"Page.navigate",${session},"params":{"url":"about:blank","url":"file:///"}}`,
    `{"id":70,"method":"Page.navigate",${session},"params":{"url":"about:blank","\\u0075rl":"file:///"}}`,
    `{"id":70,"method":"Page.\\u006eavigate",${session},"params":{"url":"\\u0066ile:///"}}`,
    `{"id":70,"method":"Browser.getVersion","\\u006dethod":"Browser.crash"}`,
    `{"id":70,"method":"Browser.getVersion"}\0{"id":71,"method":"Browser.crash"}`,
    `{"id":70,"method":"Browser.getVersion","params":{"a":${'['.repeat(400)}${']'.repeat(400)}}}`,
    `{"id":70,"method":"Browser.getVersion","params":[]}`,
  ];
  for (const text of texts)
    assert.match((await client.sendText(text, 70)).error?.message ?? '', /^Vitrine refused/, text);
  for (const text of ['not JSON', '', '[]'])
    assert.match((await client.sendText(text, undefined)).error.message, /JSON object/);
  assert.equal(await client.evaluate('location.href'), 'about:blank');
});

test('a client that stops reading is held back at the source, and loses nothing', async (t) => {
  const { id, client, connectUrl } = await open(t);
  const second = await bareTab(connectUrl);
  const count = async () =>
    (await server.log(id, 'command')).filter((entry) => entry.client === 1).length;
  const before = await count();
  client.socket.pause();
  const replies = [];
  for (let i = 0; i < 30; i++) {
    replies.push(client.evaluate(`"x".repeat(${4 * MIB})`));
    assert.equal(
      await second.evaluate(`new Promise((resolve) => setTimeout(resolve, 20, ${i}))`),
      i,
    );
  }
  assert.ok((await count()) - before < 20, 'its later commands are not read');
  const heldKb = parseInt(statusOf(server.process.pid, 'RssAnon'));
  assert.ok(SANITIZED || heldKb < 40000, 'the server holds little');
  client.socket.resume();
  assert.ok((await Promise.all(replies)).every((text) => text.length === 4 * MIB));
});

test('a browser that stops reading holds the client back', async (t) => {
  const { id, client } = await open(t);
  const { browser } = sessionProcesses(id);
  process.kill(browser.pid, 'SIGSTOP');
  const replies = Array.from({ length: 24 }, () =>
    client.evaluate(`"${'x'.repeat(4 * MIB)}".length`),
  );
  // Nothing happens while the client is held back, so only time can show that it is.
  await letTimePass(1500);
  const unsent = client.socket.bufferedAmount;
  process.kill(browser.pid, 'SIGCONT');
  assert.ok(unsent > 32 * MIB, `most is still with the client: ${unsent}`);
  assert.deepEqual(new Set(await Promise.all(replies)), new Set([4 * MIB]));
});

test('a dialog with no client attached is dismissed and logged', async (t) => {
  const { id, client, connectUrl } = await open(t, { keepAlive: true });
  await client.evaluate('setTimeout(() => (window.answer = confirm("Sure?")), 300), 0');
  await client.close();
  await until(async () => (await server.log(id, 'dialog.dismiss')).length, 'the dismissal');
  assert.equal(await (await bareTab(connectUrl)).evaluate('answer'), false);
});
