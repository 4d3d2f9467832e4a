// Tasks on applications that other people wrote run again once those have stopped. `make reruns` does so
// 20 times each, and also without the agent.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { after, test } from 'node:test';
import { LONG_TEST_APPS } from '../../support/apps.mjs';
import {
  assertAbsent,
  assertIndexIsWarcios,
  readArchive,
  unpackedBytes,
} from '../../support/archive.mjs';
import { openPage } from '../../support/clients.mjs';
import { Server, tempFolder, until } from '../../support/server.mjs';
import { TASKS } from '../../support/tasks.mjs';

const RUNS = Number(process.env.RERUNS ?? 1);
const server = await Server.start();
after(() => server.stop());
await server.identity('worker', { recording: { archive: 'full' } });

/** Listens on the port of the application that has stopped, and counts what arrives. */
async function takeOver(app) {
  const trap = net.createServer((socket) => {
    trap.arrivals++;
    socket.destroy();
  });
  const listens = () => once(trap.listen(app.port, '127.0.0.1'), 'listening').catch(() => false);
  app.stop();
  await until(listens, 'the application to stop');
  return Object.assign(trap.unref(), { arrivals: 0 });
}

for (const name of LONG_TEST_APPS)
  test(`${name}: a recorded task passes again offline`, async (t) => {
    const { start, run } = TASKS[name];
    const app = await start();
    t.after(app.stop);
    const recorded = await openPage(t, server, { identity: 'worker' });
    await run(recorded.page, app);
    const cookies = await recorded.context.cookies();
    await server.release(recorded.id);
    const trap = await takeOver(app);

    const acts = (await server.log(recorded.id)).filter(
      ({ actor, type }) => actor === 'agent' && /^(navigate|click|input|key)$/.test(type),
    );
    assert.ok(acts.length >= 15, `only ${acts.length} steps`);
    await assertIndexIsWarcios(await readArchive(server, recorded.id));
    const bytes = await unpackedBytes(await server.bundle(recorded.id));
    assertAbsent(bytes, 'Marker-pw-7c41');
    for (const { value } of cookies) assert.ok(value.length < 16 || !bytes.includes(value), value);

    const failures = [];
    for (let round = 0; round < RUNS; round++) {
      const { id, page } = await openPage(t, server, { rerun: recorded.id });
      page.setDefaultTimeout(20000);
      const failure = await run(page, app).catch((error) => error);
      const { usage } = await server.release(id);
      assert.equal(usage.connections, 0);
      if (failure) failures.push([failure.stack, await server.mustCli(['session', 'log', id])]);
    }
    for (const failure of failures) t.diagnostic(failure.join('\n'));
    t.diagnostic(`${RUNS - failures.length} of ${RUNS} passed, with ${acts.length} steps`);
    assert.ok(failures.length <= RUNS / 20);
    if (process.env.RERUNS) {
      const repeated = await server.cli(['rerun', recorded.id, '--pictures', tempFolder()]);
      t.diagnostic(repeated.all);
      assert.equal(repeated.status, 0, repeated.all);
    }
    assert.equal(trap.arrivals, 0);
  });
