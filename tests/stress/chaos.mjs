// `make chaos`: kills the parts of sessions at seeded moments. KILLS and SEED may be set.
import { Bench, MOMENTS, VICTIMS, seeded } from './crash.mjs';

const SERVERS = 3;
const kills = Number(process.env.KILLS || 200);
const seed = Number(process.env.SEED || 1);
const counts = {};
let [started, failures, videos, saves] = [0, 0, 0, 0];

async function lane() {
  let bench = await Bench.start();
  while (started < kills) {
    const number = started++;
    const [victim, moment] = [VICTIMS[number % 4], MOMENTS[(number >> 2) % 4]];
    try {
      const { endReason, videoChecked, interrupted } = await bench.crash(
        victim,
        moment,
        seeded(seed * 100003 + number),
      );
      const row = (counts[`${victim}, at ${moment}`] ??= {});
      row[endReason] = (row[endReason] ?? 0) + 1;
      videos += videoChecked;
      saves += Boolean(interrupted);
    } catch (failure) {
      failures++;
      console.log(
        `Kill ${number} (${victim}, at ${moment}) failed: ${failure.stack}\n${bench.server.output.slice(-1500)}`,
      );
      await bench.server.stop();
      bench = await Bench.start();
    }
  }
  await bench.finish();
}

await Promise.all(Array.from({ length: SERVERS }, lane));
console.table(counts);
console.log(
  `${kills} kills with seed ${seed}: ${failures} failed. ${saves} came during a save or a seal. ${videos} sessions ran long enough to check their video.`,
);
process.exit(failures ? 1 : 0);
