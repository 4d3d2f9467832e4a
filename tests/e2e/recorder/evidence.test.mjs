// Bundles, checked by Vitrine and by stock tools, whole and tampered with.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { bareTab } from '../../support/clients.mjs';
import { BIN, Server, mustRun, run, tempFile, tempFolder, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite({
  '/file': (_, response) =>
    void response.setHeader('content-disposition', 'attachment; filename=a.csv').end('a,b\n'),
});
const server = await Server.start();
after(() => server.stop());
await server.identity('clerk');

const { id, connectUrl } = await server.create({ identity: 'clerk' });
const client = await bareTab(connectUrl);
await client.send('Page.navigate', { url: site.url('a.test', '/file') }, client.tab);
const [download] = await until(async () => {
  const files = await server.api('GET', `/v1/sessions/${id}/files`);
  return files.length && files;
}, 'the download');
await server.release(id);
const other = (await server.release((await server.create()).id)).id;
const bundle = `${tempFolder()}/bundle.zip`;
await server.mustCli(['export', id, '-o', bundle]);

const publicKey = `${server.data}/signing.pub`;
const verify = (file, key = publicKey) =>
  run(BIN, ['verify', file, '--key', key], { env: { VITRINE_DATA: tempFolder() } });
const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const edit = (file, change) =>
  fs.writeFileSync(file, change(fs.readFileSync(file, 'latin1')), 'latin1');
const editLines = (change) => (bag) =>
  edit(`${bag}/data/actions.jsonl`, (text) => `${change(text.trimEnd().split('\n')).join('\n')}\n`);

async function unpack(file) {
  const folder = tempFolder();
  await mustRun('unzip', ['-q', file, '-d', folder]);
  return folder;
}

async function repack(change, file = bundle) {
  const folder = await unpack(file);
  await change(`${folder}/${id}`, folder);
  const result = `${tempFolder()}/changed.zip`;
  await mustRun('zip', ['-qry', result, '.'], { cwd: folder });
  return result;
}

function rehash(bag) {
  for (const manifest of ['manifest-sha256.txt', 'tagmanifest-sha256.txt'])
    edit(`${bag}/${manifest}`, (text) =>
      text.replace(
        /^\w+ {2}(.*)$/gm,
        (_, name) => `${sha256(fs.readFileSync(`${bag}/${name}`))}  ${name}`,
      ),
    );
}

async function assertRefused(file, cause) {
  const { status, all } = await verify(file);
  assert.equal(status, 1, all);
  assert.match(all, cause);
  assert.doesNotMatch(all, /^OK/m);
}

const names = [
  'bag-info.txt',
  'bagit.txt',
  'data/actions.jsonl',
  'data/archive.wacz',
  download.path,
  'data/policy.json',
  'data/report.html',
  'data/session.json',
  'data/video.mp4',
  'manifest-sha256.txt',
  'tagmanifest-sha256.txt',
  'tagmanifest-sha256.txt.minisig',
];

test('a bundle is a bag that stock tools accept', async () => {
  const listed = (await mustRun('unzip', ['-Z1', bundle])).trim().split('\n');
  assert.deepEqual(
    listed,
    names.map((name) => `${id}/${name}`),
  );
  const cwd = `${await unpack(bundle)}/${id}`;
  await mustRun('minisign', ['-Vm', 'tagmanifest-sha256.txt', '-p', publicKey], { cwd });
  await mustRun('sha256sum', ['--strict', '-c', 'tagmanifest-sha256.txt', 'manifest-sha256.txt'], {
    cwd,
  });
  const session = JSON.parse(fs.readFileSync(`${cwd}/data/session.json`));
  assert.deepEqual([session.formatVersion, session.id, session.files], [1, id, [download]]);
  assert.deepEqual([download.name, download.sha256], ['a.csv', sha256('a,b\n')]);
  assert.equal(JSON.parse(fs.readFileSync(`${cwd}/data/policy.json`)).name, 'clerk');
  for (const name of names) {
    const content = fs.readFileSync(`${cwd}/${name}`);
    assert.ok(!content.includes(server.key) && !content.includes(connectUrl.slice(-40)), name);
  }
});

test('a bundle verifies without a server: as exported, zipped again, and unpacked', async () => {
  const folder = await unpack(bundle);
  const windowsKey = tempFile(
    'signing.pub',
    `\ufeff${fs.readFileSync(publicKey, 'utf8').replaceAll('\n', '\r\n')}`,
  );
  const backslashed = await repack(() => {});
  edit(backslashed, (text) =>
    text.replace(new RegExp(`${id}/[\\w./-]*`, 'g'), (name) => name.replaceAll('/', '\\')),
  );
  for (const file of [bundle, backslashed, await repack(() => {}), folder, `${folder}/${id}/`]) {
    const { status, stdout } = await verify(file, windowsKey);
    assert.deepEqual([status, stdout.startsWith(`OK  session ${id}`)], [0, true], stdout);
  }
});

test('any changed, missing or added file fails, and is named', async () => {
  for (const name of names) {
    const named = new RegExp(name.replaceAll('.', '\\.'));
    const flip = (text) =>
      text.slice(0, -9) +
      String.fromCharCode(text.charCodeAt(text.length - 9) ^ 1) +
      text.slice(-8);
    await assertRefused(await repack((bag) => edit(`${bag}/${name}`, flip)), named);
    await assertRefused(
      await repack((bag) => fs.rmSync(`${bag}/${name}`)),
      new RegExp(`${named.source}: is missing`),
    );
  }
  for (const name of ['data/extra.txt', 'extra.txt', '../extra.txt'])
    await assertRefused(
      await repack((bag) => fs.writeFileSync(`${bag}/${name}`, 'x')),
      /extra\.txt: was added/,
    );
});

const tamperings = {
  'an edited entry': [
    editLines((lines) => lines.map((line) => line.replace('getTargets', 'getVersion'))),
    /chain breaks at line 5/,
  ],
  'a dropped entry': [
    editLines((lines) => lines.filter((_, i) => i !== 3)),
    /line 4 is not entry 4/,
  ],
  'reordered entries': [
    editLines(([a, b, c, ...rest]) => [a, c, b, ...rest]),
    /line 2 is not entry 2/,
  ],
  'a shortened log': [editLines((lines) => lines.slice(0, -2)), /entries, but \d+ were sealed/],
  'a swapped video': [
    async (bag) => fs.copyFileSync(await server.video(other), `${bag}/data/video.mp4`),
    /video\.mp4: was changed/,
  ],
  'manifests made anew': [
    (bag) => (edit(`${bag}/data/policy.json`, () => '{}'), rehash(bag)),
    /signature does not match/,
  ],
  'a link in place of a file': [
    (bag) => (
      fs.rmSync(`${bag}/data/video.mp4`),
      fs.symlinkSync('policy.json', `${bag}/data/video.mp4`)
    ),
    /video\.mp4: is a link/,
  ],
  'a folder that a Mac has shown': [
    (bag) => fs.writeFileSync(`${bag}/.DS_Store`, ''),
    /as macOS does/,
  ],
  'a folder that Windows has shown': [
    (bag) => fs.writeFileSync(`${bag}/data/Thumbs.db`, ''),
    /as Windows does/,
  ],
  'a renamed folder': [(bag, top) => fs.renameSync(bag, `${top}/${other}`), /folder was renamed/],
  "another key's signature, with that key brought along": [
    async (cwd) => {
      await mustRun('minisign', ['-GW', '-p', 'signing.pub', '-s', '../secret'], { cwd });
      await mustRun('minisign', ['-Sm', 'tagmanifest-sha256.txt', '-s', '../secret'], { cwd });
    },
    /which is not trusted/,
  ],
};
for (const [name, [change, cause]] of Object.entries(tamperings))
  test(`${name} is refused with its cause`, async () => assertRefused(await repack(change), cause));

test('a name that is in the ZIP twice, or leads out of it, is refused', async () => {
  for (const [decoy, real, cause] of [
    ['data/policy.jsoX', 'data/policy.json', /policy\.json: is in the archive twice/],
    ['XX/XX/evil', '../../evil', /evil: would be unpacked outside/],
  ]) {
    const file = await repack((bag) => {
      fs.mkdirSync(`${bag}/XX/XX`, { recursive: true });
      fs.writeFileSync(`${bag}/${decoy}`, '{}');
    });
    edit(file, (text) => text.replaceAll(decoy, real));
    await assertRefused(file, cause);
  }
});

test('a file that is not a bundle, or a bundle without a trusted key, gets a clear error', async () => {
  await assertRefused(
    tempFile('cut.zip', fs.readFileSync(bundle).subarray(0, 3000)),
    /not a whole ZIP/,
  );
  await assertRefused(tempFile('empty.zip', ''), /not a whole ZIP|holds no session/);
  await assertRefused('/nowhere.zip', /cannot open/);
  assert.match((await verify(bundle, bundle)).stderr, /not a minisign public key|larger than/);
  const keyless = await run(BIN, ['verify', bundle], { env: { VITRINE_DATA: tempFolder() } });
  assert.deepEqual([keyless.status, /--key/.test(keyless.stderr)], [1, true]);
});

test('an export of several sessions has a signed index, so none can be taken out', async () => {
  const both = `${tempFolder()}/both.zip`;
  await server.mustCli(['export', id, other, id, '-o', both]);
  assert.equal((await verify(both)).stdout.match(/^OK/gm).length, 2);
  await mustRun('minisign', ['-Vm', 'index.json', '-p', publicKey], { cwd: await unpack(both) });
  await assertRefused(
    await repack((bag) => fs.rmSync(bag, { recursive: true }), both),
    new RegExp(`${id}: is missing`),
  );
  await assertRefused(
    await repack((_, top) => fs.rmSync(`${top}/index.json`), both),
    /index\.json: is missing/,
  );
});

test('a failed export leaves an existing file as it was', async () => {
  const file = tempFile('kept.zip', 'before');
  const { status, stderr } = await server.cli(['export', 'local-unknown', '-o', file]);
  assert.deepEqual([status, /no session "local-unknown"/.test(stderr)], [1, true]);
  assert.deepEqual(fs.readdirSync(path.dirname(file)), ['kept.zip']);
  assert.equal(fs.readFileSync(file, 'utf8'), 'before');
});
