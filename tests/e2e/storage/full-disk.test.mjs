// A full disk. The file runs itself again in a mount namespace, where the data folder is a tmpfs.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { logIn, openSite, storeLogin, storedLogin } from '../../support/logins.mjs';
import { isAlive, sessionProcesses } from '../../support/processes.mjs';
import { Server, tempFile, tempFolder, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const disk = process.env.SMALL_DISK;
if (!disk) {
  // An ordinary user gets the right to mount from a user namespace, and drops it in a second one.
  const mayMount = spawnSync('unshare', ['-m', 'true']).status === 0;
  const asUser = mayMount ? '' : 'unshare --map-user=1000 --map-group=1000';
  const script = `mount -t tmpfs -o size=48m small "$SMALL_DISK" && exec ${asUser} "$@"`;
  const self = [process.execPath, fileURLToPath(import.meta.url)];
  const inner = spawnSync(
    'unshare',
    [mayMount ? '-m' : '-Urm', 'sh', '-c', script, 'sh', ...self],
    {
      stdio: 'inherit',
      env: { ...process.env, SMALL_DISK: tempFolder() },
    },
  );
  process.exit(inner.status ?? 1);
}

const site = await startSite();
const config = tempFile('config.json', JSON.stringify({ reserveMb: 16, pool: 0 }));
const start = () => Server.start({ args: ['--config', config], data: `${disk}/data` });
let server = await start();
after(() => server.stop());

function fill() {
  assert.throws(() => fs.appendFileSync(`${disk}/filler`, Buffer.alloc(48 << 20)), /ENOSPC/);
}

async function assertRefuses() {
  for (const request of [
    ['POST', '/v1/sessions', { body: {} }],
    ['GET', '/readyz'],
  ]) {
    const { status, body } = await server.request(...request);
    assert.equal(status, 503);
    assert.match(JSON.stringify(body), /disk of the data folder is full/);
  }
}

async function free() {
  fs.rmSync(`${disk}/filler`);
  await until(async () => (await server.request('GET', '/readyz')).status === 200, 'room');
  assert.equal(fs.statSync(`${disk}/data/reserve`).blocks * 512, 16 << 20);
}

await server.identity('kept', { profile: { persist: true } });
await server.identity('plain');
const old = await storeLogin(server, site, 'kept', 'old');

test('when the disk is filled at once, every session ends for that reason and is sealed', async () => {
  const sessions = [];
  for (const identity of ['kept', 'plain', 'plain'])
    sessions.push(await openSite(server, site, identity));
  const [writer, busy, moving] = sessions.map(({ client }) => client);
  await logIn(writer, 'new');
  await moving.evaluate('setInterval(() => (document.body.innerText = Math.random()), 50)');
  const logged = async () =>
    (await server.log(sessions[1].id)).filter(({ method }) => method === 'Runtime.evaluate').length;
  let answered = await logged();
  fill();
  const ask = () => busy.ask('Runtime.evaluate', { expression: '1' }, busy.tab);
  while ((await Promise.race([ask(), busy.closed])).result) answered++;
  for (const { id, client } of sessions) {
    const { status, endReason } = await server.sealed(id);
    assert.deepEqual([status, endReason], ['ERROR', 'diskFull']);
    assert.equal((await client.closed).reason, 'diskFull');
    await server.assertVerifies(id);
  }
  assert.ok((await logged()) >= answered);
  await assertRefuses();
});

test('on a disk without a free byte, the server starts, and an admin can erase', async () => {
  await server.stop();
  fill();
  server = await start();
  await assertRefuses();
  fill();
  await server.mustCli(['erase', old.id, '--reason', 'for room']);
  assert.ok(!fs.existsSync(`${disk}/data/sessions/${old.id}`));
});

test('once the disk has room the server resumes by itself, and nothing stored was damaged', async () => {
  await free();
  assert.deepEqual(await storedLogin(server, site, 'kept'), ['sid=new', 'new']);
  assert.match(await server.mustCli(['audit', '--verify']), /^OK/);
});

test('a host that finds the disk full before the server does still saves the login', async () => {
  const { id, client } = await openSite(server, site, 'kept');
  await logIn(client, 'newest');
  await client.evaluate('setInterval(() => (location.hash = Math.random()), 5)');
  const { recorder } = sessionProcesses(id);
  server.process.kill('SIGSTOP');
  fill();
  await until(() => !isAlive(recorder.pid), 'the session to begin its end');
  server.process.kill('SIGCONT');
  assert.equal((await server.sealed(id)).endReason, 'diskFull');
  await free();
  assert.deepEqual(await storedLogin(server, site, 'kept'), ['sid=newest', 'newest']);
});

test('a seal that finds the reserve used up is made once there is room', async () => {
  const { id } = await openSite(server, site, 'plain');
  server.process.kill('SIGSTOP');
  fs.truncateSync(`${disk}/data/reserve`);
  fill();
  server.process.kill('SIGCONT');
  await until(() => server.output.includes('could not be sealed'), 'the seal to fail');
  await free();
  assert.equal((await server.sealed(id)).endReason, 'diskFull');
  await server.assertVerifies(id);
});
