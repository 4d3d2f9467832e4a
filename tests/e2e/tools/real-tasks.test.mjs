// Whole tasks on applications that other people wrote, by an agent that has nothing but the tools.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { PASSWORD } from '../../support/apps.mjs';
import { assertAbsent, unpackedBytes } from '../../support/archive.mjs';
import { Server } from '../../support/server.mjs';
import { TASKS } from '../../support/tasks.mjs';
import { TOOL_TASKS, openTools } from '../../support/tools.mjs';

const server = await Server.start();
after(() => server.stop());
await server.identity('model', { cdp: { allow: false }, scripts: { allow: false } });

for (const [name, run] of Object.entries(TOOL_TASKS))
  test(`${name}: a task is done by the tools alone, and its password shows nowhere`, async (t) => {
    const app = await TASKS[name].start();
    t.after(app.stop);
    const { id, agent } = await openTools(t, server, { identity: 'model' });
    await run(agent, app).catch((error) => {
      t.diagnostic(agent.texts.slice(-3).join('\n'));
      throw error;
    });
    assert.match(await agent.call('close'), /is sealed/);
    assert.ok(!agent.texts.join().includes(PASSWORD));
    assertAbsent(await unpackedBytes(await server.bundle(id)), 'Marker-pw-7c41');
  });
