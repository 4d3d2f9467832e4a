// Standby: what a page that never stops moving costs while it is frozen, and how soon it wakes.
import { letTimePass, until } from '../support/server.mjs';
import { startVitrine } from './contenders.mjs';
import { QUICK, figure, race, time, timing } from './measure.mjs';
import { load, startPages } from './pages.mjs';
import { row } from './table.mjs';
import { threadGrowth, threadTimes, total } from './usage.mjs';

const SECONDS = 5;
const urlOf = await startPages();
const vitrine = await startVitrine({ pool: 0 });
await vitrine.identity('thrifty', { limits: { standbySeconds: 1 } });
const { id, client, close } = await vitrine.create({ identity: 'thrifty' });
await load(client, urlOf('/moving'));
const frozen = () => until(async () => (await vitrine.server.log(id)).at(-1).type === 'standby');

await frozen();
await letTimePass(2500); // the recorder ends its fragment, and frees its encoder
const before = threadTimes(vitrine.processes());
await letTimePass(SECONDS * 1000);
const msASecond =
  total(threadGrowth(before, threadTimes(vitrine.processes()), 'ns')) / 1e6 / SECONDS;

const { frozen: wake } = await race(
  'the first command',
  { frozen: () => frozen().then(() => time(() => client.evaluate('drawn'))) },
  QUICK ? 3 : 11,
);
await close();
await vitrine.stop();

row('standby: CPU of a page that never stops moving, with the server', {
  vitrine: `${figure(msASecond)} ms/s`,
  target: 'none that can be measured: under 0.5 ms/s',
  met: msASecond < 0.5,
});
row('standby: the first command', {
  vitrine: timing(wake),
  target: '50 ms',
  met: wake.median <= 50,
});
