// Taking samples and printing them.
export const QUICK = process.env.QUICK === '1';

export async function time(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function summarize(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const at = (share) => sorted[Math.ceil(share * sorted.length) - 1];
  const median = (at(0.5) + sorted[sorted.length >> 1]) / 2;
  return { median, p95: at(0.95), least: sorted[0], most: sorted.at(-1), runs: sorted.length };
}

/** About three digits. */
export const figure = (value) =>
  value.toFixed(Math.abs(value) < 10 ? 2 : Math.abs(value) < 100 ? 1 : 0);
export const mb = (bytes) => `${figure(bytes / 1e6)} MB`;
export const timing = ({ median, p95 }) => `${figure(median)} ms (p95 ${figure(p95)})`;

export function print(name, text) {
  console.log(`${name.padEnd(58)} ${text}`);
}

export function printTimes(name, values) {
  const summary = summarize(values);
  const ms = (value) => `${figure(value).padStart(6)} ms`;
  print(name, `median ${ms(summary.median)}   p95 ${ms(summary.p95)}   (${summary.runs} runs)`);
  return summary;
}

/** Runs `sample` a number of times, prints the median and p95 of its results, returns the median. */
export async function report(name, runs, sample) {
  const values = [];
  for (let i = 0; i < runs; i++) values.push(await sample(i));
  return printTimes(name, values).median;
}

/**
 * Runs the samplers in turns, so that the machine's drift falls on all alike, and each round starts
 * with the next one. Those that are undefined are left out. Returns the results by name.
 */
export async function takeTurns(samplers, rounds, warmUps = 1) {
  const names = Object.keys(samplers).filter((name) => samplers[name]);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < warmUps + rounds; round++)
    for (let i = 0; i < names.length; i++) {
      const name = names[(round + i) % names.length];
      const result = await samplers[name]();
      if (round >= warmUps) results[name].push(result);
    }
  return results;
}

/** `takeTurns` for samplers that give a time or several. Prints and returns their summaries. */
export async function race(title, samplers, rounds, warmUps) {
  console.log(title);
  const results = Object.entries(await takeTurns(samplers, rounds, warmUps));
  return Object.fromEntries(
    results.map(([name, values]) => [name, printTimes(`  ${name}`, values.flat())]),
  );
}
