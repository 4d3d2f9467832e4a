// Logins that last: the cookie jar, the sites' storage, versions and the lease.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { bareTab, openPage, refusedUpgrade } from '../../support/clients.mjs';
import { openSite, storeLogin, storedLogin } from '../../support/logins.mjs';
import { isAlive, sessionProcesses } from '../../support/processes.mjs';
import { Server, run, tempFile, until } from '../../support/server.mjs';
import { makeCertificates, startSite } from '../../support/site.mjs';

const inputs = fileURLToPath(new URL('../../inputs', import.meta.url));
const { ca, tls } = await makeCertificates(['a.test', 'b.test', 'widget.test', 'login.app.test']);
const routes = {
  '/set': (request, response) =>
    void response.setHeader('set-cookie', request.query.getAll('c')).end(),
  '/first': '<script>window.first = localStorage.token ?? localStorage.greeting ?? null</script>',
  '/embed': (request) => `<iframe src="${request.query.get('src')}"></iframe>`,
  '/file': (_, response) => void response.setHeader('content-disposition', 'attachment').end('x'),
};
const site = await startSite(routes);
const secure = await startSite(routes, tls);
const server = await Server.start();
after(() => server.stop());

let count = 0;
async function identity(policy, on = server) {
  const name = `kept${++count}`;
  await on.identity(name, { profile: { persist: true }, ...policy });
  return name;
}
const set = (page, ...cookies) =>
  page.goto(
    site.url('a.test', `/set?${cookies.map((c) => `c=${encodeURIComponent(c)}`).join('&')}`),
  );
const json = async (...args) => JSON.parse(await server.mustCli([...args, '--json']));

async function cookiesSent(page, url = site.url('a.test'), on = site) {
  await page.goto(url);
  return on.requests.at(-1).headers.cookie;
}

const storeInPage = async (value) => {
  localStorage.token = value;
  const opening = indexedDB.open('db');
  opening.onupgradeneeded = () => opening.result.createObjectStore('s').put(new Blob([value]), 'k');
  await new Promise((resolve) => (opening.onsuccess = resolve));
};
const readInPage = async () => {
  const done = (request) =>
    new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const db = await done(indexedDB.open('db'));
  const blob =
    db.objectStoreNames.length && (await done(db.transaction('s').objectStore('s').get('k')));
  return [window.first, blob ? await blob.text() : null];
};
async function stored(page) {
  await page.goto(site.url('a.test', '/first'));
  return page.evaluate(readInPage);
}

for (const engine of ['shell', 'full']) {
  test(`${engine}: a session cookie, localStorage and IndexedDB last, encrypted, and a logout lasts too`, async (t) => {
    const name = await identity({ browser: { engine } });
    const first = await openPage(t, server, { identity: name });
    await set(first.page, 'sid=MARKER; HttpOnly');
    await first.page.evaluate(storeInPage, 'MARKER');
    await (await first.browser.newBrowserCDPSession()).send('Browser.close');
    assert.equal((await run('grep', ['-r', 'MARKER', `${server.data}/profiles`])).status, 1);

    const second = await openPage(t, server, { identity: name });
    assert.equal(await cookiesSent(second.page), 'sid=MARKER');
    assert.deepEqual(await stored(second.page), ['MARKER', 'MARKER']);
    await set(second.page, 'sid=; Max-Age=0');
    await second.browser.close();

    const third = await openPage(t, server, { identity: name });
    assert.equal(await cookiesSent(third.page), undefined);
    assert.deepEqual(await stored(third.page), ['MARKER', 'MARKER']);
  });
}

test('partitioned cookies last, and their partitions stay apart', async (t) => {
  const name = await identity({ browser: { caCertificates: [ca] } });
  const embed = (top, path) =>
    secure.url(top, `/embed?src=${encodeURIComponent(secure.url('widget.test', path))}`);
  const first = await openPage(t, server, { identity: name });
  for (const top of ['a', 'b'])
    await first.page.goto(
      embed(
        `${top}.test`,
        `/set?c=${encodeURIComponent(`w=${top}; Secure; SameSite=None; Partitioned`)}`,
      ),
    );
  await server.release(first.id);
  const { page } = await openPage(t, server, { identity: name });
  assert.equal(await cookiesSent(page, embed('a.test', '/'), secure), 'w=a');
  assert.equal(await cookiesSent(page, embed('b.test', '/'), secure), 'w=b');
  assert.equal(await cookiesSent(page, secure.url('widget.test'), secure), undefined);
});

