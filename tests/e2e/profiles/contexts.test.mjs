// The site data of the contexts that clients make, and of imported state files.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { BareClient, openPage } from '../../support/clients.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { Server, letTimePass, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite({
  '/': '<script>window.first = { ...localStorage }</script>',
  '/embed': (request) => `<iframe src="${request.query.get('src')}"></iframe>`,
  '/leave': (request) =>
    `<script>localStorage.token = 'left'; location = '${request.query.get('to')}'</script>`,
  '/worker.js': `onfetch = (event) =>
    event.respondWith(new Response('<script>window.first = { ...localStorage };' +
      'localStorage.runs = +(localStorage.runs ?? 0) + 1</script>',
      { headers: { 'content-type': 'text/html' } }))`,
});
const server = await Server.start();
after(() => server.stop());

let count = 0;
async function identity(policy) {
  const name = `context${++count}`;
  const egress = { allow: ['*.test', `localhost:${site.port}`] };
  await server.identity(name, { profile: { persist: true }, egress, ...policy });
  return name;
}

/** Opens the site, and gives the localStorage that its first script saw. */
async function visit(page, host = 'a.test') {
  await page.goto(site.url(host));
  return page.evaluate('first');
}

/** Runs `use(store)` on the one store of a database, which stays open, as in most pages. */
const inStore = (page, use, version) =>
  page.evaluate(`(async () => {
    const done = (request) => new Promise((resolve, reject) => {
      request.onsuccess = request.oncomplete = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
    if (${version}) window.db?.close();
    const opening = indexedDB.open('db', ${version});
    opening.onupgradeneeded = (event) => event.oldVersion || opening.result.createObjectStore('s');
    window.db = await done(opening);
    const transaction = db.transaction('s', 'readwrite');
    const [result] = await Promise.all([(${use})(transaction.objectStore('s'), done), done(transaction)]);
    return result;
  })()`);
const put = (page, key, value, version) =>
  inStore(page, `(s) => void s.put('${value}', '${key}')`, version);
const records = (page) => inStore(page, (s, done) => done(s.getAll()));

async function logIn(page, value) {
  await page.evaluate(`localStorage.token = '${value}'`);
  await put(page, 'token', value);
}

async function stored(t, name, host) {
  const { id, page } = await openPage(t, server, { identity: name });
  const found = [await visit(page, host), await records(page)];
  await server.release(id);
  return found;
}

for (const engine of ['shell', 'full']) {
  test(`${engine}: a new context starts with the stored site data, and every way to end it saves`, async (t) => {
    const name = await identity({ browser: { engine } });
    const first = await openPage(t, server, { identity: name });
    await visit(first.page);
    await logIn(first.page, 'default');
    await server.release(first.id);
    const endings = {
      async context({ id }, page) {
        await page.context().close();
        await server.release(id);
      },
      async browser({ id, browser }) {
        await browser.close();
        await server.sealed(id);
      },
      release: ({ id }) => server.release(id),
      async checkpoint({ id, browser }) {
        await (await browser.newBrowserCDPSession()).send('Vitrine.checkpoint');
        process.kill(sessionProcesses(id).host.pid, 'SIGKILL');
        await server.sealed(id);
      },
    };
    let last = 'default';
    for (const [way, end] of Object.entries(endings)) {
      const session = await openPage(t, server, { identity: name });
      const page = await session.browser.newPage();
      assert.deepEqual([await visit(page), await records(page)], [{ token: last }, [last]]);
      await logIn(page, (last = way));
      await end(session, page);
    }
    assert.deepEqual(await stored(t, name), [{ token: last }, [last]]);
  });

  test(`${engine}: Puppeteer's context is saved, and the saving is hidden from clients`, async (t) => {
    const name = await identity({ browser: { engine } });
    const { id, connectUrl } = await server.create({ identity: name });
    const browser = await puppeteer.connect({ browserWSEndpoint: connectUrl });
    const watcher = await BareClient.connect(connectUrl);
    await watcher.send('Target.setDiscoverTargets', { discover: true });
    for (const page of await browser.pages()) await page.close();
    const made = [];
    browser.on('targetcreated', (target) => made.push(target.type()));
    const before = site.requests.length;
    for (const expected of [{}, { token: 'puppeteer' }]) {
      const context = await browser.createBrowserContext();
      const page = await context.newPage();
      assert.deepEqual(await visit(page), expected);
      await logIn(page, 'puppeteer');
      await context.close();
    }
    assert.deepEqual(made, ['page', 'page']);
    const announced = watcher.events.filter(
      ({ method, params }) =>
        method === 'Target.targetCreated' && ['page', 'other'].includes(params.targetInfo.type),
    );
    assert.equal(announced.length, 3);
    assert.equal(site.requests.length - before, 2);
    await server.release(id);
    assert.equal((await server.log(id, 'tab.open')).length, 3);
    assert.deepEqual(await stored(t, name), [{ token: 'puppeteer' }, ['puppeteer']]);
  });
}

