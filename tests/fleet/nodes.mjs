// Real servers as the nodes of a fleet, each with a line to the store that a test can cut.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { Server, tempFolder, until } from '../support/server.mjs';
import { BUCKETS, CREDENTIALS, s3 } from './store.mjs';

async function startLine() {
  const sockets = new Set();
  const toStore = new Set();
  let isCut = false;
  let stalling;
  const server = net.createServer({ noDelay: true }, (near) => {
    if (isCut) return near.destroy();
    const far = net.connect({ port: process.env.STORE_PORT, host: '127.0.0.1', noDelay: true });
    toStore.add(far.on('close', () => toStore.delete(far)));
    near.on('data', (data) => {
      if (!stalling?.test(data)) return;
      stalling = undefined;
      far.unpipe(near);
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from.unref());
      from
        .on('error', () => to.destroy())
        .on('close', () => sockets.delete(from))
        .pipe(to);
    }
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    cut() {
      isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    /** Cuts the line, and waits until the store has finished with the requests that it had got. */
    cutAndSettle() {
      isCut = true;
      for (const socket of sockets) socket.unpipe();
      for (const socket of sockets)
        if (toStore.has(socket)) socket.end().resume();
        else socket.destroy();
      return until(() => !toStore.size, 'the store to close its connections');
    },
    /** The next request that matches gets no answer. */
    stall: (pattern) => (stalling = pattern),
    mend: () => (isCut = false),
  };
}

function makeSecrets() {
  const folder = tempFolder();
  const [secret, signing] = [0, 1].map(() => randomBytes(32).toString('base64'));
  fs.writeFileSync(`${folder}/server.key`, JSON.stringify({ formatVersion: 1, secret, signing }));
  fs.writeFileSync(`${folder}/admin.key`, `vk_${randomBytes(24).toString('hex')}\n`);
  return folder;
}

/** A fleet with a prefix of its own in `bucket`. Its nodes stop with `stop`. */
export function newFleet({
  bucket = BUCKETS.plain,
  place = `${bucket}/${randomBytes(6).toString('hex')}`,
  secrets = makeSecrets(),
  ...settings
} = {}) {
  const nodes = [];
  return {
    place,
    secrets,
    s3: (method, key, options) => s3(method, `/${place}/${key}`, options),

    /** A Server with `name` and `line`. `data` and `port` bring a stopped node back. */
    async start(name, { config, env, args = ['--pool', '0'], ...options } = {}) {
      const line = await startLine();
      const fleet = { bucket: `s3://${place}`, endpoint: line.url, secrets, lostSeconds: 6 };
      const node = await Server.start({
        args,
        config: { node: name, ...config, fleet: { ...fleet, ...settings, ...config?.fleet } },
        env: { ...CREDENTIALS, ...env },
        ...options,
      });
      nodes.push(node);
      return Object.assign(node, { name, line });
    },

    stop: () => Promise.all(nodes.map((node) => (node.line.mend(), node.stop()))),
  };
}
