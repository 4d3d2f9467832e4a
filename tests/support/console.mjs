// An operator's browser on a server's console.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import path from 'node:path';
import { chromium } from 'playwright-core';
import { until } from './server.mjs';

/** One browser serves a whole file of tests; close it afterwards. */
export function launchOperator() {
  const executablePath = ['chromium-headless-shell', 'chromium']
    .flatMap((name) => process.env.PATH.split(':').map((folder) => path.join(folder, name)))
    .find((file) => fs.existsSync(file));
  assert.ok(executablePath, 'neither chromium-headless-shell nor chromium is on PATH');
  return chromium.launch({ executablePath, chromiumSandbox: process.getuid() !== 0 });
}

export async function signIn(page, key) {
  await page.getByLabel('API key').fill(key);
  await page.getByRole('button', { name: 'Sign in' }).click();
  await page.getByRole('navigation', { name: 'Sections' }).waitFor();
}

/**
 * A page of the console at `hash`, signed in with `key` (the admin's by default, none for null).
 * Other options go to the browser's context. The test `t` fails if the page throws, breaks the
 * content security policy, opens a native dialog or asks another origin for anything.
 */
export async function openConsole(t, browser, server, options = {}) {
  const { key = server.key, hash = '', ...rest } = options;
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...rest });
  const faults = [];
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const checkOrigin = (url) => {
    const plain = url.replace(/^blob:/, '').replace(/^ws/, 'http');
    if (!url.startsWith('data:') && !plain.startsWith(`${server.url}/`)) faults.push(`to ${url}`);
  };
  await context.exposeFunction('reportViolation', (text) => faults.push(text));
  await context.addInitScript(() =>
    addEventListener('securitypolicyviolation', (event) =>
      globalThis.reportViolation(`${event.violatedDirective} refused ${event.blockedURI}`),
    ),
  );
  context.on('request', (request) => checkOrigin(request.url()));
  context.on('weberror', (failure) => faults.push(failure.error().stack));
  context.on('dialog', (dialog) => {
    faults.push(`a native dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  const page = await context.newPage();
  page.on('websocket', (socket) => checkOrigin(socket.url()));
  await page.goto(`${server.url}/${hash}`);
  if (key) await signIn(page, key);
  return page;
}

/** With VITRINE_SCREENSHOTS=FOLDER, saves the page there: light, dark and at a phone's width. */
export async function screenshots(page, name) {
  const folder = process.env.VITRINE_SCREENSHOTS;
  if (!folder) return;
  const viewport = page.viewportSize();
  for (const [kind, colorScheme, size] of [
    ['phone', 'light', { width: 390, height: 800 }],
    ['dark', 'dark', viewport],
    ['light', 'light', viewport],
  ]) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    await page.screenshot({ path: path.join(folder, `${name}-${kind}.png`) });
  }
}

/** Waits until the middle of a canvas or an image is near `colour`. */
export function shows(picture, colour) {
  const isNear = (source, wanted) => {
    const pen = new OffscreenCanvas(9, 9).getContext('2d');
    if (source.width) pen.drawImage(source, 0, 0, 9, 9);
    const { data } = pen.getImageData(4, 4, 1, 1);
    return wanted.every((value, i) => Math.abs(value - data[i]) < 40);
  };
  return until(() => picture.evaluate(isNear, colour), `a picture in ${colour}`);
}

/** A reverse proxy that serves the console below /prefix/, and can cut its WebSockets. */
export async function startProxy(t, server) {
  const sockets = new Set();
  const inner = (request) => request.url.match(/^\/prefix(\/.*)/)?.[1] ?? '/outside-the-prefix';
  const proxy = http.createServer((request, response) => {
    const { method, headers } = request;
    const onward = http.request(server.url + inner(request), { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward.on('error', () => response.destroy()));
    response.on('close', () => onward.destroy());
  });
  proxy.on('upgrade', (request, near) => {
    const far = net.connect(server.port, '127.0.0.1');
    const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    far.write(`GET ${inner(request)} HTTP/1.1\r\n${headers.join('')}\r\n`);
    for (const end of [near, far]) sockets.add(end.on('error', () => {}));
    near.pipe(far).pipe(near);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => {
    proxy.close();
    proxy.closeAllConnections();
  });
  const cut = () => sockets.forEach((socket) => socket.destroy());
  return { url: `http://127.0.0.1:${proxy.address().port}/prefix`, cut };
}