test('a new context starts with the cookies and is saved; only the hosts of cookies.keep are stored; a profile of cookies alone uses the pool', async (t) => {
  const name = await identity({ cookies: { keep: ['a.test'] } });
  const first = await openPage(t, server, { identity: name });
  await set(first.page, 'sid=1');
  await first.page.goto(site.url('b.test', '/set?c=tracker=1'));
  await server.release(first.id);
  const second = await openPage(t, server, { identity: name });
  const other = await second.browser.newPage();
  assert.equal(await cookiesSent(other), 'sid=1');
  await set(other, 'extra=1');
  await server.release(second.id);
  assert.deepEqual(
    (await json('cookies', 'list', name)).map((cookie) => [cookie.name, cookie.value]),
    [
      ['sid', undefined],
      ['extra', undefined],
    ],
  );
  assert.equal((await json('profile', 'list', name))[0].siteData, false);
});

test('nothing of one identity, or of a session that does not persist, reaches the next', async (t) => {
  const [a, forgetful] = [await identity(), await identity({ profile: undefined })];
  for (const [before, next] of [
    [a, await identity()],
    [forgetful, forgetful],
  ]) {
    const first = await openPage(t, server, { identity: before });
    await set(first.page, 'sid=1');
    await first.page.evaluate(storeInPage, 'left');
    await assert.rejects(first.page.goto(site.url('a.test', '/file')));
    await server.release(first.id);
    const second = await openPage(t, server, { identity: next });
    assert.equal(await cookiesSent(second.page), undefined);
    assert.deepEqual(await stored(second.page), [null, null]);
    assert.deepEqual(
      fs.readdirSync(`/proc/${sessionProcesses(second.id).browser.pid}/root/downloads`),
      [],
    );
    assert.equal((await refusedUpgrade(first.connectUrl)).status, 404);
  }
  const body = { identity: forgetful, browserSettings: { context: { persist: true } } };
  assert.match(
    (await server.request('POST', '/v1/sessions', { body })).body.message,
    /profile\.persist/,
  );
});

test('a profile has one writer at a time and any number of readers, and each context has its own lease', async (t) => {
  const name = await identity();
  const create = (context) =>
    server.request('POST', '/v1/sessions', {
      body: { identity: name, browserSettings: { context } },
    });
  const answers = await Promise.all([create(), create(), create()]);
  const [{ body: writer }] = answers.filter(({ status }) => status === 201);
  const losers = answers.filter(({ status }) => status === 409);
  assert.equal(losers.length, 2);
  assert.match(losers[0].body.message, new RegExp(writer.id));
  assert.match(
    (await server.cli(['cookies', 'import', name, `${inputs}/cookies/curl.txt`])).stderr,
    new RegExp(writer.id),
  );
  const browser = await chromium.connectOverCDP(writer.connectUrl);
  await set(browser.contexts()[0].pages()[0], 'by=writer');
  const reader = await openPage(t, server, {
    identity: name,
    browserSettings: { context: { persist: false } },
  });
  const apart = await openPage(t, server, {
    identity: name,
    browserSettings: { context: { id: 'second', persist: true } },
  });
  await set(reader.page, 'by=reader');
  await set(apart.page, 'by=apart');
  await browser.close();
  const next = await openPage(t, server, { identity: name });
  assert.equal(await cookiesSent(next.page), 'by=writer');
  await Promise.all([reader, apart, next].map(({ id }) => server.release(id)));
  assert.match(await server.mustCli(['cookies', 'export', name]), /"writer"/);
  assert.match(await server.mustCli(['cookies', 'export', name, '--context', 'second']), /"apart"/);
});

