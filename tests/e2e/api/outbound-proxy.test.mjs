// What the server itself sends out, on a machine that reaches the world through a proxy.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { test } from 'node:test';
import { descendants, readProc } from '../../support/processes.mjs';
import { Server, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const CREDENTIALS = 'ann:MARKER%40';
const secret = `whsec_${btoa('0123456789abcdef0123456789abcdef')}`;

/** Keeps what it is asked for, and the command lines of the server's children at that moment. */
async function startProxy(t) {
  const proxy = { asked: [], commands: [] };
  const note = ({ method, url, headers }) => {
    proxy.asked.push(`${method} ${url} ${atob(headers['proxy-authorization'].slice(6))}`);
    proxy.commands.push(...descendants(process.pid).map(({ command }) => command));
  };
  const web = http.createServer((request, response) => {
    note(request);
    response.end();
  });
  web.on('connect', (request, socket) => {
    note(request);
    socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
  });
  await once(web.listen(0, '127.0.0.1'), 'listening');
  proxy.stop = () => web.close().closeAllConnections();
  t.after(proxy.stop);
  return Object.assign(proxy, { url: `http://${CREDENTIALS}@127.0.0.1:${web.address().port}` });
}

/** Runs one session, whose end brings a timestamp's request and a webhook. */
async function endSession(t, base, env) {
  const config = { timestampUrl: `${base}/stamp`, webhooks: [{ url: `${base}/hook`, secret }] };
  const server = await Server.start({ args: ['--pool', '0'], config, env });
  t.after(() => server.stop());
  const { id } = await server.create();
  for (const { pid } of descendants(server.process.pid))
    assert.doesNotMatch(readProc(pid, 'environ'), /MARKER/, 'a session gets no proxy variable');
  await server.release(id);
  await server.sealed(id);
  return server;
}

test('webhooks and timestamps go through http_proxy, with its password kept private', async (t) => {
  const [site, proxy] = [await startSite(), await startProxy(t)];
  const base = site.url('127.0.0.1', '');
  const server = await endSession(t, base, { http_proxy: proxy.url });
  await until(() => proxy.asked.length + site.connections >= 2, 'both requests');
  assert.deepEqual(proxy.asked, [
    `POST ${base}/stamp ann:MARKER@`,
    `POST ${base}/hook ann:MARKER@`,
  ]);
  assert.equal(site.connections, 0);
  assert.match(proxy.commands.join(), /vitrine-timestamp.*vitrine-webhook/);
  assert.doesNotMatch(proxy.commands.join() + server.output, /MARKER/);
});

test('nothing goes direct when HTTPS_PROXY refuses, is down or is no URL', async (t) => {
  const [site, refusing, down] = [await startSite(), await startProxy(t), await startProxy(t)];
  down.stop();
  for (const url of [refusing.url, down.url, `htp://${CREDENTIALS}@127.0.0.1:port`]) {
    const server = await endSession(t, `https://127.0.0.1:${site.port}`, { HTTPS_PROXY: url });
    await until(() => /tried again/.test(server.output), 'the failure');
    assert.equal(site.connections, 0);
    assert.match(server.output, /no timestamp.*https_proxy/);
    assert.match(server.output, /tried again.*https_proxy/);
    assert.doesNotMatch(server.output, /MARKER/);
  }
  assert.equal(refusing.asked[0], `CONNECT 127.0.0.1:${site.port} ann:MARKER@`);
});

test('a host in no_proxy is reached directly', async (t) => {
  const [site, proxy] = [await startSite(), await startProxy(t)];
  await endSession(t, site.url('127.0.0.1', ''), { http_proxy: proxy.url, no_proxy: '127.0.0.1' });
  await until(() => site.seen('/hook').length && site.seen('/stamp').length, 'both requests');
  assert.deepEqual(proxy.asked, []);
});
