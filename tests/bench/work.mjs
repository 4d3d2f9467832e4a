// The headline: a logged-in task on each real application, through Playwright, with every default on.
// APPS picks among the applications.
import fs from 'node:fs';
import { chromium } from 'playwright-core';
import { TASKS } from '../support/tasks.mjs';
import { tempFolder } from '../support/server.mjs';
import { SIZE, startBare, startBrowserless, startVitrine } from './contenders.mjs';
import { QUICK, figure, print, summarize, takeTurns, time } from './measure.mjs';
import { compare } from './table.mjs';
import { cpuSeconds, family, growth, machineSeconds, printKinds, settle, total } from './usage.mjs';

const TRACED = 'Playwright with video and tracing';
const RESOLVER = '--host-resolver-rules=MAP *.test 127.0.0.1';
const bare = startBare([RESOLVER]);
const [browserless, vitrine] = await Promise.all([startBrowserless(), startVitrine({ pool: 0 })]);
await vitrine.server.identity('work');

async function firstPage(url, close) {
  const browser = await chromium.connectOverCDP(url);
  const [page] = browser.contexts()[0].pages();
  return { page, browser, close: async () => (await close?.(), browser.close()) };
}

/** Each gives a page, what runs for it, and `finish`, after which its evidence is on the disk. */
const contenders = {
  async direct() {
    const { url, close } = await bare.launch();
    return { ...(await firstPage(url, close)), processes: bare.processes };
  },
  browserless:
    browserless &&
    (async () => {
      const launch = encodeURIComponent(JSON.stringify({ args: [RESOLVER] }));
      const opened = await firstPage(`${browserless.url}&launch=${launch}`);
      await opened.page.setViewportSize(SIZE);
      return { ...opened, processes: browserless.processes };
    }),
  async [TRACED]() {
    const { browser, close, processes } = await contenders.direct();
    const dir = tempFolder();
    const context = await browser.newContext({ viewport: SIZE, recordVideo: { dir, size: SIZE } });
    await context.tracing.start({ screenshots: true, snapshots: true });
    const page = await context.newPage();
    async function finish() {
      await context.tracing.stop({ path: `${dir}/trace.zip` });
      await context.close();
      fs.statSync(await page.video().path());
      fs.rmSync(dir, { recursive: true });
    }
    return { page, finish, close, processes };
  },
  async Vitrine() {
    const { id, connectUrl } = await vitrine.server.create({ identity: 'work' });
    const finish = () => vitrine.release(id);
    return { ...(await firstPage(connectUrl)), finish, processes: vitrine.processes };
  },
};

const ownSeconds = () => Object.values(process.cpuUsage()).reduce((a, b) => a + b) / 1e6;

/** The processor time is the whole machine's, with the client's and without the application's. */
async function measure(open, app, run) {
  const { page, finish, close, processes } = await open();
  await settle();
  const used = () => machineSeconds() + ownSeconds() - total(cpuSeconds(family([app.pid])));
  const [before, kindsBefore] = [used(), { ...cpuSeconds(processes()), client: ownSeconds() }];
  const taskMs = await time(() => run(page));
  const kinds = growth(kindsBefore, { ...cpuSeconds(processes()), client: ownSeconds() });
  const finishMs = await time(() => finish?.());
  const cpu = used() - before;
  await close();
  return { task: taskMs / 1000, whole: (taskMs + finishMs) / 1000, cpu, kinds };
}

const seconds = ({ median, least, most }) =>
  `${figure(median)} s (${figure(least)} to ${figure(most)})`;

for (const [name, { start, run }] of Object.entries(TASKS)) {
  if (process.env.APPS && !process.env.APPS.includes(name)) continue;
  const app = await start();
  let round = 0;
  const samplers = Object.entries(contenders).map(([contender, open]) => [
    contender,
    open && (() => measure(open, app, (page) => run(page, app, round++))),
  ]);
  const rounds = Number(process.env.ROUNDS ?? (QUICK ? 1 : 5));
  await measure(contenders.direct, app, (page) => run(page, app, round++)); // warms the application
  const results = await takeTurns(Object.fromEntries(samplers), rounds, 0);
  app.stop();

  const of = (contender, field) =>
    results[contender] && summarize(results[contender].map((result) => result[field]));
  for (const [contender, runs] of Object.entries(results)) {
    const [task, whole, cpu] = ['task', 'whole', 'cpu'].map((field) => of(contender, field));
    print(
      `${name}, ${contender}`,
      `task ${seconds(task)}; with evidence ${seconds(whole)}; CPU ${seconds(cpu)}`,
    );
    const median = (kind) => summarize(runs.map(({ kinds }) => kinds[kind] ?? 0)).median;
    printKinds(Object.fromEntries(Object.keys(runs[0].kinds).map((k) => [k, median(k)])), figure);
  }
  for (const [field, label] of [
    ['whole', 'time'],
    ['cpu', 'processor time'],
  ])
    compare(
      `${name}: ${label}`,
      seconds,
      of('Vitrine', field),
      'at most 1.1 times direct, and 0.6 times traced',
      { name: 'direct', value: of('direct', field), atMost: 1.1 },
      { name: 'traced', value: of(TRACED, field), atMost: 0.6 },
      { name: 'browserless', value: of('browserless', field) },
    );
}
await Promise.all([browserless?.stop(), vitrine.stop()]);
