// What an idle server holds, and what each further blank session adds. PSS divides a shared page
// among its users, so the contenders run one after another, each alone.
import { letTimePass } from '../support/server.mjs';
import { startBare, startBrowserless, startVitrine } from './contenders.mjs';
import { QUICK, mb, print } from './measure.mjs';
import { compare, row } from './table.mjs';
import { growth, memory, printKinds, scratchBytes, settle, total } from './usage.mjs';

const [FEW, MANY] = QUICK ? [2, 7] : [2, 12];
const REST_MS = QUICK ? 3000 : 5000;

async function printIdle(name, contender) {
  await settle();
  const processes = contender.processes();
  const [rss, pss] = ['Rss', 'Pss'].map((field) => total(memory(processes, field)));
  const text = `${mb(rss)} resident (PSS ${mb(pss)})`;
  print(name, `${text} in ${[...new Set(processes.map(({ kind }) => kind))].join(', ')}`);
  return { rss, text };
}

async function slope(name, contender) {
  const sessions = [];
  async function growTo(count) {
    while (sessions.length < count) {
      sessions.push(await contender.open());
      await sessions.at(-1).client.evaluate('1');
    }
    await letTimePass(REST_MS);
    const processes = contender.processes();
    return { pss: memory(processes), scratch: scratchBytes(processes), count: processes.length };
  }
  const few = await growTo(FEW);
  const many = await growTo(MANY);
  const each = growth(few.pss, many.pss, MANY - FEW);
  const [scratch, count] = ['scratch', 'count'].map((key) => (many[key] - few[key]) / (MANY - FEW));
  const sandboxed = contender.processes().every(({ command }) => !command.includes('--no-sandbox'));
  print(
    `${name}: each further blank session`,
    `PSS ${mb(total(each))} in ${count} processes${sandboxed ? '' : ', with --no-sandbox'}`,
  );
  printKinds(each, mb);
  if (scratch) print("  in its sandbox's tmpfs, of which PSS counts what is mapped", mb(scratch));
  for (const session of sessions) await session.close();
  return total(each);
}

async function measureServer(name, contender) {
  if (!contender) return undefined;
  await printIdle(`${name}: idle, new`, contender);
  const each = await slope(name, contender);
  await contender.allSealed?.();
  await letTimePass(3000); // Vitrine's launcher stays for 2 s
  const idle = await printIdle(`${name}: idle, after those ${MANY} sessions`, contender);
  await contender.stop();
  return { each, idle };
}

const bare = await slope('bare Chromium', startBare());
const browserless = await measureServer('browserless', await startBrowserless());
const vitrine = await measureServer('Vitrine', await startVitrine({ pool: 0 }));

const flat = await startVitrine({ pool: 0 });
await flat.identity('flat', { browser: { webgl: false } });
const withoutWebGl = await slope('Vitrine without WebGL', {
  ...flat,
  open: () => flat.open('&identity=flat'),
});
await flat.stop();

row('idle server, without its pool', {
  peer: browserless && `browserless ${browserless.idle.text}`,
  vitrine: vitrine.idle.text,
  target: '10 MB',
  met: vitrine.idle.rss <= 10e6,
});
for (const [measure, each] of [
  ['memory for each further blank session (PSS)', vitrine.each],
  ['the same, with browser.webgl off', withoutWebGl],
])
  compare(
    measure,
    mb,
    each,
    "at most browserless's, which is unrecorded",
    { name: 'browserless', value: browserless?.each, atMost: 1 },
    { name: 'bare', value: bare },
  );