test('the later change wins, whichever context is saved last', async (t) => {
  const name = await identity();
  const { id, browser, page } = await openPage(t, server, { identity: name });
  await visit(page);
  await page.evaluate('localStorage.gone = localStorage.untouched = "old"');
  await put(page, 'z', 'old');
  const pages = { own: page, a: await browser.newPage(), b: await browser.newPage() };
  await visit(pages.a);
  await visit(pages.b);
  // Changes are ordered by their time, so the test leaves a gap between any two.
  const orders = { k1: ['a', 'own'], k2: ['own', 'a'], k3: ['a', 'b'], k4: ['b', 'a'] };
  for (const [key, order] of Object.entries(orders)) {
    for (const who of order) {
      await pages[who].evaluate(`localStorage.${key} = '${who}'`);
      await letTimePass(50);
    }
  }
  await pages.a.evaluate('delete localStorage.gone');
  await put(pages.a, 'a', 'only a');
  for (const who of ['a', 'own', 'b']) {
    await put(pages[who], 'shared', who);
    await letTimePass(50);
  }
  await pages.a.context().close();
  assert.deepEqual(await records(page), ['only a', 'own', 'old']);
  await server.release(id);
  assert.deepEqual(await stored(t, name), [
    { untouched: 'old', k1: 'own', k2: 'a', k3: 'b', k4: 'a' },
    ['only a', 'b', 'old'],
  ]);
});

test('an upgraded database replaces one that a tab holds open, and a logout lasts', async (t) => {
  const name = await identity();
  const { browser, page } = await openPage(t, server, { identity: name });
  await visit(page);
  await logIn(page, 'old');
  const upgrading = await browser.newPage();
  await visit(upgrading);
  await put(upgrading, 'z', 'new', 2);
  await upgrading.close();
  assert.deepEqual([await records(page), await page.evaluate('db.version')], [['old', 'new'], 2]);
  const leaving = await browser.newPage();
  await visit(leaving);
  await leaving.evaluate(
    'localStorage.clear(), new Promise((done) => (indexedDB.deleteDatabase("db").onsuccess = done))',
  );
  await leaving.close();
  assert.deepEqual([await visit(page), await page.evaluate('indexedDB.databases()')], [{}, []]);
});

test('frames of the same site, pages that leave at once and sites with a service worker are covered', async (t) => {
  const name = await identity();
  const { id, browser, page } = await openPage(t, server, { identity: name });
  await visit(page, 'login.a.test');
  await page.evaluate('localStorage.token = "framed"');
  await visit(page, 'localhost');
  await page.evaluate(async () => {
    localStorage.token = 'served';
    await navigator.serviceWorker.register('/worker.js');
    await navigator.serviceWorker.ready;
  });
  const other = await browser.newPage();
  assert.deepEqual(await visit(other, 'localhost'), { token: 'served' });
  await other.goto(site.url('a.test', `/embed?src=${site.url('login.a.test')}`));
  assert.deepEqual(await other.frames()[1].evaluate('first'), { token: 'framed' });
  await other.frames()[1].evaluate('localStorage.token = "changed"');
  await other.goto(site.url('b.test', `/leave?to=${site.url('c.test')}`), { waitUntil: 'commit' });
  await other.waitForURL(site.url('c.test'));
  await other.close();
  assert.deepEqual(await visit(page, 'login.a.test'), { token: 'changed' });
  assert.deepEqual(await visit(page, 'b.test'), { token: 'left' });
  assert.deepEqual(await server.log(id, 'profile.skip'), []);
});

test("a client's own state takes precedence, a read-only session saves nothing, and without a profile contexts stay apart", async (t) => {
  const name = await identity();
  const first = await openPage(t, server, { identity: name });
  await visit(first.page);
  await first.page.evaluate('localStorage.token = localStorage.theme = "stored"');
  await server.release(first.id);
  const reader = await openPage(t, server, {
    identity: name,
    browserSettings: { context: { persist: false } },
  });
  const origins = [
    { origin: site.url('a.test', ''), localStorage: [{ name: 'token', value: 'own' }] },
  ];
  const page = await reader.browser.newPage({ storageState: { cookies: [], origins } });
  assert.deepEqual(await visit(page), { token: 'own', theme: 'stored' });
  await page.close();
  assert.deepEqual(await visit(reader.page), { token: 'stored', theme: 'stored' });

  const plain = await openPage(t, server, { identity: await identity({ profile: undefined }) });
  await visit(plain.page);
  await logIn(plain.page, 'default');
  assert.deepEqual(await visit(await plain.browser.newPage()), {});
});

