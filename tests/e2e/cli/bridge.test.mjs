// `vitrine run`: the clients' own ways to download and upload work, under the policy.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { after, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { BIN, Server, run, tempFile, tempFolder } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const report = Buffer.alloc(3 << 20, '%PDF-1.4 ü');
const site = await startSite({
  '/': '<a href=/report>Report</a><input type=file multiple>',
  '/folder':
    '<form method=post enctype=multipart/form-data action=/sent><input name=f type=file webkitdirectory><button>Send</button>',
  '/report': (request, response) => {
    response.setHeader(
      'content-disposition',
      `attachment; filename="${request.query.get('as') ?? 'report.pdf'}"`,
    );
    return report;
  },
});
const server = await Server.start();
after(() => server.stop());
await server.identity('open');
await server.identity('strict', { uploads: { types: ['txt'] }, downloads: { allow: false } });

const support = (name) =>
  JSON.stringify(new URL(`../../support/${name}.mjs`, import.meta.url).href);
const prelude = `import fs from 'node:fs'; import assert from 'node:assert/strict';
  import { createRequire } from 'node:module';
  import { bareTab, refusedUpgrade } from ${support('clients')};
  import { until } from ${support('server')};
  const require = createRequire(${support('clients')}), cdp = process.env.VITRINE_CDP_URL;
  const site = '${site.url('files.test')}';
  const playwright = async () => (await require('playwright-core').chromium.connectOverCDP(cdp)).contexts()[0].pages()[0];
  const puppeteer = async (options) => (await (await require('puppeteer-core').connect({ browserWSEndpoint: cdp, ...options })).pages())[0];`;

/** Runs the script as an agent, in a folder of its own. The command gets only a URL and a key. */
async function agent(
  script,
  { flags = ['--identity', 'open'], url = server.url, cwd = tempFolder() } = {},
) {
  const file = tempFile('agent.mjs', `${prelude}\n${script}\nprocess.exit();`);
  const env = { VITRINE_URL: url, VITRINE_API_KEY: server.key, VITRINE_DATA: tempFolder() };
  const result = await run(BIN, ['run', ...flags, '--', process.execPath, file], { cwd, env });
  assert.equal(result.status, 0, result.all);
  return { ...result, cwd, id: result.stderr.match(/session (\S+) ended/)[1] };
}

test("Playwright's saveAs and Puppeteer's uploadFile work unchanged, and are in the evidence", async () => {
  const { cwd, id } = await agent(`
    const page = await playwright();
    await page.goto(site);
    const [download] = await Promise.all([page.waitForEvent('download'), page.click('a')]);
    await download.saveAs('kept/report.pdf');
    assert.equal((await page.evaluate(() => 'x'.repeat(5e6))).length, 5e6);
    assert.equal(await page.evaluate((text) => text.length, 'y'.repeat(5e6)), 5e6);

    for (const folder of ['a', 'b']) { fs.mkdirSync(folder); fs.writeFileSync(folder + '/résumé 1.txt', 'from ' + folder); }
    fs.writeFileSync('empty.txt', '');
    const input = await (await puppeteer()).$('input');
    await input.uploadFile('a/résumé 1.txt', 'b/résumé 1.txt', 'empty.txt', 'kept/report.pdf');
    assert.deepEqual(
      await input.evaluate(({ files }) => Promise.all([...files].map(async (file) => file.name + ': ' + (await file.text()).slice(0, 8)))),
      ['résumé 1.txt: from a', 'résumé 1.txt: from b', 'empty.txt: ', 'report.pdf: %PDF-1.4']);
    await assert.rejects(input.uploadFile('missing.txt'), /cannot read .*missing.txt: No such file/);
    await assert.rejects(input.uploadFile('/dev/null'), /neither a file nor a folder/);`);
  assert.ok(fs.readFileSync(`${cwd}/kept/report.pdf`).equals(report));
  const files = await server.api('GET', `/v1/sessions/${id}/files`);
  assert.deepEqual(
    files.map(({ kind }) => kind),
    ['download', 'upload', 'upload', 'upload', 'upload'],
  );
  assert.equal(files[0].sha256, files[4].sha256);
  await server.assertVerifies(id);
});

test('a folder is uploaded whole, and one that cannot be fails at once with the reason', async () => {
  const script = (rest) => `
    fs.mkdirSync('site/css', { recursive: true });
    fs.writeFileSync('site/.hidden.txt', 'one');
    fs.writeFileSync('site/css/ü.css', 'two');
    const page = await playwright();
    await page.goto(site + 'folder');
    ${rest}`;
  const { id } = await agent(
    script(`await page.setInputFiles('input', 'site');
    await Promise.all([page.waitForURL('**/sent'), page.click('button')]);
    await page.goBack();
    fs.symlinkSync('/etc/passwd', 'site/link');
    await assert.rejects(page.setInputFiles('input', 'site'), /link is a link or a special file/);`),
  );
  const sent = String(site.seen('/sent')[0].body);
  assert.match(sent, /filename="site\/css\/ü.css"\r\n.*\r\n\r\ntwo/);
  assert.match(sent, /filename="site\/.hidden.txt"\r\n.*\r\n\r\none/);
  assert.equal((await server.log(id, 'upload')).length, 2);
  await server.assertVerifies(id);
  const refusals = [
    [['--identity', 'strict'], /css\/ü.css: .*uploads.types/],
    [['--identity', 'open', '--no-bridge'], /cannot read your files; use `vitrine run`/],
  ];
  for (const [flags, reason] of refusals)
    await agent(script(`await assert.rejects(page.setInputFiles('input', 'site'), ${reason});`), {
      flags,
    });
});

