// Changes to an identity that overlap, or fail, leave nothing behind.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { after, test } from 'node:test';
import { makeExtension } from '../../support/extensions.mjs';
import { Server } from '../../support/server.mjs';

const server = await Server.start({ args: ['--pool', '0'] });
after(() => server.stop());

/** Makes the server receive all these requests at the same moment, and returns their statuses. */
async function atOnce(requests) {
  const sockets = requests.map(() => net.connect(server.port, '127.0.0.1'));
  const statuses = () =>
    Promise.all(sockets.map(async (each) => Number(String(await once(each, 'data')).slice(9, 12))));
  for (const socket of sockets) socket.write('HEAD /healthz HTTP/1.1\r\nHost: a\r\n\r\n');
  await statuses();
  server.process.kill('SIGSTOP');
  for (const [i, [method, route, body = '']] of requests.entries()) {
    const head = `Host: a\r\nAuthorization: Bearer ${server.key}\r\nContent-Length: ${body.length}`;
    const text = `${method} /v1/identities/${route} HTTP/1.1\r\n${head}\r\n\r\n${body}`;
    await new Promise((resolve) => sockets[i].write(text, resolve));
  }
  server.process.kill('SIGCONT');
  return statuses().finally(() => sockets.forEach((socket) => socket.destroy()));
}

const VALUE = '{"value": "correct horse"}';
const names = async (route) =>
  (await server.api('GET', `/v1/identities/${route}`)).map(({ name }) => name);
const install = (identity, name) =>
  server.cli(['extension', 'install', identity, makeExtension(name)]);

test('a secret that is put while its identity is deleted does not outlive it', async () => {
  await server.identity('brief');
  const [deleted] = await atOnce([
    ['DELETE', 'brief'],
    ['PUT', 'brief/secrets/late', VALUE],
  ]);
  assert.equal(deleted, 200);
  await server.identity('brief');
  assert.deepEqual(await names('brief/secrets'), []);
});

test('secrets that are stored at the same time cannot exceed the limit', async () => {
  await server.identity('many');
  const puts = Array.from({ length: 300 }, (_, i) => ['PUT', `many/secrets/s${i}`, VALUE]);
  const statuses = await atOnce(puts);
  assert.deepEqual(new Set(statuses), new Set([200, 409]));
  const { message } = (
    await server.request('PUT', '/v1/identities/many/secrets/z', { body: VALUE })
  ).body;
  assert.match(message, new RegExp(`has ${(await names('many/secrets')).length} secrets`));
});

test('a change of extensions that cannot be stored changes nothing', async () => {
  await server.identity('tooled', { browser: { engine: 'full' } });
  assert.equal((await install('tooled', 'first')).status, 0);
  const index = path.join(server.data, 'extensions/index.json');
  fs.renameSync(index, `${server.data}/aside`);
  fs.mkdirSync(index);
  assert.equal((await install('tooled', 'second')).status, 1);
  assert.deepEqual(await names('tooled/extensions'), ['first']);
  for (const route of ['tooled/extensions/first', 'tooled'])
    assert.equal((await server.request('DELETE', `/v1/identities/${route}`)).status, 500);
  assert.deepEqual(await names('tooled/extensions'), ['first']);

  fs.rmdirSync(index);
  fs.renameSync(`${server.data}/aside`, index);
  assert.equal((await install('tooled', 'third')).status, 0);
  assert.equal(fs.readdirSync(path.dirname(index)).length, 3);
  await server.api('DELETE', '/v1/identities/tooled');
  assert.deepEqual(fs.readdirSync(path.dirname(index)), ['index.json']);
});
