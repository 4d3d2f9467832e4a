// What 1,000 browser hours of the real tasks cost in hours of this machine, if the agent thinks for
// 5 s before each step.
import os from 'node:os';
import { chromium } from 'playwright-core';
import { sessionProcesses } from '../support/processes.mjs';
import { letTimePass } from '../support/server.mjs';
import { TASKS } from '../support/tasks.mjs';
import { startVitrine } from './contenders.mjs';
import { QUICK, figure, mb } from './measure.mjs';
import { printMarkdown } from './table.mjs';
import { memory, total } from './usage.mjs';

const THINKING_MS = QUICK ? 2000 : 5000;
const STEPS = /^(goto|click|fill|type|press|pressSequentially)$/;
const vitrine = await startVitrine({ pool: 0 });
await vitrine.server.identity('awake');
await vitrine.server.identity('standby', { limits: { standbySeconds: 1 } });

/** The page, and whatever is reached through it, with `think` before each step. */
function thoughtful(target, think) {
  if (typeof target !== 'object' || target instanceof Promise) return target;
  return new Proxy(target, {
    get(_, name) {
      const member = target[name];
      if (typeof member !== 'function') return thoughtful(member, think);
      const call = (...args) => thoughtful(member.apply(target, args), think);
      return STEPS.test(name) ? (...args) => think().then(() => call(...args)) : call;
    },
  });
}

/** Memory is what the session alone holds. Its libraries are shared with all the others. */
async function measure(name, app, identity, delayMs) {
  await letTimePass(delayMs);
  const { id, connectUrl } = await vitrine.server.create({ identity });
  const browser = await chromium.connectOverCDP(connectUrl);
  const held = [];
  async function think() {
    await letTimePass(THINKING_MS);
    const processes = sessionProcesses(id).all.map(({ pid }) => ({ pid, kind: 'session' }));
    held.push(total(memory(processes, 'Pss_Anon')) + total(memory(processes, 'Pss_Shmem')));
  }
  const page = thoughtful(browser.contexts()[0].pages()[0], think);
  await TASKS[name].run(page, app, identity);
  const { usage } = await vitrine.release(id);
  const cores = (usage.cpuSeconds * 1000) / usage.durationMs;
  const bytes = held.reduce((a, b) => a + b) / held.length;
  const byCpu = (1000 * cores) / os.availableParallelism();
  const byMemory = (1000 * bytes) / os.totalmem();
  const hours = figure(Math.max(byCpu, byMemory));
  return [
    name,
    identity,
    held.length,
    cores.toFixed(3),
    mb(bytes),
    hours,
    byCpu > byMemory ? 'CPU' : 'memory',
  ];
}

// The sessions mostly wait, so they run side by side, with their steps spread out.
const runs = [];
for (const [name, { start }] of Object.entries(TASKS))
  for (const identity of ['awake', 'standby']) runs.push([name, await start(), identity]);
const lines = await Promise.all(
  runs.map((run, i) => measure(...run, (i * THINKING_MS) / runs.length)),
);
for (const [, app] of runs) app.stop();
await vitrine.stop();
printMarkdown(['Task', 'Policy', 'Steps', 'Cores', 'Memory', 'Machine hours', 'Bound by'], lines);
