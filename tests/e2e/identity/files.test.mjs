// Downloads and uploads.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { after, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { openPage } from '../../support/clients.mjs';
import { needRoot } from '../../support/needs.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { Server, mustRun, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const PDF = '%PDF-1.4\n1 0 obj<<>>endobj\n%%EOF\n';
const LARGE = randomBytes(12 << 20);
let endlessClosed = false;
let unfinished;
const site = await startSite({
  '/': '<input type="file">',
  '/file': ({ query }, response) =>
    void response
      .setHeader(
        'content-disposition',
        `attachment; filename*=UTF-8''${encodeURIComponent(query.get('name'))}`,
      )
      .setHeader('content-type', 'application/octet-stream')
      .end(query.get('body')),
  '/unfinished': (_, response) => {
    unfinished = response.setHeader('content-disposition', 'attachment; filename=large.bin');
    response.write(LARGE);
  },
  '/endless': (_, response) => {
    response.setHeader('content-disposition', 'attachment; filename=big.csv');
    const timer = setInterval(() => response.write('a,b\n'.repeat(5000)), 10);
    response.on('close', () => (clearInterval(timer), (endlessClosed = true)));
  },
});
const server = await Server.start();
after(() => server.stop());
const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const filesOf = (id) => server.api('GET', `/v1/sessions/${id}/files`);

async function open(t, policy) {
  await server.identity('filer', policy);
  const session = await openPage(t, server, { identity: 'filer' });
  await session.page.goto(site.url('a.test'));
  return session;
}

/** Resolves with the failure that the client is told, or null. */
async function download(page, target) {
  const started = page.waitForEvent('download');
  await page.evaluate((target) => {
    const link = document.createElement('a');
    if (target.blob) link.download = target.name;
    link.href = target.blob
      ? URL.createObjectURL(new Blob([target.blob]))
      : (target.path ?? `/file?${new URLSearchParams(target)}`);
    link.click();
  }, target);
  return (await started).failure();
}

function upload(id, name, content) {
  const body = new FormData();
  body.set('file', new Blob([content]), name);
  return server.request('POST', `/v1/sessions/${id}/uploads`, { body });
}

async function choose({ page, context }, ...files) {
  const cdp = await context.newCDPSession(page);
  const { result } = await cdp.send('Runtime.evaluate', {
    expression: 'document.querySelector("input")',
  });
  await cdp.send('DOM.setFileInputFiles', { objectId: result.objectId, files });
  return page.$eval('input', async ({ files: [file] }) => [file.name, await file.text()]);
}

for (const engine of ['shell', 'full']) {
  test(`${engine}: downloads keep their own names and bytes, in any context, and go into the bundle`, async (t) => {
    const { id, page, browser } = await open(t, { browser: { engine } });
    const other = await browser.newPage();
    await other.goto(site.url('a.test'));
    const wanted = [
      { name: 'résumé 1.pdf', body: PDF },
      { name: '../x', body: 'up' },
      { name: 'same.txt', body: 'one' },
      { name: 'same.txt', body: 'two' },
      { name: 'made.csv', blob: 'a,b' },
    ];
    for (const [index, file] of wanted.entries())
      assert.equal(await download(index % 2 ? other : page, file), null);
    const files = await filesOf(id);
    assert.match(files[1].name, /^[._]*x$/);
    assert.deepEqual(
      files.map(({ name }, i) => (i === 1 ? '../x' : name)),
      wanted.map(({ name }) => name),
    );
    await server.release(id);
    const bundle = await server.bundle(id);
    for (const [index, file] of files.entries()) {
      const content = wanted[index].body ?? wanted[index].blob;
      const response = await server.fetch('GET', `/v1/sessions/${id}/files/${file.id}`);
      assert.match(response.headers.get('content-disposition'), /^attachment/);
      assert.deepEqual(
        [await response.text(), file.sha256, file.verdict],
        [content, sha256(content), 'allow'],
      );
      assert.equal(await mustRun('unzip', ['-p', bundle, `${id}/${file.path}`]), content);
    }
    assert.match((await server.log(id, 'download'))[4].url, /^blob:http:\/\/a\.test/);
    await server.assertVerifies(id);
  });
}

test('where downloads are forbidden, the connect works, and one is cancelled and logged', async (t) => {
  const { id, page } = await open(t, { downloads: { allow: false } });
  assert.equal(await download(page, { name: 'a.pdf', body: PDF }), 'canceled');
  assert.match((await server.log(id, 'download'))[0].reason, /downloads\.allow/);
});

