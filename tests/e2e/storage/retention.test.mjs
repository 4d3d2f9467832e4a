// Finding sessions, holding and erasing them, and the audit log.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { bareTab } from '../../support/clients.mjs';
import { BIN, Server, mustRun, run, tempFile, tempFolder, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite();
const server = await Server.start();
after(() => server.stop());
const auditOf = async (on) =>
  (await on.mustCli(['audit', '--json']))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

async function visit(options, host, key, on = server) {
  const { id, connectUrl } = await on.create(options, key);
  const client = await bareTab(connectUrl);
  if (host) await client.send('Page.navigate', { url: site.url(host) }, client.tab);
  await on.release(id);
  return id;
}

for (const name of ['north', 'south'])
  await server.identity(name, { egress: { allow: ['a.test', 'b.test'] } });
const bot = (
  await server.mustCli(['key', 'create', 'bot', '--role', 'agent', '--identity', 'north'])
).trim();
const first = await visit({ identity: 'north', userMetadata: { job: 'a b', run: 7 } }, 'a.test');
const between = new Date().toISOString();
const second = await visit({ identity: 'north', userMetadata: { job: 'other' } }, 'c.test', bot);
const third = await visit({ identity: 'south', userMetadata: { job: 'a b' } }, 'b.test');

test('sessions are found by each filter, and are listed in pages', async () => {
  const find = async (...args) =>
    JSON.parse(await server.mustCli(['session', 'list', '--json', ...args])).map(({ id }) => id);
  const cases = [
    [
      ['--identity', 'north'],
      [second, first],
    ],
    [['--key', 'bot'], [second]],
    [['--status', 'error'], []],
    [
      ['--since', between],
      [third, second],
    ],
    [['--until', between], [first]],
    [['--until', '2000-01-01'], []],
    [['--since', between.slice(0, 10), '--until', between.slice(0, 10), '--key', 'bot'], [second]],
    [['--host', 'A.test.'], [first]],
    [['--host', 'c.test'], []],
    [['--refused'], [second]],
    [['--refused', '--identity', 'south'], []],
    [['--metadata', 'job=a b', '--host', 'b.test'], [third]],
    [['--metadata', 'job=a b', '--identity', 'north'], [first]],
    [['--metadata', 'job=a b', '--limit', '1'], [third]],
    [['--metadata', 'job=a b', '--before', third], [first]],
    [
      ['--metadata', 'job=a b'],
      [third, first],
    ],
    [['--metadata', 'job=a b', '--metadata', 'run=7'], [first]],
    [
      ['--limit', '2'],
      [third, second],
    ],
    [['--limit', '2', '--before', second], [first]],
    [['--identity', "' OR 1 --"], []],
  ];
  for (const [args, ids] of cases) assert.deepEqual(await find(...args), ids, args.join(' '));
  const unrefused = await server.api('GET', '/v1/sessions?refused=false&identity=north');
  assert.deepEqual(
    unrefused.map(({ id }) => id),
    [first],
  );
  assert.match(
    (await server.cli(['session', 'list', '--since', '03/04/2026'])).stderr,
    /since: write a date/,
  );
});

test('an export by filter shows progress, and verifies as a set', async () => {
  const file = `${tempFolder()}/north.zip`;
  assert.match(
    (await server.cli(['export', '--identity', 'north', '--progress', '-o', file])).stderr,
    /Exported [\d.]+ MB/,
  );
  assert.deepEqual((await server.mustCli(['verify', file])).match(/local-\w+/g), [first, second]);
  assert.equal((await server.cli(['export', '-o', file])).status, 2);
});

test('a hold stops erasure, and an erasure leaves a signed record and nothing else', async () => {
  const id = await visit({ identity: 'north', userMetadata: { subject: 'MARKER' } }, 'a.test');
  await server.video(id);
  await server.mustCli(['hold', id, '--reason', 'case 12']);
  assert.equal((await server.get(id)).hold.reason, 'case 12');
  assert.match((await server.cli(['erase', id, '--reason', 'asked'])).stderr, /legal hold/);
  await server.assertVerifies(id);
  await server.mustCli(['unhold', id, '--reason', 'case closed']);
  assert.equal((await server.cli(['erase', id])).status, 2);
  await server.mustCli(['erase', id, '--reason', 'the subject asked']);
  assert.equal((await server.get(id)).erased.key, 'admin');
  for (const rest of ['actions', 'video', 'evidence', 'files'])
    assert.match(
      (await server.request('GET', `/v1/sessions/${id}/${rest}`)).body.message,
      /was erased/,
    );
  assert.deepEqual((await run('grep', ['-rl', 'MARKER', server.data])).stdout, '');
  const entries = (await auditOf(server)).filter(
    ({ session, sessions }) => (session ?? sessions?.[0]) === id,
  );
  assert.deepEqual(
    entries.map(({ type }) => type),
    ['seal', 'view', 'hold', 'erase.refuse', 'export', 'unhold', 'erase'],
  );
  assert.deepEqual(
    [entries[6].key, entries[6].reason, entries[6].sha256],
    ['admin', 'the subject asked', entries[0].sha256],
  );
  assert.match(
    await server.mustCli(['audit']),
    /Applied a policy to north[^]*Made the agent key bot[^]*Erased local-/,
  );
  const remote = { VITRINE_URL: server.url, VITRINE_API_KEY: server.key };
  assert.match(await mustRun(BIN, ['audit', '--verify'], { env: remote }), /^OK.* 1 were erased/);
});

test('audit --verify notices a removed or changed session, and a changed or shortened log', async () => {
  const { head } = JSON.parse(await server.mustCli(['audit', '--verify', '--json']));
  const lines = (change) => (data) => {
    const file = `${data}/audit.jsonl`;
    fs.writeFileSync(
      file,
      `${change(fs.readFileSync(file, 'utf8').trim().split('\n')).join('\n')}\n`,
    );
  };
  const cases = [
    [
      (data) => fs.rmSync(`${data}/sessions/${second}`, { recursive: true }),
      new RegExp(`${second}: is missing`),
    ],
    [
      (data) => fs.appendFileSync(`${data}/sessions/${second}/data/video.mp4`, 'x'),
      /video\.mp4: was changed/,
    ],
    [lines((all) => all.filter((line) => !line.includes('"hold"'))), /entries were removed/],
    [
      lines((all) => all.map((line) => line.replace('subject asked', 'moon was full'))),
      /not signed by a trusted key/,
    ],
    [lines((all) => all.slice(0, 3)), /has no seal for it/],
    [lines((all) => all.slice(0, -1)), /cut short/],
  ];
  for (const [change, cause] of cases) {
    const data = tempFolder();
    for (const name of ['audit.jsonl', 'audit.head', 'sessions', 'signing.pub'])
      fs.cpSync(`${server.data}/${name}`, `${data}/${name}`, { recursive: true });
    change(data);
    const { status, stdout } = await run(BIN, ['audit', '--verify', '--head', head], {
      env: { VITRINE_DATA: data },
    });
    assert.equal(status, 1);
    assert.match(stdout, cause);
  }
});

test('after a rotation and a restart, old and new bundles verify, and retention spares a hold', async () => {
  const old = await Server.start();
  await old.identity('brief', { recording: { retentionDays: 2 } });
  await old.identity('long', { recording: { retentionDays: 30 } });
  const ids = [];
  for (const identity of ['brief', 'brief', 'long'])
    ids.push(await visit({ identity }, null, undefined, old));
  await old.mustCli(['hold', ids[1], '--reason', 'case 12']);
  const oldKey = tempFile('old.pub', fs.readFileSync(`${old.data}/signing.pub`));
  await old.mustCli(['signing', 'rotate']);
  await old.stop();
  const LD_PRELOAD = (await mustRun('faketime', ['-m', 'now', 'printenv', 'LD_PRELOAD'])).trim();
  const env = { LD_PRELOAD, FAKETIME: '+3d', FAKETIME_DONT_FAKE_MONOTONIC: '1' };
  env.ASAN_OPTIONS = 'verify_asan_link_order=0'; // in a sanitized build, faketime comes first
  const later = await Server.start({ data: old.data, env });
  await until(() => !fs.existsSync(`${old.data}/sessions/${ids[0]}`), 'the expired session to go');
  assert.match((await later.get(ids[0])).erased.reason, /retention/);
  const fresh = await visit({}, null, undefined, later);
  for (const id of [ids[1], ids[2], fresh]) await later.assertVerifies(id);
  assert.match(
    (await later.cli(['verify', await later.bundle(fresh), '--key', oldKey])).stdout,
    /not trusted/,
  );
  assert.match(
    await later.mustCli(['audit', '--verify']),
    /3 sessions are as sealed, and 1 were erased/,
  );
  await later.stop();
});

test('a seal gets an RFC 3161 timestamp, and is made without one if the authority fails', async () => {
  const cwd = tempFolder();
  const openssl = (line, input) =>
    execFileSync('openssl', line.split(' '), { cwd, input, stdio: 'pipe' });
  openssl(
    'req -x509 -newkey rsa:2048 -nodes -subj /CN=authority -keyout tsa.key -out tsa.pem -addext extendedKeyUsage=critical,timeStamping',
  );
  fs.writeFileSync(
    `${cwd}/tsa.cnf`,
    '[tsa]\ndefault_tsa = t\n[t]\nserial = serial\nsigner_digest = sha256\ndefault_policy = 1.2.3\ndigests = sha256\n',
  );
  let replay;
  const authority = await startSite({
    '/': ({ body }) => {
      fs.writeFileSync(`${cwd}/query`, body);
      return (replay ??= openssl(
        'ts -reply -config tsa.cnf -queryfile query -signer tsa.pem -inkey tsa.key',
      ));
    },
  });
  const config = tempFile(
    'config.json',
    JSON.stringify({ timestampUrl: authority.url('127.0.0.1') }),
  );
  const stamping = await Server.start({ args: ['--config', config] });
  const [stamped, unstamped] = [
    await visit({}, null, undefined, stamping),
    await visit({}, null, undefined, stamping),
  ];
  assert.match(await stamping.mustCli(['verify', await stamping.bundle(stamped)]), /RFC 3161/);
  const manifest = `${stamping.data}/sessions/${stamped}/manifest-sha256.txt`;
  assert.match(
    String(openssl(`ts -verify -data ${manifest} -in ${manifest}.tsr -CAfile tsa.pem`)),
    /OK/,
  );
  assert.doesNotMatch(
    await stamping.mustCli(['verify', await stamping.bundle(unstamped)]),
    /RFC 3161/,
  );
  assert.match(
    (await auditOf(stamping)).find(({ session }) => session === unstamped).timestampFailure,
    /not a timestamp for this seal/,
  );
  await stamping.stop();
});
