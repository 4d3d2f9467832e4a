// The driver of bucket.h, and an HTTP relay before the store in which a test can make faults.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import path from 'node:path';
import readline from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { BIN, startProcess } from '../support/server.mjs';
import { BUCKETS, CREDENTIALS } from './store.mjs';

export const refusal = (status, code, more = '') => ({
  status,
  body: `<?xml version="1.0"?>\n<Error><Code>${code}</Code>${more}</Error>`,
});

async function pass({ method, url, headers, body }) {
  const options = { host: '127.0.0.1', port: process.env.STORE_PORT, path: url, method, headers };
  const [response] = await once(http.request(options).end(body), 'response');
  return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
}

/**
 * `relay.fault(request, pass)` may return an answer, 'drop' to end the connection, or nothing to
 * pass the request on. `relay.seen` has every request.
 */
export async function startRelay(t, fault, createServer = http.createServer) {
  const relay = { fault, seen: [], connections: 0 };
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await buffer(incoming).catch(() => null) };
    if (!request.body) return;
    relay.seen.push(request);
    const answer = (await relay.fault?.(request, pass)) ?? (await pass(request));
    if (answer === 'drop') response.destroy();
    else response.writeHead(answer.status, answer.headers).end(answer.body);
  });
  server.on('connection', () => relay.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  return Object.assign(relay, { port, url: `http://127.0.0.1:${port}` });
}

export const newPlace = (bucket = BUCKETS.plain) => `${bucket}/${randomBytes(6).toString('hex')}`;

export function startDriver(t, { place = newPlace(), endpoint, env } = {}) {
  endpoint ??= `http://127.0.0.1:${process.env.STORE_PORT}`;
  const child = startProcess(
    path.join(path.dirname(BIN), 'bucket-driver'),
    [JSON.stringify({ bucket: `s3://${place}`, endpoint })],
    { env: { ...CREDENTIALS, ...env }, stdio: ['pipe', 'pipe', 'inherit'] },
  );
  const exited = once(child, 'exit');
  t.after(async () => {
    child.stdin.end();
    assert.deepEqual(await exited, [0, null]);
  });
  const lines = readline.createInterface(child.stdout)[Symbol.asyncIterator]();
  const call = async (name, order) => {
    child.stdin.write(`${JSON.stringify({ call: name, ...order })}\n`);
    return JSON.parse((await lines.next()).value);
  };
  return {
    place,
    pid: child.pid,
    call,
    async must(name, order) {
      const { result, message } = await call(name, order);
      assert.equal(message, undefined);
      return result;
    },
    async fails(name, order, kind, pattern = /./) {
      const { error, message } = await call(name, order);
      assert.equal(error, kind, message);
      assert.match(message, pattern);
      return message;
    },
  };
}
