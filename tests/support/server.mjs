// Starts a real server on loopback, with a data folder of its own, and talks to it as users do.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const BIN =
  process.env.VITRINE_BIN ?? fileURLToPath(new URL('../../build/vitrine', import.meta.url));

/** Whether the programs were built with ASan, whose own memory swamps theirs. */
export const SANITIZED = fs.readFileSync(BIN).includes('__asan_init');

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'vitrine-test-'));
fs.chmodSync(scratch, 0o755);
const children = new Set();
process.on('exit', () => {
  for (const child of children)
    child.kill(child.spawnargs.includes('serve') ? 'SIGINT' : 'SIGTERM');
  fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});

export const tempFolder = () => fs.mkdtempSync(path.join(scratch, 't'));

export function tempFile(name, content) {
  const file = path.join(tempFolder(), name);
  fs.writeFileSync(file, content);
  return file;
}

/** Starts a process that is stopped, at the latest, when this one ends. */
export function startProcess(command, args, options) {
  const child = spawn(command, args, options);
  children.add(child);
  child.on('exit', () => children.delete(child));
  return child;
}

/**
 * For where time itself is the subject: a timeout, the length of a video, the moment of a kill. To
 * wait for something to happen, use `until`.
 */
export const letTimePass = delay;

/** Polls until `probe` gives something truthy, and returns that. */
export async function until(probe, what, timeoutMs = 30000) {
  for (const deadline = Date.now() + timeoutMs; ; await delay(25)) {
    const value = await probe();
    if (value) return value;
    assert.ok(Date.now() < deadline, `timed out waiting for ${what}`);
  }
}

const cleanEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^VITRINE_|^(https?|all)_proxy$/i.test(name)),
);

export function run(command, args, { env, input, ...options } = {}) {
  return new Promise((resolve) => {
    const child = execFile(
      command,
      args,
      { env: { ...cleanEnv, ...env }, maxBuffer: 1 << 28, timeout: 120000, ...options },
      (error, stdout, stderr) =>
        resolve({ status: error ? (error.code ?? -1) : 0, stdout, stderr, all: stdout + stderr }),
    );
    child.stdin.on('error', () => {}).end(input);
  });
}

/** As `run`, for a command that has to succeed. Returns what it printed. */
export async function mustRun(...args) {
  const result = await run(...args);
  assert.equal(result.status, 0, `${args[0]} failed: ${result.all}`);
  return result.stdout;
}

export class Server {
  output = '';

  static async start({ args = ['--pool', '1'], data = tempFolder(), port = 0, ...rest } = {}) {
    const { bin = BIN, env, config, ...options } = rest;
    if (config) args = [...args, '--config', tempFile('config.json', JSON.stringify(config))];
    const server = new Server();
    server.data = data;
    server.process = startProcess(
      bin,
      ['serve', '--listen', `127.0.0.1:${port}`, '--data', data, ...args],
      { env: { ...cleanEnv, ...env }, stdio: ['ignore', 'pipe', 'pipe'], ...options },
    );
    server.exited = once(server.process, 'exit');
    server.closed = once(server.process, 'close');
    for (const stream of [server.process.stdout, server.process.stderr])
      stream.on('data', (data) => (server.output += data)).unref();
    await until(() => {
      assert.equal(server.process.exitCode, null, `the server stopped: ${server.output}`);
      return server.output.includes('browser.close');
    }, 'the server');
    server.url = fs.readFileSync(path.join(data, 'server.url'), 'utf8').trim();
    server.port = Number(new URL(server.url).port);
    server.key = fs.readFileSync(path.join(data, 'admin.key'), 'utf8').trim();
    return server;
  }

  /** SIGINT ends the sessions at once; SIGTERM would wait for them. */
  async stop(signal = 'SIGINT') {
    this.process.kill(signal);
    const [status] = await this.exited;
    // Its children report leaks as they exit, and share its standard error until then.
    if (SANITIZED && status === 0) await Promise.race([this.closed, delay(5000)]);
    assert.doesNotMatch(this.output, /Sanitizer|runtime error/);
    return status;
  }

  fetch(method, route, { body, key = this.key, headers } = {}) {
    const plain = body?.constructor === Object || Array.isArray(body);
    return fetch(this.url + route, {
      method,
      headers: { ...(key && { authorization: `Bearer ${key}` }), ...headers },
      body: plain ? JSON.stringify(body) : body,
    });
  }

  /** Returns the status and the parsed body. */
  async request(...args) {
    const response = await this.fetch(...args);
    return { status: response.status, headers: response.headers, body: await response.json() };
  }

  /** For a request that has to succeed. */
  async api(method, route, body, key) {
    const answer = await this.request(method, route, { body, key });
    assert.ok(answer.status < 300, `${method} ${route}: ${JSON.stringify(answer.body)}`);
    return answer.body;
  }

  cli(args, options = {}) {
    return run(BIN, args, { ...options, env: { VITRINE_DATA: this.data, ...options.env } });
  }

  mustCli(args, options = {}) {
    return mustRun(BIN, args, { ...options, env: { VITRINE_DATA: this.data, ...options.env } });
  }

  /** Applies a policy. Every name below .test leads to loopback, and no other is looked up. */
  identity(name, policy = {}) {
    const egress = { allow: ['*.test'], hosts: { '*.test': '127.0.0.1' }, ...policy.egress };
    return this.api('PUT', `/v1/identities/${name}`, { name, ...policy, egress });
  }

  create = (options = {}, key) => this.api('POST', '/v1/sessions', options, key);
  get = (id) => this.api('GET', `/v1/sessions/${id}`);
  release = (id) => this.api('POST', `/v1/sessions/${id}`, { status: 'REQUEST_RELEASE' });

  sealed(id, timeoutMs) {
    const probe = async () => {
      const session = await this.get(id);
      return session.sealed && session;
    };
    return until(probe, `the seal of ${id}`, timeoutMs);
  }

  /** Waits until a request is listed for approval, and returns the first. */
  approval() {
    return until(async () => (await this.api('GET', '/v1/approvals'))[0], 'an approval');
  }

  warm(count = 1) {
    return until(async () => (await this.api('GET', '/readyz')).pool >= count, 'the pool');
  }

  async bytes(route) {
    const response = await this.fetch('GET', route);
    assert.equal(response.status, 200, route);
    return Buffer.from(await response.arrayBuffer());
  }

  /** The entries of a session's log; those of one type if `type` is given. */
  async log(id, type) {
    const lines = (await this.bytes(`/v1/sessions/${id}/actions`)).toString().split('\n');
    const entries = lines.slice(0, -1).map((line) => JSON.parse(line));
    return entries.filter((entry) => !type || entry.type === type);
  }

  video = async (id) => tempFile('video.mp4', await this.bytes(`/v1/sessions/${id}/video`));
  bundle = async (id) => tempFile('bundle.zip', await this.bytes(`/v1/sessions/${id}/evidence`));

  async assertVerifies(id) {
    assert.match(await this.mustCli(['verify', await this.bundle(id)]), /^OK/);
  }
}

// A test that waits for ever should fail, and take its servers with it.
if (process.argv[1]?.endsWith('.test.mjs'))
  setTimeout(() => {
    console.error('This file of tests took over 5 minutes.');
    process.exit(1); // The test runner would catch an exception, and go on waiting.
  }, 300000).unref();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
