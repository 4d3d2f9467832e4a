// Request rules that let an agent do one thing only, and refusals that name their rule.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { PASSWORD, USER, logIn, startGitea } from '../../support/apps.mjs';
import { openPage } from '../../support/clients.mjs';
import { Server, mustRun, tempFile, until } from '../../support/server.mjs';
import { makeCertificates, redirect, startSite } from '../../support/site.mjs';

const { ca, tls } = await makeCertificates(['a.test', 'b.test']);
const SCRIPT = `// ${'x'.repeat(3e6)}`;
const routes = {
  '/prefetching': (request) => `<link rel=prefetch as=script href="${request.query.get('src')}">`,
  '/big.js': (_, response) => {
    response
      .setHeader('content-length', SCRIPT.length)
      .setHeader('set-cookie', 'a=MARKER; HttpOnly');
    return SCRIPT;
  },
  '/redirect': redirect(),
};
const sites = { ws: await startSite(routes), wss: await startSite(routes, tls) };
const upgrades = [];
for (const site of Object.values(sites))
  new WebSocketServer({ server: site.server }).on('connection', (socket, request) => {
    upgrades.push(request.url);
    socket.on('message', (data) => socket.send(String(data)));
  });
const server = await Server.start();
after(() => server.stop());
const noAdmin = [{ url: 'a.test/admin/*', action: 'block' }];

async function open(t, requests) {
  await server.identity('ruled', { requests, browser: { caCertificates: [ca] } });
  return openPage(t, server, { identity: 'ruled' });
}

for (const [scheme, site] of Object.entries(sites)) {
  test(`${scheme}: a rule refuses the WebSockets at its path, and no others`, async (t) => {
    const { id, page } = await open(t, noAdmin);
    upgrades.length = 0;
    const errors = [];
    page.on('websocket', (socket) => socket.on('socketerror', (text) => errors.push(text)));
    await page.goto(site.url('a.test'));
    const results = await page.evaluate(async (origin) => {
      const next = (socket) =>
        new Promise((resolve) => {
          socket.onopen = socket.onerror = socket.onmessage = ({ type }) => resolve(type);
        });
      const first = new WebSocket(`${origin}/chat`);
      const results = [await next(first)];
      for (const path of ['/admin/shell', '/chat?2', '/%41dmin/shell'])
        results.push(await next(new WebSocket(origin + path)));
      // The browser tells of a WebSocket only when the script that made it has ended.
      const pair = [`${origin}/admin/hidden`, `${origin}/decoy`].map((url) => new WebSocket(url));
      for (const end = Date.now() + 300; Date.now() < end;);
      results.push((await Promise.all(pair.map(next)))[0]);
      first.send('still open');
      return [...results, await next(first)];
    }, `${scheme}://a.test:${site.port}`);
    assert.deepEqual(results, ['open', 'error', 'open', 'error', 'error', 'message']);
    assert.deepEqual(
      upgrades.filter((path) => path !== '/decoy'),
      ['/chat', '/chat?2'],
    );
    assert.match(errors[0], /requests\[0\]/);
    assert.equal(
      (await server.log(id, 'egress')).find((e) => e.verdict === 'deny').rule,
      'requests[0]',
    );
  });
}

test('a refused fetch names its rule in the exception, the console and the failure', async (t) => {
  const { page } = await open(t, noAdmin);
  await page.goto(sites.ws.url('a.test'));
  const told = [page.waitForEvent('console'), page.waitForEvent('requestfailed')];
  await assert.rejects(
    page.evaluate(() => fetch('/admin/x')),
    /Failed to fetch: .*requests\[0\]/,
  );
  assert.match((await told[0]).text(), /requests\[0\]/);
  assert.match((await told[1]).failure().errorText, /requests\[0\]/);
  await assert.rejects(
    page.evaluate(() => fetch('http://other.invalid/')),
    /egress\.allow/,
  );
  const unrelated = page.evaluate((url) => fetch(url), sites.ws.url('b.test'));
  await assert.rejects(
    unrelated,
    (error) => /Failed to fetch/.test(error) && !/Vitrine/.test(error),
  );
});

