// A server that is root gives its browsers a user that nothing else has.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { openPage } from '../../support/clients.mjs';
import { needRoot } from '../../support/needs.mjs';
import { allProcesses, descendants, sessionProcesses, statusOf } from '../../support/processes.mjs';
import { Server, run, tempFolder } from '../../support/server.mjs';

const userOf = ({ pid }) => parseInt(statusOf(pid, 'Uid'));

async function browserUser(server) {
  const { id } = await server.create();
  const user = userOf(sessionProcesses(id).browser);
  await server.release(id);
  return user;
}

test('no account, process or other server has the user of the browsers', async (t) => {
  needRoot('start a server that changes user');
  const start = (options) => Server.start({ args: ['--pool', '0'], ...options });
  const [server, neighbour] = [await start(), await start()];
  const { id } = await openPage({ after() {} }, server);
  const { browser, all } = sessionProcesses(id);
  const user = userOf(browser);
  assert.deepEqual([...new Set(all.map(userOf).filter(Number.isInteger))], [user]);
  for (const database of ['passwd', 'group'])
    assert.equal((await run('getent', [database, user])).stdout, '');
  const machine = allProcesses();
  const own = descendants(server.process.pid, machine);
  assert.deepEqual(
    machine.filter((each) => userOf(each) === user && !own.includes(each)),
    [],
  );
  assert.notEqual(await browserUser(neighbour), user);
  await neighbour.stop();

  const list = (uid) =>
    run('ls', [`/proc/${browser.pid}/root/profile`], { uid, gid: uid, cwd: '/' });
  assert.match((await list(user)).stdout, /Default/);
  assert.match((await list(65534)).stderr, /Permission denied/);
  assert.match(await server.mustCli(['doctor']), new RegExp(`as the user ${user}\\b`));

  await server.stop();
  const again = await start({ data: server.data });
  t.after(() => again.stop());
  assert.equal(await browserUser(again), user);
});

test('sessions of an earlier sandboxUid go on, and are sealed', async (t) => {
  needRoot('start a server that changes user');
  const options = { args: ['--pool', '0'], data: tempFolder() };
  const earlier = await Server.start({ ...options, config: { sandboxUid: 65534 } });
  const { id } = await earlier.create({ keepAlive: true });
  assert.equal(userOf(sessionProcesses(id).browser), 65534);
  await earlier.stop('SIGUSR2');

  const server = await Server.start(options);
  t.after(() => server.stop());
  assert.equal((await server.get(id)).status, 'RUNNING');
  await server.release(id);
  assert.equal((await server.sealed(id)).status, 'COMPLETED');
  await server.assertVerifies(id);
  assert.equal(fs.statSync(`${server.data}/sessions/${id}`).uid, 0);
  assert.notEqual(await browserUser(server), 65534);
});