for (const victim of ['browser', 'host']) {
  test(`when the ${victim} is killed, the next session has the login`, async (t) => {
    const name = await identity();
    const first = await openPage(t, server, { identity: name });
    await first.page.goto(site.url('a.test'));
    await first.page.evaluate(storeInPage, 'kept');
    if (victim === 'host')
      await (await first.context.newCDPSession(first.page)).send('Vitrine.checkpoint');
    await first.page.evaluate('setTimeout(() => (document.cookie = "late=1"), 1500)');
    await until(async () => (await server.log(first.id, 'cookie')).length, 'the cookie');
    process.kill(sessionProcesses(first.id)[victim].pid, 'SIGKILL');
    const { page } = await openPage(t, server, { identity: name });
    assert.equal(await cookiesSent(page), 'late=1');
    assert.deepEqual(await stored(page), ['kept', 'kept']);
  });
}

test('when the server is killed, a living writer keeps its lease and a dead one loses it', async () => {
  const first = await Server.start();
  const names = [await identity({}, first), await identity({}, first)];
  const sessions = [];
  for (const name of names) {
    const session = await first.create({ identity: name });
    const client = await bareTab(session.connectUrl);
    await client.send('Page.navigate', { url: site.url('a.test', '/set?c=sid=1') }, client.tab);
    await until(async () => (await first.log(session.id, 'cookie')).length, 'the cookie');
    sessions.push(session);
  }
  const { host } = sessionProcesses(sessions[1].id);
  await first.stop('SIGKILL');
  const jar = `${first.data}/live/${sessions[1].id}/new-jar`;
  await until(() => fs.existsSync(jar), 'the host to write its cookies');
  process.kill(host.pid, 'SIGKILL');
  await until(() => !isAlive(host.pid), 'the host to die');
  const second = await Server.start({ data: first.data, args: ['--pool', '0'] });
  assert.equal(
    (await second.request('POST', '/v1/sessions', { body: { identity: names[0] } })).status,
    409,
  );
  await second.release(sessions[0].id);
  for (const name of names) {
    assert.equal((await second.create({ identity: name })).context.version, 1);
    assert.match(await second.mustCli(['cookies', 'list', name]), /sid/);
  }
  await second.stop();
});

test('checkpoints make versions, ten are kept, and a damaged one can be rolled back', async (t) => {
  const name = await identity();
  const { id, page, context } = await openPage(t, server, { identity: name });
  await set(page, 'step=1');
  assert.deepEqual(await (await context.newCDPSession(page)).send('Vitrine.checkpoint'), {
    version: 1,
  });
  await set(page, 'step=2');
  await server.release(id);
  assert.match(
    await server.mustCli(['profile', 'list', name]),
    /\n2 .* sessionEnd .*\n1 .* checkpoint /,
  );
  const jar = `${server.data}/profiles/${name}/default/2/jar`;
  fs.chmodSync(jar, 0o644);
  fs.truncateSync(jar, fs.statSync(jar).size - 1);
  const broken = await server.request('POST', '/v1/sessions', { body: { identity: name } });
  assert.match(broken.body.message, /damaged.*roll back/);
  assert.equal((await json('profile', 'list', name)).length, 2, 'a failed start saves nothing');
  for (let i = 0; i < 10; i++)
    await server.mustCli(['profile', 'rollback', name, String(i ? i + 2 : 1)]);
  assert.deepEqual(
    (await json('profile', 'list', name)).map(({ version }) => version),
    [12, 11, 10, 9, 8, 7, 6, 5, 4, 3],
  );
  assert.match((await server.cli(['profile', 'rollback', name, '1'])).stderr, /no version 1/);
  assert.equal(await cookiesSent((await openPage(t, server, { identity: name })).page), 'step=1');
});

