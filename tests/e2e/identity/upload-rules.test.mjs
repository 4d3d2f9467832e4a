// The rules on uploads hold for every way in which a file enters a page and leaves the browser.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { logIn, startDokuWiki, startJupyter } from '../../support/apps.mjs';
import { openPage } from '../../support/clients.mjs';
import { Server, mustRun, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const PDF = '%PDF-1.4\n1 0 obj<<>>endobj\nMARKER\n%%EOF\n';
const site = await startSite({
  '/': `<form method=post enctype=multipart/form-data action=/sent>
      <input name=title value=Report><input type=file name=file><button>Send</button></form>
    <p id=zone>Drop here</p>
    <script>
      // Like many applications, this page sends a file in requests that do not look like uploads.
      async function send([file]) {
        const content = btoa(await file.text());
        const socket = new WebSocket('ws://' + location.host);
        socket.onopen = () => socket.send(file);
        await fetch('/sent', { method: 'PUT', body: JSON.stringify({ content }) });
      }
      zone.ondragover = (event) => event.preventDefault();
      zone.ondrop = (event) => send(event.dataTransfer.files);
      zone.onpaste = (event) => send(event.clipboardData.files);
      if (location.search) document.forms[0].file.onchange = (event) => send(event.target.files);
    </script>`,
  '/worker.js': `onmessage = ({ data }) =>
    fetch('/sent', { method: 'POST', body: data }).finally(() => postMessage(0))`,
});
const messages = [];
new WebSocketServer({ server: site.server }).on('connection', (socket) =>
  socket.on('message', (data) => messages.push(String(data))),
);
const server = await Server.start();
after(() => server.stop());
const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const filesOf = (id) => server.api('GET', `/v1/sessions/${id}/files`);

async function open(t, uploads, path = '/') {
  await server.identity('sender', { uploads });
  const session = await openPage(t, server, { identity: 'sender' });
  await session.page.goto(site.url('a.test', path));
  site.requests.length = messages.length = 0;
  return session;
}

const inPage = (script) => (page, name, text) =>
  page.evaluate(`(async () => {
    const file = new File([${JSON.stringify(text)}], '${name}', { type: 'application/pdf' });
    const form = new FormData(), transfer = new DataTransfer(), input = document.forms[0].file;
    form.set('file', file);
    transfer.items.add(file);
    ${script} })()`);

const WAYS_INTO_A_PAGE = {
  setInputFiles: (page, name, text) => page.setInputFiles('[type=file]', tempFile(name, text)),
  drop: (page, name, text) => page.locator('#zone').drop({ files: tempFile(name, text) }),
  change: inPage(`input.files = transfer.files;
    input.dispatchEvent(new Event('input', { bubbles: true }));
    input.dispatchEvent(new Event('change', { bubbles: true }))`),
  dropEvent: inPage(`zone.dispatchEvent(new DragEvent('drop', { dataTransfer: transfer }))`),
  pasteEvent: inPage(
    `zone.dispatchEvent(new ClipboardEvent('paste', { clipboardData: transfer }))`,
  ),
};
const WAYS_OUT = {
  formData: inPage(`await fetch('/sent', { method: 'POST', body: form })`),
  body: inPage(`await fetch('/sent', { method: 'PUT', body: file })`),
  buffer: inPage(`await fetch('/sent', { method: 'PUT', body: await file.arrayBuffer() })`),
  beacon: inPage(`navigator.sendBeacon('/sent', file)`),
  xhr: inPage(`const xhr = new XMLHttpRequest(); xhr.open('POST', '/sent'); xhr.send(form)`),
  worker: inPage(`const worker = new Worker('/worker.js'); worker.postMessage(file);
    await new Promise((resolve) => (worker.onmessage = resolve))`),
  submit: inPage(`input.files = transfer.files; input.form.target = '_blank'; input.form.submit()`),
};
const WAYS = Object.entries({ ...WAYS_INTO_A_PAGE, ...WAYS_OUT });

for (const [policy, reason] of [
  [{ allow: false }, /uploads\.allow is false/],
  [{ types: ['png'] }, /uploads\.types/],
  [{ maxBytes: 10 }, /uploads\.maxBytes/],
]) {
  test(`with ${JSON.stringify(policy)}, every way to upload the file is refused and logged`, async (t) => {
    const { id, page } = await open(t, policy, '/?on-change');
    for (const [index, [way, send]] of WAYS.entries()) {
      const failure = await send(page, 'a.pdf', PDF).catch((error) => error);
      if (['setInputFiles', 'drop', 'formData', 'body', 'buffer'].includes(way))
        assert.match(failure?.message, reason, way);
      const entry = await until(async () => (await server.log(id, 'upload'))[index], way);
      assert.deepEqual([entry.verdict, entry.sha256], ['deny', sha256(PDF)], way);
      assert.match(entry.reason, reason);
    }
    await server.release(id);
    assert.deepEqual([site.seen('/sent').length, messages], [0, []]);
  });
}

test('an accepted file is delivered, logged once and in the bundle, whichever way it takes', async (t) => {
  const { id, page } = await open(t, { types: ['pdf'] }, '/?on-change');
  for (const [index, [way, send]] of WAYS.entries()) {
    await send(page, 'a.pdf', PDF + way);
    const { body } = await until(() => site.seen('/sent')[index], way);
    assert.ok(body.includes(PDF + way) || body.includes(btoa(PDF + way)), way);
  }
  await until(() => messages.length === Object.keys(WAYS_INTO_A_PAGE).length, 'the messages');
  await server.release(id);
  const bundle = await server.bundle(id);
  const kept = [];
  for (const { path } of await filesOf(id))
    kept.push(await mustRun('unzip', ['-p', bundle, `${id}/${path}`]));
  assert.deepEqual(
    kept,
    WAYS.map(([way]) => PDF + way),
  );
  await server.assertVerifies(id);
});

test('forms, JSON and text are not uploads', async (t) => {
  const { id, page } = await open(t, { allow: false });
  await page.evaluate(async () => {
    const json = new Blob(['{"a": 1}'], { type: 'application/json' });
    const form = new FormData(document.forms[0]);
    form.set('details', json);
    for (const body of [form, new URLSearchParams({ a: 'ü' }), 'text', json, new Blob([])])
      await fetch('/sent', { method: 'POST', body });
  });
  await Promise.all([page.waitForURL('**/sent'), page.click('button')]);
  assert.deepEqual([site.seen('/sent').length, await filesOf(id)], [6, []]);
});

test('an accepted file may go in chunks, and not under a forbidden name', async (t) => {
  const { id, page } = await open(t, { types: ['pdf'], maxFiles: 1 });
  const content = Buffer.concat([Buffer.from(PDF), randomBytes(300000)]);
  await page.setInputFiles('[type=file]', tempFile('a.pdf', content));
  await page.evaluate(async () => {
    const [file] = document.forms[0].file.files;
    for (let at = 0; at < file.size; at += 100000)
      await fetch('/sent', { method: 'PATCH', body: file.slice(at, at + 100000) });
  });
  assert.ok(Buffer.concat(site.seen('/sent').map(({ body }) => body)).equals(content));
  const renamed = page.evaluate(() => {
    const body = new FormData();
    body.set('file', document.forms[0].file.files[0], 'a.exe');
    return fetch('/other', { method: 'POST', body });
  });
  await assert.rejects(renamed, /"a.exe" may not be uploaded/);
  await Promise.all([page.waitForURL('**/sent'), page.click('button')]);
  assert.deepEqual(
    (await filesOf(id)).map(({ verdict }) => verdict),
    ['allow', 'deny'],
  );
});

test('an unreadable request body is sent only if it can be a file that was accepted', async (t) => {
  const { id, page, context } = await open(t, {});
  const post = (body) =>
    page.evaluate(
      `fetch('/sent', { method: 'POST', duplex: 'half', body: ${body} }).then((r) => r.status)`,
    );
  await assert.rejects(post('new Blob(["x"]).stream()'), /its body is a stream/);
  // Chromium escapes each zero byte as six, so this body exceeds the CDP pipe's limit.
  await assert.rejects(post('new Blob([new Uint8Array(37e6)])'), /too large to be read/);
  const body = new FormData();
  body.set('file', new Blob([Buffer.alloc(37e6)]), 'zeros.bin');
  const staged = await server.request('POST', `/v1/sessions/${id}/uploads`, { body });
  const cdp = await context.newCDPSession(page);
  const { result } = await cdp.send('Runtime.evaluate', { expression: 'document.forms[0].file' });
  await cdp.send('DOM.setFileInputFiles', {
    objectId: result.objectId,
    files: [staged.body.browserPath],
  });
  assert.equal(await post('document.forms[0].file.files[0]'), 200);
  assert.equal(site.seen('/sent')[0].body.length, 37e6);
});

test("JupyterLab's uploads, which go as JSON, are judged", async (t) => {
  const jupyter = await startJupyter();
  t.after(jupyter.stop);
  const { id, page } = await open(t, { types: ['ipynb'] });
  await logIn.jupyter(page, jupyter);
  async function upload(name, text) {
    const chooser = page.waitForEvent('filechooser');
    await page.getByRole('button', { name: 'Upload Files' }).click();
    await (await chooser).setFiles(tempFile(name, text));
  }
  await assert.rejects(upload('secret.pdf', PDF), /uploads\.types/);
  await upload('a.ipynb', '{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}');
  await until(() => fs.existsSync(`${jupyter.files}/a.ipynb`), 'the notebook');
  assert.ok(!fs.existsSync(`${jupyter.files}/secret.pdf`));
  assert.deepEqual(
    (await filesOf(id)).map(({ name, verdict }) => `${name} ${verdict}`),
    ['secret.pdf deny', 'a.ipynb allow'],
  );
});

test("DokuWiki's uploads, which go as a request's whole body, are judged", async (t) => {
  const wiki = await startDokuWiki();
  t.after(wiki.stop);
  const { id, page } = await open(t, { types: ['pdf'] });
  await logIn.wiki(page, wiki);
  await page.goto(wiki.url('/lib/exe/mediamanager.php'));
  const input = page.locator('.qq-upload-button input');
  await assert.rejects(input.setInputFiles(tempFile('fake.pdf', 'text')), /content is text\/plain/);
  await input.setInputFiles(tempFile('real.pdf', PDF));
  await page.click('#mediamanager__upload_button');
  await until(() => fs.existsSync(`${wiki.data}/media/real.pdf`), 'the file');
  assert.deepEqual(
    (await filesOf(id)).map(({ verdict }) => verdict),
    ['deny', 'allow'],
  );
});