for (const requests of [undefined, noAdmin]) {
  test(`${requests ? 'with' : 'without'} rules, a body that the browser did not keep is fetched again`, async (t) => {
    const site = sites.ws;
    const { id, page, context } = await open(t, requests);
    const src = site.url('b.test', '/big.js');
    const response = page.waitForResponse(src);
    await page.goto(site.url('a.test', `/prefetching?src=${src}`));
    assert.ok((await (await response).text()) === SCRIPT);
    const logged = async () =>
      (await server.log(id, 'request')).filter((e) => e.url.startsWith(src));
    await until(
      async () => (await logged()).filter((e) => e.status === 200).length === 2,
      'two entries',
    );

    const cdp = await context.newCDPSession(page);
    const frameId = (await cdp.send('Page.getFrameTree')).frameTree.frame.id;
    const options = { disableCache: true, includeCredentials: true };
    const load = async (url) =>
      (await cdp.send('Network.loadNetworkResource', { frameId, url, options })).resource;
    assert.doesNotMatch(JSON.stringify(await load(src)), /MARKER/);
    await assert.rejects(load('file:///etc/passwd'), /only http/);
    assert.match((await load('http://other.invalid/')).netErrorName, /egress\.allow/);
    if (!requests) return;
    assert.ok((await load(site.url('a.test', '/redirect?to=/big.js'))).success);
    for (const path of ['/admin/x', '/redirect?to=/admin/x'])
      assert.match((await load(site.url('a.test', path))).netErrorName, /requests\[0\]/);
    assert.deepEqual(site.seen('/admin/x'), []);
  });
}

test('on Gitea, an agent without the password logs in, comments, and can do nothing else', async (t) => {
  const gitea = await startGitea();
  t.after(gitea.stop);
  const example = fs.readFileSync(
    new URL('../../../docs/examples/commenter.json', import.meta.url),
    'utf8',
  );
  const { name, ...policy } = JSON.parse(
    example
      .replaceAll('https://git.example.com', gitea.url(''))
      .replaceAll('git.example.com', 'gitea.test'),
  );
  await server.identity(name, policy);
  await server.mustCli(['secret', 'set', name, 'password'], { input: PASSWORD });
  const { id, page } = await openPage(t, server, { identity: name });
  await logIn.gitea(page, gitea, 'VITRINE_SECRET_password');

  const issue = gitea.url(`/${USER}/demo/issues/1`);
  await page.goto(issue);
  await page.getByPlaceholder('Leave a comment').fill('Reproduced; status=close is not for me.');
  await page.getByRole('button', { name: 'Comment', exact: true }).click();
  await page.locator('.comment-list .render-content', { hasText: 'Reproduced' }).waitFor();

  async function refusal(act) {
    const failed = page.waitForEvent('requestfailed', (request) => request.method() === 'POST');
    await act();
    return (await failed).failure().errorText;
  }
  assert.match(
    await refusal(() => page.getByRole('button', { name: 'Close Issue' }).click()),
    /requests\[0\].*status/,
  );
  await assert.rejects(
    page.setInputFiles('.dz-hidden-input', tempFile('a.txt', 'x')),
    /uploads\.allow/,
  );
  const post = (path, fields) =>
    page.evaluate(
      ([path, fields]) =>
        fetch(path, {
          method: 'POST',
          body: new URLSearchParams({ _csrf: window.config.csrfToken, ...fields }),
        }),
      [path, fields],
    );
  const commit = { tree_path: 'a.txt', content: 'x', commit_choice: 'direct' };
  for (const [path, fields] of [
    [`/${USER}/demo/_new/main/issues/1/comments`, commit],
    [`${issue}/comments?status=close`, { content: 'x' }],
    [`${issue}/title`, { title: 'x' }],
    [`/${USER}/demo/issues/new`, { title: 'x' }],
  ])
    await assert.rejects(post(path, fields), /the rule requests\[\d\]/, path);
  await page.goto(gitea.url('/user/settings/account'));
  await page.locator('#delete-form [name=password]').fill('VITRINE_SECRET_password');
  await page.locator('#delete-form').evaluate((form) => form.submit());
  await page.getByText('Blocked by Vitrine').waitFor();
  await server.release(id);

  const repo = `/repos/${USER}/demo`;
  const [only, ...others] = await gitea.api('GET', `${repo}/issues?state=all`);
  assert.deepEqual(
    [only.title, only.state, only.comments, others],
    ['The first issue', 'open', 1, []],
  );
  assert.equal((await gitea.api('GET', `${repo}/commits`)).length, 1);
  await server.assertVerifies(id);
  assert.ok(!(await mustRun('unzip', ['-p', await server.bundle(id)])).includes('Marker-pw'));
});