const fillDatabase = async (all) => {
  const opening = indexedDB.open('rich', 3);
  const value = {
    id: [1, 'a'],
    email: 'a@a.test',
    plain: [null, undefined, NaN, -0, 1.5, 'grüß "dich"', 10n ** 20n, { v: 'null' }],
    date: new Date(5),
    bytes: new Uint16Array([1, 65535]),
  };
  if (all) {
    const hmac = { name: 'HMAC', hash: 'SHA-256' };
    Object.assign(value, {
      odd: '\ud800\0',
      file: new File(['text'], 'f.txt', { type: 'text/plain', lastModified: 7 }),
      map: new Map([[{}, new Set([/a/g])]]),
      key: await crypto.subtle.importKey('raw', new Uint8Array(32), hmac, true, ['sign']),
      self: value,
    });
  }
  opening.onupgradeneeded = () => {
    const users = opening.result.createObjectStore('users', { keyPath: ['email', 'id'] });
    users.createIndex('byEmail', 'email', { unique: true });
    users.put(value);
    const queue = opening.result.createObjectStore('queue', { autoIncrement: true });
    queue.put(1);
    queue.put({ a: false }, new Date(9));
  };
  await new Promise((resolve) => (opening.onsuccess = resolve));
};

const describeDatabase = async () => {
  const done = (request) =>
    new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const db = await done(indexedDB.open('rich'));
  const store = (name) => db.transaction(name).objectStore(name);
  const { odd, file, map, key, self, ...rest } = await done(
    store('users').index('byEmail').get('a@a.test'),
  );
  return {
    ...rest,
    schema: [db.version, store('users').keyPath, store('queue').autoIncrement],
    queue: [await done(store('queue').getAllKeys()), await done(store('queue').getAll())],
    more: file && [
      escape(odd),
      [await file.text(), file.name, file.type, file.lastModified],
      [...map].map(([k, v]) => [k, [...v]]),
      await crypto.subtle.exportKey('jwk', key),
      self.self === self,
    ],
  };
};

test('every kind of IndexedDB value that can be copied is saved, and the session reports the rest', async (t) => {
  const name = await identity();
  const { id, browser, page } = await openPage(t, server, { identity: name });
  const storeKey = async (tab, key) => {
    await tab.evaluate(async () => {
      window.key = await crypto.subtle.generateKey({ name: 'AES-GCM', length: 128 }, false, [
        'encrypt',
      ]);
    });
    await inStore(tab, `(s) => void s.put(key, '${key}')`);
  };
  await visit(page, 'localhost');
  await storeKey(page, 'stays');
  const other = await browser.newPage();
  await visit(other, 'localhost');
  await other.evaluate(fillDatabase, true);
  await storeKey(other, 'lost');
  await put(other, 'token', 'saved');
  const expected = await other.evaluate(describeDatabase);
  await other.close();
  const third = await browser.newPage();
  await visit(third, 'localhost');
  assert.deepEqual(await third.evaluate(describeDatabase), expected);
  assert.deepEqual(await inStore(page, (s, done) => done(s.getAllKeys())), ['stays', 'token']);
  assert.match((await server.release(id)).endMessage, /localhost.*may be lost.*non-extractable/);
  assert.deepEqual(
    (await server.log(id, 'profile.skip')).map(({ step }) => step),
    ['restore', 'save', 'restore'],
  );
});

test('a page that loops for ever does not keep its context from being saved', async (t) => {
  const { browser, page } = await openPage(t, server, { identity: await identity() });
  const looping = await browser.newPage();
  await visit(looping);
  await looping.evaluate(
    'localStorage.token = "kept"; setTimeout(() => { fetch("/loop"); for (;;); }, 50)',
  );
  await until(() => site.seen('/loop').length, 'the loop');
  await looping.context().close();
  assert.deepEqual(await visit(page), { token: 'kept' });
});

test('when the browser is killed, the session says that a context was not saved', async (t) => {
  const { id, browser } = await openPage(t, server, { identity: await identity() });
  const page = await browser.newPage();
  await visit(page);
  await logIn(page, 'lost');
  process.kill(sessionProcesses(id).browser.pid, 'SIGKILL');
  assert.match((await server.sealed(id)).endMessage, /a\.test:\d+ may be lost/);
});

test("a state file's IndexedDB is imported, and a file that the browser refuses can be mended", async (t) => {
  const source = await openPage(t, server, { identity: await identity({ profile: undefined }) });
  await visit(source.page);
  await source.page.evaluate(fillDatabase, false);
  const expected = await source.page.evaluate(describeDatabase);
  const state = JSON.stringify(await source.context.storageState({ indexedDB: true }));
  const name = await identity();
  const load = (text) => server.mustCli(['cookies', 'import', name, tempFile('state.json', text)]);
  await load(state.replace('"keyPath":"email"', '"keyPath":"not a path"'));
  const refused = await server.request('POST', '/v1/sessions', { body: { identity: name } });
  assert.match(refused.body.message, /site data of http:\/\/a\.test.*key path.*import a mended/);
  assert.doesNotMatch(
    await until(() => load(state).catch(() => null), 'the failed session to go'),
    /skipped/,
  );
  for (const round of ['from the import', 'from the saved profile']) {
    const { id, browser, page } = await openPage(t, server, { identity: name });
    for (const tab of [await browser.newPage(), page]) {
      await visit(tab);
      assert.deepEqual(await tab.evaluate(describeDatabase), expected, round);
    }
    await server.release(id);
  }
});
