// A few of the kills of `make chaos`, a short soak, and a server that stays away.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Bench, seeded } from '../../stress/crash.mjs';
import { atRest, runSessions } from '../../stress/load.mjs';
import { bareTab } from '../../support/clients.mjs';
import { Server, letTimePass, until } from '../../support/server.mjs';

// The last test's outage starts here, so that the other tests run while it lasts.
const absent = await Server.start({ args: ['--pool', '0'] });
const orphan = await absent.create();
await (await bareTab(orphan.connectUrl)).evaluate('window.kept = "still here"');
await absent.stop('SIGUSR2');
const outage = letTimePass(32000);

test('after each kill the session is sealed and whole, and the profile is a good one', async () => {
  const bench = await Bench.start();
  const kills = [
    ['server', 'release'],
    ['host', 'checkpoint'],
    ['browser', 'release'],
    ['recorder', 'work'],
    ['server', 'checkpoint'],
    ['server', 'start'],
  ];
  for (const [number, [victim, moment]] of kills.entries())
    await bench.crash(victim, moment, seeded(number));
  await bench.finish();
});

test('the server leaks no descriptor as sessions start and end', async () => {
  const server = await Server.start();
  assert.deepEqual(await runSessions(server, 2, 2), []);
  const { descriptors } = await atRest(server, 1);
  assert.deepEqual(await runSessions(server, 12, 4), []);
  await until(async () => (await atRest(server, 1)).descriptors <= descriptors, 'them to close');
  await server.stop();
});

test('the 30 s for a client to come back do not run while the server is away', async () => {
  await outage;
  const server = await Server.start({
    args: ['--pool', '0'],
    data: absent.data,
    port: absent.port,
  });
  assert.equal(await (await bareTab(orphan.connectUrl)).evaluate('kept'), 'still here');
  await server.stop();
});
