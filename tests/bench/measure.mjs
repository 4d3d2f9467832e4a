// Timing and printing, and the bare browser that figures are compared with.
import { once } from 'node:events';
import fs from 'node:fs';
import { startProcess, tempFolder } from '../support/server.mjs';

export async function time(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function print(name, text) {
  console.log(`${name.padEnd(58)} ${text}`);
}

/** Runs `sample` a number of times, prints the median and p95 of its results, returns the median. */
export async function report(name, runs, sample) {
  const values = [];
  for (let i = 0; i < runs; i++) values.push(await sample(i));
  values.sort((a, b) => a - b);
  const at = (share) => values[Math.ceil(share * runs) - 1];
  const ms = (value) => `${value.toFixed(value < 10 ? 2 : 0).padStart(6)} ms`;
  print(name, `median ${ms(at(0.5))}   p95 ${ms(at(0.95))}   (${runs} runs)`);
  return at(0.5);
}

/** From launch to the first evaluate, for the headless shell alone, with its own sandbox on. */
export async function bareLaunch() {
  const home = tempFolder();
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  fs.chmodSync(home, 0o777);
  const start = performance.now();
  const child = startProcess(
    'chromium-headless-shell',
    [
      '--remote-debugging-pipe',
      '--disable-gpu',
      '--proxy-server=socks5://127.0.0.1:9',
      `--user-data-dir=${home}`,
      'about:blank',
    ],
    {
      stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
      env: { PATH: process.env.PATH, HOME: home },
      ...user,
    },
  );
  const send = (message) => child.stdio[3].write(`${JSON.stringify(message)}\0`);
  const params = { autoAttach: true, waitForDebuggerOnStart: false, flatten: true };
  send({ id: 1, method: 'Target.setAutoAttach', params });
  await new Promise((resolve) =>
    child.stdio[4].on('data', (data) => {
      const sessionId = String(data).match(/attachedToTarget","params":{"sessionId":"(\w+)"/)?.[1];
      if (sessionId)
        send({ id: 2, method: 'Runtime.evaluate', params: { expression: '1' }, sessionId });
      if (data.includes('"id":2,')) resolve();
    }),
  );
  const ms = performance.now() - start;
  child.stdio[3].end();
  await once(child, 'exit');
  return ms;
}
