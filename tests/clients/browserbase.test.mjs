// Browserbase's own SDK, and Stagehand 3 on top of it, with only the base URL and the key changed.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import Browserbase from '@browserbasehq/sdk';
import { chromium } from '../node_modules/playwright-core/index.mjs'; // the pinned one
import { mustRun, Server, tempFile, tempFolder, until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';

const server = await Server.start();
after(() => server.stop());
process.env.BROWSERBASE_BASE_URL = server.url; // Stagehand has no option for it
const site = await startSite({
  '/': `<title>Shop</title><input type=file><form action=/order><input id=item name=item>
        <button>Order</button></form><a href="/file?name=receipt.txt&text=paid">Receipt</a>`,
  '/order': (request) => `<title>Done</title><h1>Ordered ${request.query.get('item')}</h1>`,
  '/login': (_, response) => {
    response.setHeader('set-cookie', 'user=ann; Max-Age=3600');
    return 'in';
  },
  '/whoami': (request) => request.headers.cookie ?? 'nobody',
  '/file': ({ query }, response) => {
    const name = encodeURIComponent(query.get('name'));
    response.setHeader('content-type', 'text/plain');
    response.setHeader('content-disposition', `attachment; filename*=UTF-8''${name}`);
    return query.get('text').repeat(query.get('times') ?? 1);
  },
});
const at = (path) => site.url('shop.test', path);
await server.identity('shop', {
  profile: { persist: true },
  limits: { timeoutSeconds: 600, sessions: 3 },
});
await server.identity('single', {
  egress: { proxies: [{ server: `http://127.0.0.1:${site.port}`, hosts: ['far.test'] }] },
  recording: { video: false, commands: 'full' },
  limits: { sessions: 1 },
});

/** A client with a new key. `answers` has the status of each request that it made. */
async function clientFor(name, role, ...identities) {
  const { key } = await server.api('POST', '/v1/keys', { name, role, identities });
  const answers = [];
  const client = new Browserbase({ apiKey: key, baseURL: server.url });
  const send = client.fetch;
  client.fetch = async (...args) => {
    const response = await send(...args);
    answers.push(response.status);
    return response;
  };
  return Object.assign(client, { answers });
}
const bb = await clientFor('bot', 'agent', 'shop');
const other = await clientFor('other', 'agent', 'single');
const LEFT_OVER_ID = '6f1c2f0e-8a53-4b0e-9d57-0c1b7f3a9e11';

const release = (id, client = bb) => client.sessions.update(id, { status: 'REQUEST_RELEASE' });
const refused = (promise, status, message) => assert.rejects(promise, { status, message });
const audit = async () =>
  (await server.bytes('/v1/audit')).toString().trim().split('\n').map(JSON.parse);

async function open(t, options, client = bb) {
  const session = await client.sessions.create(options);
  t.after(() => release(session.id, client));
  const browser = await chromium.connectOverCDP(session.connectUrl);
  return { session, browser, page: browser.contexts()[0].pages()[0] };
}

/** Checks a value against the required fields of an interface in the SDK's own types. */
function assertShape(value, file, name) {
  const url = new URL(`node_modules/@browserbasehq/sdk/resources/${file}.d.ts`, import.meta.url);
  const types = fs.readFileSync(url, 'utf8');
  const [, , body] = types.match(
    new RegExp(`^( *)(?:export )?interface ${name} ([^]*?)^\\1}`, 'm'),
  );
  const fields = [...body.matchAll(/^ +(\w+): ([^;\n]+)/gm)];
  assert.ok(fields.length, name);
  for (const [, field, type] of fields) {
    const fits = type.startsWith("'")
      ? type.includes(`'${value[field]}'`)
      : typeof value[field] === (/^[a-z]+$/.test(type) ? type : 'object');
    assert.ok(fits, `${name}.${field} is ${value[field]}, not ${type}`);
  }
}

/** The archive's files by name. */
async function downloadsOf(id) {
  const zip = Buffer.from(await (await bb.sessions.downloads.list(id)).arrayBuffer());
  if (zip.toString('latin1', 0, 4) === 'PK\x05\x06') return {}; // only the end record
  const folder = tempFolder();
  await mustRun('unzip', [tempFile('all.zip', zip), '-d', folder], { env: { LC_ALL: 'C.UTF-8' } });
  const names = fs.readdirSync(folder);
  if (/[^ -~]/.test(names[0])) assert.ok(zip.readUInt16LE(6) & 0x800, 'names are marked as UTF-8');
  const read = (name) => [name, fs.readFileSync(`${folder}/${name}`, 'utf8')];
  return Object.fromEntries(names.map(read));
}

test('a session, from create to release', async (t) => {
  const { session, browser, page } = await open(t, {
    projectId: LEFT_OVER_ID,
    api_timeout: 120,
    keepAlive: true,
    region: 'us-west-2',
    proxies: false,
    proxySettings: { caCertificates: [] },
    userMetadata: { env: "it's staging", order: { status: 'shipped' } },
    browserSettings: {
      viewport: { width: 900 },
      allowedDomains: ['shop.test'],
      ...{ advancedStealth: false, verified: false, blockAds: false, solveCaptchas: false },
      ...{ ignoreCertificateErrors: false, logSession: true, recordSession: true, os: 'linux' },
    },
  });
  const { id } = session;
  assertShape(session, 'sessions/sessions', 'Session');
  assertShape(session, 'sessions/sessions', 'SessionCreateResponse');
  assert.equal(session.projectId, 'shop');
  assert.equal(Date.parse(session.expiresAt) - Date.parse(session.createdAt), 120000);
  await page.goto(at('/'));
  assert.deepEqual(await page.evaluate('[innerWidth, innerHeight]'), [900, 720]);

  await t.test('is found by status and metadata', async () => {
    const found = async (query) => (await bb.sessions.list(query)).map((each) => each.id);
    const shipped = "user_metadata['order']['status']:'shipped'";
    assert.deepEqual(await found({ status: 'RUNNING', q: shipped }), [id]);
    assert.deepEqual(await found({ q: "user_metadata['env']:'it's staging'" }), [id]);
    assert.deepEqual(await found({ q: "user_metadata['env']:'shipped'" }), []);
    assert.deepEqual(await found({ status: 'COMPLETED', q: shipped }), []);
    for (const q of [
      '',
      'env',
      "user_metadata['a",
      "user_metadata['a']:'",
      `${shipped} ${shipped}`,
    ])
      await refused(found({ q }), 400, /q: write one condition/);
    assert.equal((await bb.sessions.retrieve(id)).connectUrl, session.connectUrl);
  });

  await t.test('has debug URLs, whose sockets are for its own key', async () => {
    const urls = await bb.sessions.debug(id, { expiresIn: 120 });
    assertShape(urls, 'sessions/sessions', 'SessionLiveURLs');
    assertShape(urls.pages[0], 'sessions/sessions', 'Page');
    assert.equal(urls.debuggerUrl, `${server.url}/#/sessions/${id}`);
    const [view, key] = urls.debuggerFullscreenUrl.split('#');
    assert.equal(view, `${server.url}/view`);
    assert.equal((await server.fetch('GET', `/v1/sessions/${id}/control`, { key })).status, 200);
    assert.equal(urls.wsUrl, session.connectUrl);
    const cdp = await page.context().newCDPSession(page);
    const { targetId } = (await cdp.send('Target.getTargetInfo')).targetInfo;
    assert.deepEqual(
      urls.pages.map((each) => [each.id, each.title, each.url, each.wsUrl]),
      [[targetId, 'Shop', at('/'), `${session.connectUrl}/devtools/page/${targetId}`]],
    );
    await refused(bb.sessions.debug(id, { expiresIn: 1 }), 400, /expiresIn: .* shorter timeout/);
    const auditor = await clientFor('audit', 'auditor');
    assert.doesNotMatch(JSON.stringify(await auditor.sessions.debug(id)), /wsUrl|devtools|link\./);
  });

  await t.test('takes an upload', async () => {
    const file = fs.createReadStream(tempFile('order.txt', 'three teas'));
    assert.match((await bb.sessions.uploads.create(id, { file })).message, /\.uploads\/order.txt/);
    const cdp = await page.context().newCDPSession(page);
    const input = 'document.querySelector("input")';
    const { objectId } = (await cdp.send('Runtime.evaluate', { expression: input })).result;
    await cdp.send('DOM.setFileInputFiles', { objectId, files: ['/tmp/.uploads/order.txt'] });
    assert.equal(await page.evaluate(`${input}.files[0].text()`), 'three teas');
  });

  const files = { 'März.txt': 'first', 'März (2).txt': 'second' };
  await t.test('zips its downloads under their names', async () => {
    assert.deepEqual(await downloadsOf(id), {});
    const cdp = await browser.newBrowserCDPSession();
    const behavior = { behavior: 'allow', downloadPath: 'downloads', eventsEnabled: true };
    await cdp.send('Browser.setDownloadBehavior', behavior);
    for (const [index, text] of Object.values(files).entries()) {
      await page.evaluate(`void (location = '/file?name=M%C3%A4rz.txt&text=${text}')`);
      await until(async () => (await server.log(id, 'download'))[index], 'the download');
    }
    assert.deepEqual(await downloadsOf(id), files);
  });

  await t.test('keeps its logs and downloads once released, and viewing is audited', async () => {
    assert.notEqual((await bb.sessions.logs.list(id)).length, 0);
    const ended = await release(id);
    assertShape(ended, 'sessions/sessions', 'Session');
    assert.deepEqual([ended.status, ended.updatedAt], ['COMPLETED', ended.endedAt]);
    assert.deepEqual(await downloadsOf(id), files);
    const logs = await bb.sessions.logs.list(id);
    const entries = await server.log(id);
    assert.deepEqual(
      logs.map((log) => [log.method, log.timestamp]),
      entries.map(({ type, method, time }) => [
        type === 'command' ? method : `Vitrine.log.${type}`,
        Date.parse(time),
      ]),
    );
    const navigate = logs.find((log) => log.method === 'Page.navigate');
    assertShape(navigate, 'sessions/logs', 'SessionLog');
    assertShape(navigate.request, 'sessions/logs', 'Request');
    assert.deepEqual([navigate.pageId, navigate.request.params], [1, { url: at('/') }]);
    const views = (await audit()).filter((each) => each.session === id && each.key === 'bot');
    assert.deepEqual(
      [...new Set(views.map((each) => each.what ?? each.type))],
      ['link.create', 'downloads', 'log'],
    );
    await refused(bb.sessions.debug(id), 409, /is not running/);
    await server.assertVerifies(id);
  });

  await t.test('is hidden from other agents', async () => {
    const { logs, downloads } = other.sessions;
    for (const ask of [
      () => logs.list(id),
      () => downloads.list(id),
      () => other.sessions.debug(id),
    ])
      await refused(ask(), 404, /there is no session/);
  });
});

test('an option that widens the policy, or is lacking, is refused by name', async () => {
  const settings = {
    ...{ advancedStealth: true, verified: true, blockAds: true, solveCaptchas: true, os: 'mac' },
    ...{ ignoreCertificateErrors: true, logSession: false, recordSession: false },
    ...{ captchaImageSelector: '#a', captchaInputSelector: '#b', extensionId: 'e' },
    ...{ riskPolicyId: 'r', fingerprint: { devices: ['mobile'] } },
  };
  const cases = [
    ...Object.entries(settings).map(([name, value]) => [
      name,
      { browserSettings: { [name]: value } },
    ]),
    ['extensionId', { extensionId: 'e' }],
    ['region', { region: 'eu-central-1' }],
    ['proxies', { proxies: true }],
    ['proxies', { proxies: [{ type: 'none' }, { type: 'external', server: at('/') }] }],
    ['caCertificates', { proxySettings: { caCertificates: ['c'] } }],
  ];
  for (const [name, options] of cases)
    await refused(bb.sessions.create(options), 400, new RegExp(`${name}: .*; leave it out`));
  await refused(bb.sessions.create({ api_timeout: 601 }), 400, /timeout: .* at most 600/);
  await refused(bb.sessions.create({ projectId: 'single' }), 403, /projectId: .* does not open/);
  await refused(bb.sessions.create({ projectId: 'shop', identity: 'single' }), 400, /give one/);
  await refused(other.sessions.create({ proxies: [{ type: 'none' }] }), 400, /cannot go round/);
  const recorded = { browserSettings: { recordSession: true } };
  await refused(other.sessions.create(recorded), 400, /has video off/);
});

test('a route that is lacking says what to use', async () => {
  for (const ask of [
    () => bb.sessions.recording.retrieve('s'),
    () => bb.sessions.recording.downloads.list('s'),
    () => bb.sessions.replays.retrieve('s'),
    () => bb.extensions.delete('e'),
    () => bb.certificates.list(),
    () => bb.navigationPolicies.list(),
    () => bb.secrets.list(),
    () => bb.webhooks.list(),
    () => bb.agents.runs.list(),
    () => bb.functions.secrets.list('f'),
    () => bb.search.web({ query: 'tea' }),
    () => bb.fetchAPI.create({ url: at('/') }),
  ])
    await refused(ask(), 404, /Vitrine lacks Browserbase's \S+ API; \w/);
});

test('on a fresh server, a context that the SDK made keeps its login', async (t) => {
  const fresh = await Server.start({ args: ['--allow', `127.0.0.1:${site.port}`] });
  t.after(() => fresh.stop());
  const { key } = await fresh.api('POST', '/v1/keys', { name: 'bot', role: 'agent' });
  const client = new Browserbase({ apiKey: key, baseURL: fresh.url });
  const create = (id) =>
    client.sessions.create({ browserSettings: { context: { id, persist: true } } });
  const { id } = await client.contexts.create();
  for (const [path, text] of [
    ['/login', 'in'],
    ['/whoami', 'user=ann'],
  ]) {
    const browser = await chromium.connectOverCDP((await create(id)).connectUrl);
    const page = browser.contexts()[0].pages()[0];
    assert.equal(await (await page.goto(site.url('127.0.0.1', path))).text(), text);
    await browser.close();
  }
  await refused(create('default'), 400, /profile\.persist/);
  await fresh.identity('default', { profile: { persist: false } });
  await refused(create(id), 400, /profile\.persist/);
});

test("a context is a further profile of the key's identity", async (t) => {
  const made = await bb.contexts.create({ projectId: LEFT_OVER_ID, name: ' Ann ' });
  const { id } = made;
  const using = (persist) => ({ browserSettings: { context: { id, persist } } });
  const whoami = async ({ page }) => (await page.goto(at('/whoami'))).text();
  assertShape(made, 'contexts', 'ContextCreateResponse');
  assertShape(await bb.contexts.update(id), 'contexts', 'ContextUpdateResponse');
  await refused(bb.contexts.create({ name: 'ANN' }), 409, /has that name/);

  const writer = await open(t, using(true));
  assert.equal(writer.session.contextId, id);
  await writer.page.goto(at('/login'));
  bb.answers.length = 0;
  await refused(bb.sessions.create(using(true)), 409, /is being written/);
  await refused(bb.contexts.delete(id), 409, /end it first/);
  assert.deepEqual(bb.answers, [409, 409], 'neither is retried');
  await release(writer.session.id);
  assert.equal(await whoami(await open(t, using(false))), 'user=ann');
  assert.equal(await whoami(await open(t, {})), 'nobody');

  const context = await bb.contexts.retrieve(id);
  assertShape(context, 'contexts', 'Context');
  assert.deepEqual([context.name, context.projectId], ['Ann', 'shop']);
  assert.ok(context.updatedAt > context.createdAt);
  assert.deepEqual(await server.api('GET', `/v1/contexts/${id}`), context);

  for (const method of ['retrieve', 'update', 'delete'])
    await refused(other.contexts[method](id), 404, /no context/);
  await refused(other.sessions.create(using(false)), 404, /no context/);
  await refused(other.contexts.create({ projectId: 'shop' }), 403, /does not open/);
  await refused(bb.contexts.delete('default'), 403, /did not create/);

  await bb.contexts.delete(id);
  assert.deepEqual(fs.readdirSync(`${server.data}/profiles/shop`), ['default']);
  await refused(bb.contexts.retrieve(id), 404, /no context/);
  await refused(bb.sessions.create(using(true)), 404, /no context/);
  const types = (await audit()).filter((each) => each.context === id).map((each) => each.type);
  assert.deepEqual(types, ['context.create', 'context.delete']);
});

test('at most 32 archives are sent at once, and clients that leave make room', async (t) => {
  const { session, page } = await open(t, {});
  await page.goto(at('/'));
  await page.evaluate(`void (location = '/file?name=large.txt&text=tea&times=10000000')`);
  await until(async () => (await server.log(session.id, 'download')).length, 'the download');
  const unread = [];
  while (unread.length < 32)
    unread.push(await server.fetch('GET', `/v1/sessions/${session.id}/downloads`));
  const status = async () =>
    (await server.request('GET', `/v1/sessions/${session.id}/logs`)).status;
  assert.equal(await status(), 429);
  for (const { body } of unread) await body.cancel();
  await until(async () => (await status()) === 200, 'room');
});

test('a full identity is retried until there is room', async (t) => {
  const { session, page } = await open(t, { browserSettings: { recordSession: false } }, other);
  const cdp = await page.context().newCDPSession(page);
  await assert.rejects(cdp.send('Page.navigate', { url: 'file:///', referrer: at('/') }));
  const full = await server.request('POST', '/v1/sessions', { body: { identity: 'single' } });
  const advice = ['x-should-retry', 'retry-after'].map((name) => full.headers.get(name));
  assert.deepEqual([full.status, ...advice], [429, 'true', '2']);

  other.answers.length = 0;
  const next = other.sessions.create({}, { maxRetries: 20 }).then((made) => made.id);
  await until(() => other.answers.includes(429), 'the refusal');
  await server.release(session.id);
  await release(await next, other);

  const log = (await other.sessions.logs.list(session.id)).find(
    (each) => each.method === 'Page.navigate',
  );
  assertShape(log.response, 'sessions/logs', 'Response');
  assert.equal(log.request.params.referrer, at('/'), 'this policy keeps parameters');
  assert.match(JSON.parse(log.response.rawBody).error.message, /http/);
});

test('projects are identities, with the usage of their sessions', async () => {
  const [project, ...more] = await bb.projects.list();
  assertShape(project, 'projects', 'Project');
  assert.deepEqual([project.id, project.defaultTimeout, more], ['shop', 600, []]);
  assert.equal((await other.projects.retrieve('single')).concurrency, 1);
  assert.deepEqual(await bb.projects.retrieve(LEFT_OVER_ID), project);
  await refused(bb.projects.usage('single'), 403, /does not open/);
  const all = await server.api('GET', '/v1/projects');
  assert.deepEqual(all.map((each) => each.id).sort(), ['default', 'shop', 'single']);

  const sessions = await bb.sessions.list();
  const sum = (read) => sessions.reduce((total, each) => total + read(each), 0);
  const durationMs = sum((each) => each.usage.durationMs);
  const usage = await bb.projects.usage('shop');
  assert.ok(usage.proxyBytes > 0);
  assert.deepEqual(usage, {
    sessions: sessions.length,
    durationMs,
    browserMinutes: Math.ceil(durationMs / 60000),
    proxyBytes: sum(({ usage }) => usage.bytesSent + usage.bytesReceived),
  });
});

test('Stagehand 3 orders and downloads, without a model', async (t) => {
  const { Stagehand } = await import('stagehand3');
  const stagehand = new Stagehand({
    env: 'BROWSERBASE',
    disableAPI: true,
    apiKey: bb.apiKey,
    projectId: LEFT_OVER_ID,
    verbose: 0,
    disablePino: true,
  });
  t.after(() => stagehand.close());
  await stagehand.init();
  const id = stagehand.browserbaseSessionID;
  assert.equal(stagehand.browserbaseDebugURL, `${server.url}/#/sessions/${id}`);
  const page = stagehand.context.pages()[0];
  await page.goto(at('/'));
  await page.locator('a').click();
  await until(async () => (await server.log(id, 'download')).length, 'the download');
  await page.locator('#item').fill('tea');
  await page.locator('button').click();
  await until(() => site.seen('/order').length, 'the order');
  assert.equal(site.seen('/order')[0].query.get('item'), 'tea');
  await stagehand.close();
  assert.equal((await server.sealed(id)).status, 'COMPLETED');
  assert.deepEqual(await downloadsOf(id), { 'receipt.txt': 'paid' });
});
