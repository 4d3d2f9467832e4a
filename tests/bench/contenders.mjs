// What is compared, all on one Chromium binary. Each contender has:
//   open()       a session with the bare client on its tab: {client, close}
//   processes()  everything that runs for it
//   stop()
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import net from 'node:net';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { BareClient } from '../support/clients.mjs';
import { Server, mustRun, startProcess, tempFolder, until } from '../support/server.mjs';
import { family } from './usage.mjs';

export const CHROMIUM =
  process.env.VITRINE_CHROMIUM_SHELL ?? '/usr/lib/chromium/chromium-headless-shell';
export const SIZE = { width: 1280, height: 720 };
const EGRESS = { allow: ['127.0.0.1'] };
const SERVE_ARGS = process.env.ARGS?.match(/\S+/g) ?? [];

/** A browser that has only just started may not have its tab yet. */
export async function connect(url) {
  // Chromium's own port would agree to compress, which only slows it on loopback.
  const client = await BareClient.connect(url, { perMessageDeflate: false });
  for (let tries = 0; ; tries++)
    try {
      return await client.attach();
    } catch (failure) {
      if (tries === 1000) throw failure;
    }
}

/** Chromium alone, with its own sandbox on, and reached by its own WebSocket port. */
export function startBare(moreFlags = []) {
  const running = new Set();
  async function launch() {
    const home = tempFolder();
    fs.chmodSync(home, 0o777);
    const flags = ['--remote-debugging-port=0', '--disable-gpu', `--user-data-dir=${home}`];
    const size = `--window-size=${SIZE.width},${SIZE.height}`;
    const child = startProcess(CHROMIUM, [...flags, ...moreFlags, size, 'about:blank'], {
      stdio: ['ignore', 'ignore', 'pipe'],
      env: { HOME: home },
      detached: true,
      ...(process.getuid() === 0 && { uid: 65534, gid: 65534 }),
    });
    const closed = once(child, 'close');
    const url = await new Promise((resolve, reject) => {
      let printed = '';
      child.stderr.on('data', (data) => {
        const found = (printed += data).match(/listening on (ws:\S+)\n/);
        if (found) resolve(found[1]);
      });
      closed.then(() => reject(new Error(`Chromium stopped: ${printed}`)), reject);
    });
    const browser = {
      url,
      home,
      pid: child.pid,
      close() {
        if (running.delete(browser)) process.kill(-child.pid, 'SIGKILL');
        return closed;
      },
    };
    running.add(browser);
    return browser;
  }
  return {
    launch,
    async open() {
      const browser = await launch();
      return { ...browser, client: await connect(browser.url) };
    },
    processes: () => family([...running].map(({ pid }) => pid)),
    stop: () => Promise.all([...running].map((browser) => browser.close())),
  };
}

/** Its `default` identity may reach loopback sites. Stopping it fails if any session did. */
export async function startVitrine({ pool = 2, maxSessions = 32 } = {}) {
  const server = await Server.start({
    args: [
      '--pool',
      `${pool}`,
      '--max-sessions',
      `${maxSessions}`,
      '--allow',
      ...EGRESS.allow,
      ...SERVE_ARGS,
    ],
    env: { VITRINE_CHROMIUM_SHELL: CHROMIUM },
  });
  const url = `ws://127.0.0.1:${server.port}/connect?apiKey=${server.key}`;
  const sessions = () => server.api('GET', '/v1/sessions?limit=1000');
  const allSealed = () =>
    until(async () => (await sessions()).every(({ sealed }) => sealed), 'the seals', 120000);
  async function release(id) {
    const session = await server.release(id);
    assert.deepEqual([session.status, session.sealed], ['COMPLETED', true], session.endMessage);
    return session;
  }
  await server.warm(pool);
  return {
    server,
    release,
    allSealed,
    identity: (name, policy) => server.identity(name, { egress: EGRESS, ...policy }),
    warm: () => server.warm(pool),
    /** In one step, by /connect. */
    async open(query = '') {
      const client = await connect(url + query);
      return { client, close: () => client.close() };
    },
    /** By the API, which tells the session's id. */
    async create(options) {
      const { id, connectUrl } = await server.create(options);
      return { id, client: await connect(connectUrl), close: () => release(id) };
    },
    processes: () => family([server.process.pid], { orphans: true }),
    async stop() {
      await allSealed();
      const failed = (await sessions()).filter(({ status }) => status !== 'COMPLETED');
      assert.equal(failed.length, 0, `sessions failed, such as by ${failed[0]?.endReason}`);
      await server.stop();
      fs.rmSync(server.data, { recursive: true });
    },
  };
}

function link(target, name) {
  fs.mkdirSync(path.dirname(name), { recursive: true });
  fs.symlinkSync(target, name);
}

async function freePort() {
  const listener = net.createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await once(listener.close(), 'close');
  return port;
}

/** As it comes, but with its log off and no limit in the way. Undefined with PEERS=0. */
export async function startBrowserless() {
  if (process.env.PEERS === '0') return undefined;
  const node = process.env.BROWSERLESS_NODE;
  const cwd = fileURLToPath(
    new URL('browserless/node_modules/@browserless.io/browserless/', import.meta.url),
  );
  const home = tempFolder();
  const env = {
    ...{ PATH: process.env.PATH, HOME: home, TMPDIR: home, PLAYWRIGHT_BROWSERS_PATH: home },
    ...{ HOST: '127.0.0.1', PORT: await freePort(), TOKEN: 'bench', ROUTES: `${home}/routes` },
    ...{ DEBUG: '-*', CONCURRENT: 100, TIMEOUT: 3600000 },
  };
  // It refuses to start with the routes of a browser that is not installed.
  for (const name of ['chromium', 'management'])
    link(`${cwd}build/routes/${name}`, `${env.ROUTES}/${name}`);
  const playwright = JSON.stringify(createRequire(cwd).resolve('playwright-core'));
  const where = `require(${playwright}).chromium.executablePath()`;
  link(CHROMIUM, (await mustRun(node, ['-p', where], { env })).trim());

  const child = startProcess(node, ['--no-deprecation', 'build/index.js'], {
    cwd,
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(child, 'exit');
  const address = `${env.HOST}:${env.PORT}`;
  await until(() => {
    assert.equal(child.exitCode, null, 'browserless stopped');
    return fetch(`http://${address}/active?token=${env.TOKEN}`).then(
      ({ ok }) => ok,
      () => false,
    );
  }, 'browserless');
  const url = `ws://${address}/chromium?token=${env.TOKEN}`;
  return {
    url,
    async open() {
      const client = await connect(url);
      return { client, close: () => client.close() };
    },
    processes: () => family([child.pid]),
    async stop() {
      await until(() => family([child.pid]).length === 1, "the end of browserless's browsers");
      child.kill();
      await exited;
    },
  };
}
