// Power cuts: the order in which things reach the disk, and recovery from what a cut leaves.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { logIn, openSite, storeLogin, storedLogin } from '../../support/logins.mjs';
import { descendants, isAlive, sessionProcesses } from '../../support/processes.mjs';
import {
  BIN,
  Server,
  letTimePass,
  mustRun,
  run,
  startProcess,
  tempFile,
  tempFolder,
  until,
} from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite();
const args = ['--pool', '0'];
const persist = { profile: { persist: true } };
const sql = (server, text) => mustRun('sqlite3', [`${server.data}/catalog.sqlite`, text]);

// strace starts the server, since it may not attach to one.
async function startTraced(t) {
  const trace = `${tempFolder()}/trace`;
  const bin = tempFile(
    'traced',
    `#!/bin/sh\nexec strace -D -f -qq -y --seccomp-bpf -o ${trace} -e signal=none \\
      -e trace=fsync,fdatasync,renameat,renameat2 ${BIN} "$@"\n`,
  );
  fs.chmodSync(bin, 0o755);
  const server = await Server.start({ args, bin, env: { ASAN_OPTIONS: 'detect_leaks=0' } });
  t.after(() => server.stop());
  const calls = () =>
    fs
      .readFileSync(trace, 'utf8')
      .split('\n')
      .filter((line) => line.includes(server.data))
      .map((line) => line.replaceAll(server.data, ''));
  return { server, calls };
}

function assertOrder(calls, ...patterns) {
  let from = 0;
  for (const pattern of patterns) {
    const at = calls.slice(from).findIndex((line) => new RegExp(pattern).test(line));
    assert.ok(at >= 0, `no ${pattern} after call ${from} of:\n${calls.join('\n')}`);
    from += at + 1;
  }
}

test('records are synced off the event loop while they change, and each file is synced before its rename', async (t) => {
  const { server, calls } = await startTraced(t);
  await server.identity('kept', persist);
  const { id, client } = await openSite(server, site, 'kept');
  const synced = (path) => `sync\\(\\d+<${path}>`;
  const matching = (pattern) => calls().filter((line) => new RegExp(pattern).test(line));
  const [live, log] = [`/live/${id}`, synced(`/live/${id}/data/actions.jsonl`)];
  for (const path of [`${live}/data/actions.jsonl`, `${live}/data/video.mp4`, live, '/live'])
    await until(() => matching(synced(path)).length, `a sync of ${path}`);
  assertOrder(calls(), synced('/catalog.sqlite-wal'), synced('/live'));
  assertOrder(calls(), log, synced(`${live}/data`), synced(live));
  const loop = String(sessionProcesses(id).host.pid);
  assert.ok(matching(log).every((line) => line.split(' ')[0] !== loop));

  await until(async () => {
    const before = calls().length;
    await letTimePass(2200);
    return calls().length === before;
  }, 'an idle session to stop syncing');
  const [before, began] = [matching(log).length, Date.now()];
  for (let i = 0; i < 30; i++) await logIn(client, 'one');
  await until(() => matching(log).length > before, 'the next sync');
  assert.ok(matching(log).length - before <= 1 + (Date.now() - began) / 1000);

  const from = calls().length;
  await server.release(id);
  await server.sealed(id);
  const moved = `rename.*"${id}", \\d+</sessions>`;
  const profile = '/profiles/kept/default';
  const version = `rename.*"draft", \\d+<${profile}>, "1"`;
  const ending = calls().slice(from);
  for (const path of [`${live}/new-jar`, `${live}/new-site`, `${profile}/draft`, '/profiles'])
    assertOrder(ending, synced(path), version, synced(profile));
  for (const name of ['actions.jsonl', 'video.mp4', 'session.json', 'policy.json', 'report.html'])
    assertOrder(ending, synced(`${live}/data/${name}`), synced(`${live}/data`), 'rename.*minisig');
  assertOrder(
    ending,
    synced(`${live}/.tagmanifest-sha256.txt.minisig.new`),
    'rename.*minisig',
    synced(live),
    synced('/catalog.sqlite-wal'),
    synced('/audit.jsonl'),
    moved,
    synced('/sessions'),
    synced('/live'),
  );
});

let server = await Server.start({ args });
after(() => server.stop());

/** Stops everything at once, as a power cut does. */
async function cutPower(ids) {
  const processes = ids.flatMap((id) => sessionProcesses(id).all);
  await server.stop('SIGKILL');
  const pids = processes.map(({ pid }) => pid).join(' ');
  await run('sh', ['-c', `kill -STOP ${pids}; kill -KILL ${pids}`]);
  await until(() => !processes.some(({ pid }) => isAlive(pid)), 'the processes to end');
}

