// Ordinary work on Gitea, DokuWiki and JupyterLab. A seeded generator picks each session's chores and
// words. Gitea has a second way in, through an OpenID provider, and takes its files from a third site.
import fs from 'node:fs';
import http from 'node:http';
import { USER, logIn, startDokuWiki, startGitea, startJupyter } from '../support/apps.mjs';
import { logInAtProvider, startProvider } from '../support/provider.mjs';
import { tempFile } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';

let state = Number(process.env.SEED ?? 1);
const random = (below) => (state = (state * 48271) % 2147483647) % below;
const pick = (items) => items[random(items.length)];
const WORDS = `invoice shipment budget review contract schedule customer warehouse report payment
  supplier meeting release backup audit forecast quarterly overdue approved pending northern annual`.split(
  /\s+/,
);
const words = (count) => Array.from({ length: count }, () => pick(WORDS)).join(' ');
const sentence = () =>
  `The ${words(3 + random(5))} is ${pick(['due', 'late', 'done'])}, see ${100000 + random(899999)}.`;
const name = () =>
  `${words(2).replace(' ', '-')}-${String.fromCharCode(97 + random(26), 97 + random(26))}`;

const COUNTER = `navigator.sendBeacon(new URL('/hit', document.currentScript.src),
  new URLSearchParams({ title: document.title, page: location.href, from: document.referrer, at: Date.now() }))`;