test('imported cookies and localStorage are there for the first request and the first script', async (t) => {
  const name = await identity({ browser: { caCertificates: [ca] } });
  const state = fs
    .readFileSync(`${inputs}/cookies/playwright-state.json`, 'utf8')
    .replace('http://app.test', site.url('app.test', ''));
  assert.match(
    await server.mustCli(['cookies', 'import', name, tempFile('state.txt', state)]),
    /4 cookies and the site data of 1/,
  );
  for (const round of ['from the import', 'from the saved profile']) {
    const { id, page } = await openPage(t, server, { identity: name });
    assert.deepEqual([page.url(), await page.evaluate('history.length')], ['about:blank', 1]);
    const sent = await cookiesSent(page, site.url('app.test', '/docs/'));
    assert.deepEqual(sent.split('; ').sort(), ['empty=', 'pref="dark"', 'sid=a1%3D/b+c=='], round);
    assert.match(
      await cookiesSent(page, secure.url('login.app.test'), secure),
      /^(?!.*sid=).*__Host-csrf=9f8e7d/,
    );
    await page.goto(site.url('app.test', '/first'));
    assert.equal(await page.evaluate('first'), 'grüß dich', round);
    await server.release(id);
  }
  for (const format of ['playwright', 'netscape']) {
    const copy = await identity();
    await server.mustCli(['cookies', 'import', copy, '-'], {
      input: await server.mustCli(['cookies', 'export', name, '--format', format]),
    });
    assert.equal(
      await server.mustCli(['cookies', 'list', copy]),
      await server.mustCli(['cookies', 'list', name]),
    );
  }
});

test('one bad cookie in fifty is named by its line, without its value', async () => {
  const lines = Array.from(
    { length: 50 },
    (_, i) => `a.test\tFALSE\t/\tFALSE\t${i === 16 ? 'soon' : 0}\tc${i}\tMARKER`,
  );
  const { status, all } = await server.cli([
    'cookies',
    'import',
    await identity(),
    tempFile('c.txt', lines.join('\n')),
  ]);
  assert.equal(status, 0);
  assert.match(all, /Imported 49 cookies[^]*line 17: skipped c16: its expiry/);
  assert.doesNotMatch(all, /MARKER/);
});

test('deleting an identity ends its sessions, and a new one of that name starts empty', async (t) => {
  const name = await identity();
  await server.mustCli(['cookies', 'import', name, `${inputs}/cookies/curl.txt`]);
  await server.mustCli(['secret', 'set', name, 'password'], { input: 'x' });
  const { id, page } = await openPage(t, server, { identity: name });
  await set(page, 'sid=1');
  await server.mustCli(['identity', 'delete', name]);
  await server.identity(name, { profile: { persist: true } });
  assert.equal((await server.sealed(id)).endReason, 'identityDeleted');
  assert.deepEqual(
    [await json('profile', 'list', name), await json('secret', 'list', name)],
    [[], []],
  );
});

test('a tab that loops for ever does not keep a session from ending, or its login from being saved', async (t) => {
  const name = await identity();
  const { id, page } = await openPage(t, server, { identity: name });
  await page.goto(site.url('a.test'));
  await page.evaluate('document.cookie = "sid=1"; setTimeout(() => { for (;;); })');
  assert.equal((await server.release(id)).context.savedVersion, 1);
  assert.match(await server.mustCli(['cookies', 'list', name]), /sid/);
});

test("the pool keeps a browser with a profile's latest site data, and for that profile alone", async (t) => {
  const own = await Server.start();
  t.after(() => own.stop());
  const [name, other] = [await identity({}, own), await identity({}, own)];
  const waiting = (version) => {
    const inode = (file) => fs.statSync(file, { throwIfNoEntry: false })?.ino;
    const wanted = inode(`${own.data}/profiles/${name}/default/${version}/site`);
    const folders = fs.readdirSync(`${own.data}/live`).filter((id) => !id.endsWith('.sock'));
    return folders.find((id) => inode(`${own.data}/live/${id}/stored-site`) === (wanted ?? -1));
  };
  await storeLogin(own, site, name, 'old');
  const pooled = await until(() => waiting(1), 'a browser with version 1');
  assert.deepEqual(await storedLogin(own, site, other), ['', null]);
  assert.equal((await storeLogin(own, site, name, 'new')).id, pooled);

  await until(() => waiting(2), 'a browser with version 2');
  await own.mustCli(['profile', 'rollback', name, '1']);
  const { id, client } = await openSite(own, site, name);
  assert.equal(await client.evaluate('localStorage.sid'), 'old');
  await own.release(id);

  const last = await until(() => waiting(4), 'a browser with version 4');
  await own.api('DELETE', `/v1/identities/${name}`);
  await until(() => !fs.existsSync(`${own.data}/live/${last}`), 'that browser to go');
});