test('what a power cut leaves is sealed, says so, verifies, and keeps the last good profile', async () => {
  await server.identity('plain');
  await server.identity('jarless', persist);
  await server.identity('siteless', persist);
  await storeLogin(server, site, 'jarless', 'good');
  await storeLogin(server, site, 'siteless', 'good');
  const sessions = [];
  for (const identity of ['jarless', 'siteless', 'plain', 'plain'])
    sessions.push(await openSite(server, site, identity));
  const ids = sessions.map(({ id }) => id);
  const [zeros, torn, holed, blank] = ids.map((id) => `${server.data}/live/${id}`);
  await sessions[1].client.evaluate('document.cookie = "sid=newer"');
  await until(() => fs.existsSync(`${torn}/new-jar`), 'the cookies');
  await cutPower(ids);

  const log = (folder) => `${folder}/data/actions.jsonl`;
  const whole = fs.readFileSync(log(zeros));
  for (const file of [log(zeros), `${zeros}/data/video.mp4`])
    fs.appendFileSync(file, Buffer.alloc(1 << 20));
  for (const file of [`${zeros}/new-jar`, `${zeros}/new-site`, `${torn}/new-site`])
    fs.writeFileSync(file, '');
  fs.appendFileSync(log(torn), '{"seq":99,"ti');
  const lines = fs.readFileSync(log(holed));
  const second = lines.indexOf('\n') + 1;
  fs.writeFileSync(log(holed), lines.fill(0, second + 10, second + 50));
  fs.writeFileSync(log(blank), Buffer.alloc(4096));
  fs.appendFileSync(`${server.data}/audit.jsonl`, Buffer.alloc(4096));
  await sql(server, `DELETE FROM sessions WHERE id IN ('${ids[2]}', '${ids[3]}')`);

  server = await Server.start({ args, data: server.data });
  const records = [];
  for (const id of ids) {
    records.push(await server.sealed(id));
    assert.deepEqual([records.at(-1).status, records.at(-1).endReason], ['ERROR', 'hostCrashed']);
    const [end] = await server.log(id, 'session.end');
    assert.ok(end.recovered && end.discardedBytes > 0);
    await server.assertVerifies(id);
  }
  const kept = await server.bytes(`/v1/sessions/${ids[0]}/actions`);
  assert.deepEqual(kept.subarray(0, whole.length), whole);
  assert.deepEqual(
    records.slice(2).map(({ identity, key, reconstructed }) => [identity, key, reconstructed]),
    [
      ['plain', 'admin', true],
      ['(unknown)', '(unknown)', true],
    ],
  );
  const policy = fs.readFileSync(`${server.data}/sessions/${ids[2]}/data/policy.json`);
  assert.deepEqual(JSON.parse(policy), await server.api('GET', '/v1/identities/plain'));
  assert.deepEqual(await storedLogin(server, site, 'jarless'), ['sid=good', 'good']);
  assert.deepEqual(await storedLogin(server, site, 'siteless'), ['sid=newer', 'good']);
  assert.match(await server.mustCli(['audit', '--verify']), /^OK/);
});

test('hosts that outlive their server neither keep the next one out nor let a second one in', async () => {
  const { id } = await server.create();
  await server.stop('SIGKILL');
  assert.ok(isAlive(sessionProcesses(id).host.pid));
  server = await Server.start({ args, data: server.data });
  const second = await run(BIN, ['serve', '--listen', '127.0.0.1:0', '--data', server.data]);
  assert.match(second.stderr, /another server is using it/);
  assert.equal((await server.get(id)).status, 'RUNNING');
  await server.release(id);
});

test('a sealer waits for an earlier one, and is started again if it is killed', async () => {
  const { id } = await server.create();
  const earlier = startProcess('flock', [`${server.data}/live/${id}`, '-c', 'echo locked; cat']);
  await once(earlier.stdout, 'data');
  const released = server.release(id);
  const sealer = (not) =>
    descendants(server.process.pid).find(
      ({ pid, command }) => pid !== not && command.includes('vitrine-evidence seal'),
    )?.pid;
  const first = await until(sealer, 'the sealer');
  process.kill(first, 'SIGKILL');
  await until(() => sealer(first), 'another sealer');
  assert.ok(!fs.existsSync(`${server.data}/live/${id}/bagit.txt`));
  earlier.stdin.end();
  await released;
  assert.equal((await server.sealed(id)).endReason, 'released');
  await server.assertVerifies(id);
});
