// Timestamps, the end of the audit log, bundles that were zipped again, and typed dates.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { startAuthority } from '../../support/authority.mjs';
import { launchOperator, openConsole, screenshots } from '../../support/console.mjs';
import { BIN, Server, mustRun, run, tempFolder, until } from '../../support/server.mjs';

const [authority, stranger] = [await startAuthority(), await startAuthority()];
const options = { args: ['--pool', '0'], config: { timestampUrl: authority.url } };
let server = await Server.start(options);
const browser = await launchOperator();
after(() => Promise.all([server.stop(), browser.close()]));
const verify = (path, ...flags) => server.cli(['verify', path, ...flags]);

async function finished() {
  const { id } = await server.create();
  await server.release(id);
  return id;
}

async function unpacked(...ids) {
  const folder = `${tempFolder()}/evidence`;
  await server.mustCli(['export', ...ids, '-o', `${folder}.zip`]);
  await mustRun('unzip', ['-q', `${folder}.zip`, '-d', folder]);
  return folder;
}

async function zipped(cwd, what) {
  const file = `${tempFolder()}/again.zip`;
  await mustRun('zip', ['-qr', file, what], { cwd });
  return file;
}

const prompt = await finished();
authority.down = true;
const late = await finished();

test('verify says who gave a timestamp only if --tsa-ca trusts them', async () => {
  const bundle = await server.bundle(prompt);
  assert.equal((await server.get(prompt)).timestampMissing, false);
  assert.match((await verify(bundle)).stdout, /existed by 20.*\n.*not checked.*--tsa-ca/);
  for (const name of ['root.pem', 'root.der', 'tsa.pem'])
    assert.match(
      (await verify(bundle, '--tsa-ca', `${authority.folder}/${name}`)).all,
      /^OK[^]*trusted authority CN=authority/,
    );
  const foreign = await verify(bundle, '--tsa-ca', stranger.root);
  assert.deepEqual([foreign.status, /not signed by an authority/.test(foreign.stdout)], [1, true]);
  assert.match((await verify(bundle, '--tsa-ca', bundle)).stderr, /holds no certificate/);
  const afterExpiry = ['+10 years', BIN, 'verify', bundle, '--tsa-ca', authority.root];
  const env = { VITRINE_DATA: server.data, ASAN_OPTIONS: 'verify_asan_link_order=0' };
  assert.match(await mustRun('faketime', afterExpiry, { env }), /^OK/);
});

test('a missing timestamp is shown, asked for again after a restart, and exported', async (t) => {
  const before = await unpacked(late);
  assert.match((await verify(before)).stdout, /^OK[^]*has no timestamp/);
  const demanded = await verify(before, '--tsa-ca', authority.root);
  assert.deepEqual([demanded.status, /has no timestamp/.test(demanded.stdout)], [1, true]);
  const page = await openConsole(t, browser, server, { hash: `#/sessions/${late}` });
  await page.getByText('It has no timestamp').waitFor();
  await page.getByText('The timestamp is missing').scrollIntoViewIfNeeded();
  await screenshots(page, 'timestamp-missing');

  await page.close();
  await server.stop();
  server = await Server.start({ ...options, data: server.data });
  assert.equal((await server.get(late)).timestampMissing, true);
  authority.down = false;
  await until(async () => !(await server.get(late)).timestampMissing, 'the timestamp', 90000);
  const later = await openConsole(t, browser, server, { hash: `#/sessions/${late}` });
  await later.getByText('Timestamped after the seal').waitFor();
  const folder = await unpacked(prompt, late);
  await mustRun('diff', ['-r', `${before}/${late}`, `${folder}/${late}`]);
  assert.match((await verify(folder, '--tsa-ca', authority.root)).all, /^OK[^]*after the seal/);
  const stock = `ts -verify -data ${late}/tagmanifest-sha256.txt -in ${late}.tsr -CAfile`;
  await mustRun('openssl', [...stock.split(' '), authority.root], { cwd: folder });
  fs.appendFileSync(`${folder}/${late}.tsr`, 'x');
  assert.match((await verify(folder)).stdout, /^FAILED.*\.tsr\.minisig/);
});