test('type, size and count are enforced, and a refused file is not kept anywhere', async (t) => {
  const session = await open(t, {
    downloads: { types: ['.PDF', 'csv'], maxBytes: 100000, maxFiles: 2 },
  });
  const { id, page } = session;
  const cases = [
    [{ name: 'tool.exe', body: PDF }, /name's type/],
    [{ name: 'fake.pdf', body: '#!/bin/sh\necho hello\n' }, /content is text\/x-shellscript/],
    [{ name: 'page.csv', body: '<!doctype html><html><body>x' }, /content is text\/html/],
    [{ path: '/endless' }, /maxBytes/],
    [{ name: 'A.PDF', body: PDF }],
    [{ name: 'a.csv', body: '\ufeffa;b\r\n1;2\r\n' }],
    [{ name: 'third.pdf', body: PDF }, /maxFiles/],
  ];
  for (const [file, reason] of cases)
    assert.equal(await download(page, file), reason ? 'canceled' : null, file.name);
  await until(() => endlessClosed, 'the endless download to be cut off');
  for (const [index, file] of (await filesOf(id)).entries()) {
    assert.equal(file.verdict, cases[index][1] ? 'deny' : 'allow');
    assert.match(file.reason ?? '', cases[index][1] ?? /^$/);
    assert.equal(
      (await server.fetch('GET', `/v1/sessions/${id}/files/${file.id}`)).status,
      cases[index][1] ? 403 : 200,
    );
  }
  const folder = `/proc/${sessionProcesses(id).browser.pid}/root/downloads`;
  await until(
    () => fs.readdirSync(folder).length === 4,
    'only the two accepted files, and their links',
  );
  await assert.rejects(choose(session, '/downloads/fake.pdf'), /uploads/);
  assert.deepEqual(await choose(session, '/downloads/A.PDF'), ['A.PDF', PDF]);
  await server.release(id);
  assert.equal(
    (await mustRun('unzip', ['-Z1', await server.bundle(id)])).match(/data\/files\//g).length,
    2,
  );
});

test('real files pass under their own types, and programs in disguise do not', async (t) => {
  const { id, page } = await open(t, {
    downloads: { types: ['ipynb', 'bundle', 'md'] },
    uploads: { types: ['ipynb', 'bundle', 'md', 'py', 'csv'] },
  });
  const real = [
    ['a.ipynb', '{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}'],
    ['a.bundle', `# v2 git bundle\n${'a'.repeat(40)} HEAD\n\nPACK\0\0\0\x02\x01`],
    ['html.md', '<html><h1 align="center">Title</h1>\n\nText\n'],
    ['code.md', '# Use\n\n#include <stdio.h>\nint main() {}\n'],
  ];
  for (const [name, body] of real) assert.equal(await download(page, { name, body }), null, name);
  real.push(['a.py', '#!/usr/bin/env python3\nimport os\n'], ['one.csv', '1']);
  for (const [name, body] of real) assert.equal((await upload(id, name, body)).status, 200, name);
  for (const name of ['a.ipynb', 'a.bundle', 'a.md'])
    assert.equal((await upload(id, name, fs.readFileSync('/bin/true'))).status, 403, name);
});

test('a staged file reaches the page, hashed and logged, and no other path does', async (t) => {
  const session = await open(t, {});
  const { status, body } = await upload(session.id, '../../Zürich 1.csv', 'a,b\r\n--\r\n');
  assert.deepEqual(
    [status, body.kind, body.sha256, body.browserPath],
    [200, 'upload', sha256('a,b\r\n--\r\n'), '/tmp/.uploads/Zürich 1.csv'],
  );
  assert.deepEqual(await choose(session, body.browserPath), ['Zürich 1.csv', 'a,b\r\n--\r\n']);
  assert.equal((await server.log(session.id, 'attach'))[0].files[0].id, body.id);
  assert.equal((await upload(session.id, 'large.bin', Buffer.alloc(20e6, 1))).body.size, 20e6);
  for (const path of [
    '/tmp/.uploads/../../profile/Default/Cookies',
    '/tmp/.uploads',
    '/tmp/.uploads/other',
  ])
    await assert.rejects(choose(session, path), /cannot read your files/);
  const second = await puppeteer.connect({ browserWSEndpoint: session.connectUrl });
  const input = await (await second.pages())[0].$('input');
  await assert.rejects(
    input.uploadFile(process.argv[1]),
    new RegExp(`POST /v1/sessions/${session.id}/uploads`),
  );
  for (const wrong of ['plain text', new FormData()])
    assert.equal(
      (await server.request('POST', `/v1/sessions/${session.id}/uploads`, { body: wrong })).status,
      400,
    );
  await server.release(session.id);
  assert.equal((await filesOf(session.id)).length, 2);
  await server.assertVerifies(session.id);
});

test('uploads are under the policy', async (t) => {
  const narrow = await open(t, { uploads: { types: ['pdf'], maxBytes: 1000 } });
  assert.match(
    (await upload(narrow.id, 'a.pdf', 'not a PDF')).body.message,
    /content is text\/plain/,
  );
  for (const size of [1001, 1e6])
    assert.equal((await upload(narrow.id, 'a.pdf', PDF.padEnd(size))).status, 413);
  assert.equal((await upload(narrow.id, 'a.pdf', PDF.padEnd(1000))).status, 200);
  const closed = await open(t, { uploads: { allow: false } });
  assert.equal((await upload(closed.id, 'a.pdf', PDF)).status, 403);
  assert.equal((await server.log(closed.id, 'upload'))[0].verdict, 'deny');
  await download(closed.page, { name: 'a.pdf', body: PDF });
  await assert.rejects(choose(closed, '/downloads/a.pdf'), /uploads\.allow/);
});

test('a large download is copied while it comes; it is kept whole, or not at all', async (t) => {
  needRoot("read a host's descriptors");
  const { id, page } = await open(t);
  const copies = () => {
    const fds = `/proc/${sessionProcesses(id).host.pid}/fd`;
    return fs.readdirSync(fds).filter((fd) => {
      const status = fs.statSync(`${fds}/${fd}`, { throwIfNoEntry: false });
      return status?.nlink === 0 && status.size >= 8 << 20;
    });
  };
  const failure = download(page, { path: '/unfinished' });
  await until(() => copies().length, 'the copy');
  unfinished.end('the end');
  assert.equal(await failure, null);
  download(page, { path: '/unfinished' }).catch(() => {});
  await until(() => copies().length, 'the second copy');
  await server.release(id);
  const [whole, cut] = await filesOf(id);
  assert.equal(whole.sha256, sha256(Buffer.concat([LARGE, Buffer.from('the end')])));
  assert.equal(sha256(await server.bytes(`/v1/sessions/${id}/files/${whole.id}`)), whole.sha256);
  assert.equal(cut.verdict, 'failed');
  assert.equal(fs.readdirSync(`${server.data}/sessions/${id}/data/files`).length, 1);
  await server.assertVerifies(id);
});