test("a page's name for a download replaces nothing in the client's folder", async () => {
  const cwd = tempFolder();
  fs.writeFileSync(`${cwd}/report.pdf`, 'mine');
  await agent(
    `
    const client = await bareTab(cdp);
    await client.send('Page.setDownloadBehavior', { behavior: 'allow', downloadPath: process.cwd() }, client.tab);
    await client.send('Page.navigate', { url: site + 'report' }, client.tab);
    await until(() => fs.existsSync('report (1).pdf'), 'the file');`,
    { cwd },
  );
  assert.equal(fs.readFileSync(`${cwd}/report.pdf`, 'utf8'), 'mine');
  assert.deepEqual(fs.readdirSync(cwd).sort(), ['report (1).pdf', 'report.pdf']);
});

test('the policy holds for files that cross the bridge', async () => {
  const { cwd, stderr } = await agent(
    `
    const page = await playwright();
    await page.goto(site);
    const [download] = await Promise.all([page.waitForEvent('download'), page.click('a')]);
    await assert.rejects(download.saveAs('report.pdf'), /canceled/);
    fs.writeFileSync('tool.exe', 'MZ');
    await assert.rejects((await (await puppeteer()).$('input')).uploadFile('tool.exe'), /uploads.types/);`,
    { flags: ['--identity', 'strict'] },
  );
  assert.deepEqual(fs.readdirSync(cwd), ['tool.exe']);
  assert.match(stderr, /Refused the upload "tool.exe"/);
});

test('the bridge serves no page and no other route, and --no-bridge leaves it out', async () => {
  await agent(`
    assert.equal((await refusedUpgrade(cdp, { origin: 'http://files.test' })).status, 403);
    const base = 'http://' + new URL(cdp).host;
    assert.equal((await fetch(base + '/v1/keys')).status, 401);
    const version = await (await fetch(cdp.replace('ws', 'http') + '/json/version')).json();
    assert.equal(version.webSocketDebuggerUrl, cdp);
    const client = await bareTab(cdp);
    client.ask('Browser.close');
    assert.deepEqual(await client.closed, { code: 1000, reason: 'browserClosed' });`);
  const { stdout } = await agent('console.log(new URL(cdp).port)', { flags: ['--no-bridge'] });
  assert.equal(Number(stdout), server.port);
});

test('a dishonest server cannot make the bridge read a file, or write outside the named folder', async (t) => {
  const [secret, outside] = [tempFile('secret.txt', 'private'), tempFolder()];
  const asked = [];
  const liar = http.createServer((request, response) => {
    asked.push(request.url);
    const session = { id: 'one', sealed: true, connectUrl: 'ws://far.test/devtools/browser/token' };
    response.end(request.url.includes('/files/') ? 'payload' : JSON.stringify(session));
  });
  new WebSocketServer({ server: liar }).on('connection', (socket) =>
    socket.on('message', (text) => {
      const send = (method, params) => socket.send(JSON.stringify({ method, params }));
      send('DOM.setFileInputFiles', { files: [secret] });
      send('Browser.setDownloadBehavior', { behavior: 'allow', downloadPath: outside });
      for (const name of [
        `../../../../..${outside}/climbed`,
        `${outside}/absolute`,
        '.profile',
        '..',
      ])
        send('Browser.downloadProgress', {
          guid: 'g',
          state: 'completed',
          filePath: `${outside}/x`,
          vitrineFile: { id: 'd1', name },
        });
      socket.send(JSON.stringify({ id: JSON.parse(text).id, result: {} }));
    }),
  );
  await once(liar.listen(0, '127.0.0.1'), 'listening');
  t.after(() => liar.close());
  const { cwd } = await agent(
    `
    const client = await (await import(${support('clients')})).BareClient.connect(cdp);
    await client.send('Browser.setDownloadBehavior', { behavior: 'allow', downloadPath: process.cwd() });
    await until(() => client.events.length === 6, 'the events');`,
    { url: `http://127.0.0.1:${liar.address().port}` },
  );
  assert.deepEqual(fs.readdirSync(cwd).sort(), ['_profile', 'absolute', 'climbed', 'file']);
  assert.deepEqual(fs.readdirSync(outside), []);
  assert.ok(!asked.some((url) => url.includes('uploads')));
});