export async function startOrdinaryWork() {
  const cdn = await startSite({ '/counter.js': COUNTER, '/hit': '' });
  const gitea = await startGitea({ assets: cdn.url('cdn.test', '') });
  const [serveOwn] = cdn.server.listeners('request');
  cdn.server.removeAllListeners('request').on('request', (request, response) => {
    if (!request.url.startsWith('/assets/')) return serveOwn(request, response);
    http.get(gitea.direct(request.url), (answer) =>
      answer.pipe(
        response.writeHead(answer.statusCode, {
          ...answer.headers,
          'access-control-allow-origin': '*',
        }),
      ),
    );
  });
  const provider = await startProvider({
    [USER]: {
      email: `${USER}@gitea.test`,
      email_verified: true,
      preferred_username: USER,
      name: USER,
    },
  });
  provider.configure(
    [
      {
        client_id: 'gitea',
        client_secret: 'only for tests',
        redirect_uris: [gitea.url('/user/oauth2/Company/callback')],
      },
    ],
    { pkce: { required: () => false } },
  );
  await gitea.command(
    ...[
      'admin',
      'auth',
      'add-oauth',
      '--name',
      'Company',
      '--provider',
      'openidConnect',
      '--key',
      'gitea',
    ],
    ...[
      '--secret',
      'only for tests',
      '--auto-discover-url',
      `${provider.issuer}/.well-known/openid-configuration`,
    ],
  );
  const wiki = await startDokuWiki();
  const counter = `<script src="${cdn.url('cdn.test', '/counter.js')}"></script>`;
  fs.writeFileSync(`${wiki.folder}/meta.html`, counter);
  const jupyter = await startJupyter();

  const repos = ['demo', 'billing', 'handbook', 'website', 'tools', 'reports'];
  for (const repo of repos.slice(1)) {
    await gitea.api('POST', '/user/repos', { name: repo, auto_init: true, default_branch: 'main' });
    await gitea.api('POST', `/repos/${USER}/${repo}/issues`, { title: words(4), body: sentence() });
  }
  const repo = (rest = '') => gitea.url(`/${USER}/${pick(repos)}${rest}`);
  const button = (page, label) => page.getByRole('button', { name: label, exact: true }).first();

  const onGitea = [
    async function openIssue(page) {
      await page.goto(repo('/issues/new'));
      await page.getByPlaceholder('Title').fill(words(4));
      await page.getByPlaceholder('Leave a comment').fill(sentence());
      await button(page, 'Create Issue').click();
      await page.waitForURL(/issues\/\d+/);
    },
    async function comment(page) {
      const text = sentence();
      await page.goto(repo('/issues/1'));
      await page.getByPlaceholder('Leave a comment').fill(text);
      await button(page, 'Comment').click();
      await page.locator('.comment-list .render-content', { hasText: text }).waitFor();
    },
    async function readCode(page) {
      await page.goto(repo());
      await page.getByRole('link', { name: 'README.md' }).first().click();
      await page.waitForURL('**/README.md');
      await page.goto(repo('/commits/branch/main'));
    },
    async function search(page) {
      await page.goto(gitea.url('/issues'));
      await page.locator('input[name=q]').first().fill(words(1));
      await Promise.all([page.waitForURL(/q=/), page.keyboard.press('Enter')]);
    },
    async function download(page) {
      await page.goto(repo());
      const url = `${page.url()}/archive/main.zip`;
      await Promise.all([
        page.waitForEvent('download'),
        page.evaluate((to) => location.assign(to), url),
      ]);
    },
  ];

  const wikiPages = [];
  const onWiki = [
    async function write(page) {
      const id = name();
      const link = `[[${repo('/issues/1')}|${words(4)}]]`;
      await page.goto(wiki.url(`/doku.php?id=${id}&do=edit`));
      await page.fill(
        '#wiki__text',
        `====== ${words(3)} ======\n${sentence()} ${sentence()}\n\n${link}`,
      );
      await button(page, 'Save').click();
      await page.locator('.level1').waitFor();
      wikiPages.push(id);
    },
    async function revise(page) {
      if (!wikiPages.length) return;
      await page.goto(wiki.url(`/doku.php?id=${pick(wikiPages)}&do=edit`));
      if (!(await page.locator('#wiki__text').count())) return;
      await page.fill('#wiki__text', `${await page.inputValue('#wiki__text')}\n\n${sentence()}`);
      await button(page, 'Save').click();
      await page.waitForLoadState();
    },
    async function followLink(page) {
      if (!wikiPages.length) return;
      await page.goto(wiki.url(`/doku.php?id=${pick(wikiPages)}`));
      await page.locator('.level1 a.urlextern').first().click();
      await page.locator('.comment-list').waitFor();
      await page.goBack();
    },
    async function search(page) {
      await page.goto(wiki.url(`/doku.php?do=${pick(['recent', 'index'])}`));
      await page.fill('#qsearch__in', words(1));
      await Promise.all([page.waitForURL('**do=search**'), page.keyboard.press('Enter')]);
    },
  ];

  async function launch(page, card) {
    await page.locator('.jp-FileBrowser [data-command="launcher:create"]').first().click();
    await page.locator('.jp-Launcher:visible').locator(card).first().click();
  }
  const onJupyter = [
    async function compute(page) {
      const [a, b] = [random(9000), random(9000)];
      await launch(page, '.jp-LauncherCard[data-category=Notebook]');
      await page.getByText('| Idle').waitFor();
      await page.locator('.jp-Cell .cm-content:visible').first().click();
      await page.keyboard.insertText(`print("${words(3)}", ${a} * ${b})`);
      await page.keyboard.press('Shift+Enter');
      await page.locator('.jp-OutputArea-output:visible', { hasText: `${a * b}` }).waitFor();
    },
    async function note(page) {
      await launch(page, '[title="Create a new markdown file"]');
      await page.locator('.jp-FileEditor .cm-content:visible').click();
      await page.keyboard.insertText(sentence());
      const saved = page.waitForResponse(
        (each) => /\.md/.test(each.url()) && each.request().method() === 'PUT',
      );
      await page.keyboard.press('Control+s');
      await page.click('.jp-Dialog .jp-mod-accept');
      await saved;
    },
    async function upload(page) {
      const file = `${name()}.csv`;
      const [chooser] = await Promise.all([
        page.waitForEvent('filechooser'),
        page.getByTitle('Upload Files').first().click(),
      ]);
      const saved = page.waitForResponse(
        (each) => each.url().includes(file) && each.request().method() === 'PUT',
      );
      await chooser.setFiles({
        name: file,
        mimeType: 'text/csv',
        buffer: fs.readFileSync(tempFile(file, `item,count\n${words(1)},3\n`)),
      });
      await saved;
    },
  ];

  const some = async (page, chores, most) => {
    for (let left = 1 + random(most); left; left--) await pick(chores)(page);
  };
  let workspaces = 0;
  return {
    allow: ['*.test', provider.issuer.replace('http://', '')],
    stop: () => [gitea, wiki, jupyter].forEach((app) => app.stop()),
    /** By identity: its share of the sessions, and one session's work. */
    work: {
      gitea: {
        share: 0.42,
        async run(page) {
          if (random(3)) await logIn.gitea(page, gitea);
          else {
            await page.goto(gitea.url('/user/login'));
            await page.getByRole('link', { name: /Company/ }).click();
            await logInAtProvider(page, USER);
            await page.waitForURL(gitea.url());
          }
          await some(page, onGitea, 3);
        },
      },
      wiki: {
        share: 0.38,
        async run(page) {
          await logIn.wiki(page, wiki);
          await some(page, onWiki, 3);
        },
      },
      jupyter: {
        share: 0.2,
        async run(page) {
          await logIn.jupyter(page, jupyter, undefined, `/lab/workspaces/${++workspaces}${name()}`);
          await some(page, onJupyter, 2);
          await page.evaluate(async () => {
            const headers = { 'x-xsrftoken': /_xsrf=([^;]*)/.exec(document.cookie)[1] };
            for (const { id } of await (await fetch('/api/sessions', { headers })).json())
              await fetch(`/api/sessions/${id}`, { method: 'DELETE', headers });
          });
        },
      },
    },
  };
}
