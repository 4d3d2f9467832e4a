// How fast a session starts and ends, and how many can follow one another.
import assert from 'node:assert/strict';
import { chromium } from 'playwright-core';
import { connect, startBare, startBrowserless, startVitrine } from './contenders.mjs';
import { QUICK, figure, print, printTimes, race, sum, takeTurns } from './measure.mjs';
import { time, timing } from './measure.mjs';
import { load, startPages } from './pages.mjs';
import { compare } from './table.mjs';
import { machineSeconds, settle } from './usage.mjs';

const urlOf = await startPages();
const bare = startBare();
const [browserless, vitrine, cold] = await Promise.all([
  startBrowserless(),
  startVitrine(),
  startVitrine({ pool: 0 }),
]);
const running = await bare.launch();

async function rest() {
  await vitrine.warm();
  await settle();
}

const firstEvaluate = (open, check) => async () => {
  await rest();
  let session;
  const ms = await time(async () => {
    session = await open();
    assert.equal(await session.client.evaluate('1 + 1'), 2);
  });
  await check?.(session.client);
  await session.close();
  return ms;
};

/** Stores a login, and gives a sampler that also checks, off the clock, that the login is there. */
async function withLogin(identity, storing, probe) {
  await vitrine.identity(identity, { profile: { persist: true } });
  const { client, close } = await vitrine.create({ identity });
  await load(client, urlOf('/'));
  await client.evaluate(storing);
  await close();
  return firstEvaluate(
    () => vitrine.open(`&identity=${identity}&persist=false`),
    async (client) => {
      await load(client, urlOf('/'));
      assert.ok(await client.evaluate(probe), `the login of ${identity} is missing`);
    },
  );
}

const COOKIES = 'for (let i = 0; i < 20; i++) document.cookie = `c${i}=${"x".repeat(100)}`';
const first = await race(
  'connect to first evaluate',
  {
    'a running browser': firstEvaluate(async () => {
      const client = await connect(running.url);
      return { client, close: () => client.close() };
    }),
    'Vitrine, from the pool': firstEvaluate(vitrine.open),
    browserless: browserless && firstEvaluate(browserless.open),
    'Vitrine, 20 stored cookies': await withLogin('cookies', COOKIES, 'document.cookie'),
    'bare Chromium, from its launch': firstEvaluate(bare.open),
    'Vitrine, pool empty': firstEvaluate(cold.open),
    'Vitrine, cookies and localStorage': await withLogin(
      'storage',
      `${COOKIES}; localStorage.token = 'x'.repeat(1000)`,
      'document.cookie && localStorage.token',
    ),
  },
  QUICK ? 3 : 11,
);
await Promise.all([bare.stop(), cold.stop()]);

async function visit(url) {
  const browser = await chromium.connectOverCDP(url);
  const [page] = browser.contexts()[0].pages();
  await page.goto(urlOf('/form'));
  assert.equal(await page.title(), 'Orders');
  return browser;
}

// browserless closes its browser after the client has gone, so its clock stops before that.
const browserlessTask = async () => (await visit(browserless.url)).close();

async function vitrineTask(steps = []) {
  let session, browser;
  steps.push({
    create: await time(async () => (session = await vitrine.server.create())),
    'connect and load': await time(async () => (browser = await visit(session.connectUrl))),
    'release, until sealed': await time(() => vitrine.release(session.id)),
  });
  await browser.close();
}

const steps = [];
const rested = (task) => () => rest().then(() => time(task));
const whole = await race(
  'create, Playwright connect, load a page, release',
  {
    browserless: browserless && rested(browserlessTask),
    Vitrine: rested(() => vitrineTask(steps)),
  },
  QUICK ? 3 : 11,
);
for (const name of Object.keys(steps.shift()))
  printTimes(
    `    ${name}`,
    steps.map((step) => step[name]),
  );

const sustained = (task) => async () => {
  await rest();
  const before = machineSeconds();
  const end = performance.now() + (QUICK ? 4000 : 8000);
  let sessions = 0;
  const lane = async () => {
    for (; performance.now() < end; sessions++) await task();
  };
  const ms = await time(() => Promise.all([lane(), lane(), lane(), lane()]));
  await rest();
  return { sessions, ms, cpu: machineSeconds() - before };
};
console.log('the same, sustained, 4 at a time');
const spells = await takeTurns(
  { browserless: browserless && sustained(browserlessTask), Vitrine: sustained(vitrineTask) },
  QUICK ? 1 : 2,
  0,
);
const rates = {};
for (const [name, results] of Object.entries(spells)) {
  const all = (field) => sum(results.map((result) => result[field]));
  rates[name] = (all('sessions') / all('ms')) * 60000;
  const cpu = figure((all('cpu') / all('sessions')) * 1000);
  print(`  ${name}`, `${figure(rates[name])} a minute, ${cpu} ms of CPU each (${all('sessions')})`);
}
await Promise.all([browserless?.stop(), vitrine.stop()]);

const faster = (times) => ({ name: 'browserless', value: first.browserless, atMost: 1 / times });
compare(
  'connect to first evaluate, from the pool',
  timing,
  first['Vitrine, from the pool'],
  '10 times faster than browserless; at most 3 times a running browser',
  faster(10),
  { name: 'a running browser', value: first['a running browser'], atMost: 3 },
);
for (const [login, name] of [
  ['cookies', 'Vitrine, 20 stored cookies'],
  ['cookies and localStorage', 'Vitrine, cookies and localStorage'],
])
  compare(
    `the same, with a stored login: ${login}`,
    timing,
    first[name],
    '5 times faster than browserless',
    faster(5),
  );
compare('the same, pool empty', timing, first['Vitrine, pool empty'], 'at most 1.1 times bare', {
  name: 'bare',
  value: first['bare Chromium, from its launch'],
  atMost: 1.1,
});
compare(
  'create, Playwright connect, load a page, release (sealed)',
  timing,
  whole.Vitrine,
  "half of browserless's time",
  { name: 'browserless', value: whole.browserless, atMost: 0.5 },
);
compare(
  'sessions a minute, sustained, 4 at a time',
  figure,
  rates.Vitrine,
  "at least browserless's",
  { name: 'browserless', value: rates.browserless, atLeast: 1 },
);
