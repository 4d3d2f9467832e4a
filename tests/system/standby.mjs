// A frozen session gives its memory back, on a machine with a cgroup and swap.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as system from './support.mjs';

const guest = await system.boot();
await guest.swapOn();
await system.install(guest, system.PACKAGE);
const server = await system.reachServer(guest);

test('a frozen session keeps under a third of its memory, and wakes whole', async (t) => {
  const session = await system.startSession(server, 'thrifty', { limits: { standbySeconds: 5 } });
  const cgroup = `${system.UNIT_CGROUP}/session-${session.id}`;
  // Pages in the swap cache are on the disk already, but take memory until the kernel drops them.
  const held = async () => {
    const amounts = await guest.must(
      `sed -nE 's/^(anon|shmem|kernel|swapcached) //p' ${cgroup}/memory.stat`,
    );
    return amounts.split('\n').reduce((total, bytes) => total + Number(bytes), 0);
  };
  const client = await system.attach(session);
  await client.send('Page.navigate', { url: system.site.url('site.test') }, client.tab);
  const sum = 'numbers.reduce((total, number) => total + number)';
  const before = await client.evaluate(`numbers = Array.from({length: 1e5}, Math.random); ${sum}`);
  const awake = await held();

  await system.eventually(async () => (await server.log(session.id)).at(-1).type === 'standby');
  await guest.until(
    `[ $(cat ${cgroup}/memory.swap.current) != 0 ] && [ $(cat ${cgroup}/memory.swap.max) = 0 ]`,
  );
  const frozen = await held();
  t.diagnostic(`${Math.round(awake / 1e6)} MB awake, ${Math.round(frozen / 1e6)} MB frozen`);
  assert.ok(frozen < awake / 3);
  assert.equal(await client.evaluate(sum), before);
  await system.finish(server, session);
});