test('a late timestamp survives a rebuild of the catalog, and is not valid for another session', async () => {
  await server.stop();
  await mustRun(BIN, ['catalog', 'rebuild', '--data', server.data]);
  server = await Server.start({ args: options.args, data: server.data });
  const [folder, other] = [await unpacked(late), await finished()];
  assert.equal((await verify(folder, '--tsa-ca', authority.root)).status, 0);
  const borrower = await unpacked(other);
  for (const ending of ['.tsr', '.tsr.minisig'])
    fs.copyFileSync(`${folder}/${late}${ending}`, `${borrower}/${other}${ending}`);
  assert.match((await verify(borrower)).stdout, /^FAILED.*timestamp of something else/);
});

test('a bundle verifies from whichever folder it was zipped again, and no less strictly', async () => {
  const [one, both] = [await unpacked(prompt), await unpacked(prompt, late)];
  const ways = [
    [`${one}/${prompt}`, '.', `${one}/${prompt}`],
    [`${one}/..`, 'evidence', `${one}/${prompt}`],
    [`${both}/..`, 'evidence', `${both}/${late}`],
    ['/', both.slice(1), `${both}/${late}`],
  ];
  for (const [cwd, what, bag] of ways) {
    const good = await verify(await zipped(cwd, what), '--tsa-ca', authority.root);
    assert.match(good.all, new RegExp(`^OK  session ${prompt}`, 'm'));
    assert.equal(good.status, 0);
    const policy = fs.readFileSync(`${bag}/data/policy.json`);
    fs.appendFileSync(`${bag}/data/policy.json`, ' ');
    assert.match((await verify(await zipped(cwd, what))).stdout, /policy\.json: was changed/);
    fs.writeFileSync(`${bag}/data/policy.json`, policy);
  }
  assert.match((await verify(await zipped(`${one}/..`, '.'))).stdout, /evidence\.zip: was added/);
  fs.rmSync(`${both}/${prompt}`, { recursive: true });
  assert.match((await verify(await zipped(`${both}/..`, 'evidence'))).stdout, /is missing: index/);
});

test('--since and --until take a date as people type it', async () => {
  const day = (await server.get(prompt)).createdAt.slice(0, 10);
  for (const [since, until] of [
    [`${day} 00:00 UTC`, day.replaceAll('-', '/')],
    [day.replaceAll('-', '/'), day.replaceAll('-', '')],
  ]) {
    const listed = await server.mustCli(['session', 'list', '--since', since, '--until', until]);
    assert.ok(listed.includes(prompt), `${since} to ${until}`);
  }
});

test('a truncated audit log fails the check and stops the server, with no --head', async () => {
  const { data } = server;
  await server.mustCli(['hold', prompt, '--reason', 'case 1']);
  await server.stop();
  const check = () => server.cli(['audit', '--verify']);
  assert.equal((await check()).status, 0);
  const log = fs.readFileSync(`${data}/audit.jsonl`, 'utf8');
  const cut = log.replace(/.*\n$/, '');
  for (const text of [log.slice(0, -20), '', cut]) {
    fs.writeFileSync(`${data}/audit.jsonl`, text);
    assert.match((await check()).stdout, /audit\.jsonl: was cut short/);
    const refused = await run(BIN, ['serve', '--listen', '127.0.0.1:0', '--data', data]);
    assert.match(refused.stderr, /cut short.*move audit\.head away/);
    assert.equal(fs.readFileSync(`${data}/audit.jsonl`, 'utf8'), text);
  }
  fs.writeFileSync(`${data}/audit.head`, cut.match(/.*\n$/)[0]);
  assert.match((await check()).stdout, /audit\.head: is not signed/);
  fs.rmSync(`${data}/audit.head`);
  assert.match((await check()).stdout, /audit\.head: is missing/);
  server = await Server.start({ args: options.args, data });
  assert.match((await check()).stdout, /^OK[^]*WARNING.*may have been cut off/);
});
