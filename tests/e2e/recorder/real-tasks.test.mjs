// Tasks on applications that other people wrote. The log has every step with its actor and text, it
// has no act that did not happen, and no password is anywhere in the bundle.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { LONG_TEST_APPS, PASSWORD, USER } from '../../support/apps.mjs';
import { startDokuWiki, startGitea, startJupyter } from '../../support/apps.mjs';
import { openPage } from '../../support/clients.mjs';
import { Server, mustRun, until } from '../../support/server.mjs';
import { textOf } from '../../support/video.mjs';

const server = await Server.start();
after(() => server.stop());
await server.identity('worker');

const ACTS = ['navigate', 'click', 'drag', 'key', 'input', 'select', 'dialog.answer', 'upload'];

/** `step(act, ...entries)` does one thing, and says which entries the agent must get for it.
 * `onScreen` is harmless text that OCR has to find in the video. */
async function task(t, app, onScreen, work) {
  t.after(app.stop);
  const { id, page } = await openPage(t, server, { identity: 'worker' });
  const expected = [];
  let steps = 0;
  await work(page, async (act, ...entries) => {
    await act;
    steps++;
    expected.push(...entries);
  });
  await server.release(id);
  assert.ok(steps >= 15, `only ${steps} steps`);

  const acts = [];
  for (const entry of await server.log(id)) {
    const isAct = ACTS.includes(entry.type) || (entry.type === 'request' && entry.byScript);
    if (entry.continues && entry.text) acts.at(-1).text += entry.text;
    else if (isAct && entry.actor !== 'page' && !entry.continues) acts.push(entry);
  }
  assert.deepEqual(new Set(acts.map(({ actor }) => actor)), new Set(['agent']));
  const keysOf = (index) => Object.keys(expected[index] ?? acts[index]);
  assert.deepEqual(
    acts.map((entry, index) => Object.fromEntries(keysOf(index).map((key) => [key, entry[key]]))),
    expected,
  );
  const bytes = await mustRun('unzip', ['-p', await server.bundle(id)], { encoding: 'latin1' });
  assert.deepEqual(bytes.match(/.{0,200}(Marker-|Content-of-file).{0,20}/g), null);
  const seen = await textOf(await server.video(id));
  assert.match(seen, onScreen);
  assert.doesNotMatch(seen, /Marker/i);
  await server.assertVerifies(id);
}

const went = (url) => ({ type: 'navigate', url });
const clicked = (role, name, more) => ({ type: 'click', role, name, ...more });
const typed = (role, text) => ({ type: 'input', role, text });
const hidden = (role, reason) => ({ type: 'input', role, text: undefined, reason });
const pressed = (keys) => ({ type: 'key', keys });
const PASSWORD_FIELD = hidden('field', 'it is a password field');

async function onGitea(t) {
  const gitea = await startGitea();
  const repo = `/${USER}/demo`;
  const content = btoa('DB_PASSWORD=Content-of-file\n');
  await gitea.api('POST', `/repos${repo}/contents/app.env`, { content });
  const comment = 'Order 402100000017 was paid with 4111 1111 1111 1111, thanks.';
  await task(t, gitea, /The first issue/, async (page, step) => {
    const button = (name) => page.getByRole('button', { name, exact: true });
    await step(page.goto(gitea.url('/user/login')), went(gitea.url('/user/login')));
    await step(page.getByLabel('Username or Email Address').fill(USER), typed('field', USER));
    await step(page.getByLabel('Password', { exact: true }).fill(PASSWORD), PASSWORD_FIELD);
    await step(page.keyboard.press('Enter'), pressed('Enter'));
    await page.waitForURL(gitea.url());
    await step(page.goto(gitea.url(`${repo}/issues`)), went(gitea.url(`${repo}/issues`)));
    await step(page.getByText('The first issue').click(), clicked('link', 'The first issue'));
    await step(
      page.getByPlaceholder('Leave a comment').pressSequentially(comment),
      typed('field', 'Order 402100000017 was paid with [card ending 1111], thanks.'),
    );
    await step(button('Comment').click(), clicked('button', 'Comment'));
    await page.locator('.comment-list .render-content', { hasText: 'Order' }).waitFor();
    const editor = gitea.url(`${repo}/_edit/main/app.env`);
    await step(page.goto(editor), went(editor));
    await step(page.click('.view-line'), clicked('editor', 'Editor content'));
    await step(page.keyboard.press('Control+End'), pressed('Control+End'));
    await step(page.keyboard.type('X=1\n'), typed('editor', 'X=1'), pressed('Enter'));
    await step(page.keyboard.insertText('Y=two words'), typed('editor', 'Y=two words'));
    await step(page.locator('[name=commit_summary]').fill('Set X'), typed('field', 'Set X'));
    await step(button('Commit Changes').click(), clicked('button', 'Commit Changes'));
    await page.waitForURL('**/src/branch/main/app.env');
    await step(page.locator('.lines-code').first().click(), clicked('element', ''));
    const star = (path) =>
      fetch(path, { method: 'POST', headers: { 'x-csrf-token': window.config.csrfToken } });
    await step(page.evaluate(star, `${repo}/action/star`), {
      type: 'request',
      method: 'POST',
      url: gitea.url(`${repo}/action/star`),
    });
    const file = await gitea.api('GET', `/repos${repo}/contents/app.env`);
    assert.equal(atob(file.content), 'DB_PASSWORD=Content-of-file\nX=1\nY=two words');
  });
}

async function onJupyterLab(t) {
  const jupyter = await startJupyter();
  const exists = (name) => fs.existsSync(`${jupyter.files}/${name}`);
  for (const name of ['a.txt', 'b.txt']) fs.writeFileSync(`${jupyter.files}/${name}`, 'text');
  await task(t, jupyter, /rm a\.txt/, async (page, step) => {
    const { keyboard } = page;
    let output = '';
    page.on('websocket', (socket) =>
      socket.on('framereceived', ({ payload }) => (output += payload)),
    );
    const item = (name) => page.locator('.lm-Menu-item', { hasText: name }).first();
    const line = (text) => [keyboard.type(`${text}\n`), typed('terminal', text), pressed('Enter')];
    await step(page.goto(jupyter.url('/login?next=/lab')), went(jupyter.url('/login?next=/lab')));
    await step(page.fill('#password_input', PASSWORD), PASSWORD_FIELD);
    await step(page.click('#login_submit'), clicked('button', 'Log in'));
    await step(
      page.getByTitle('Start a new terminal session').first().click(),
      clicked('button', 'Terminal'),
    );
    await until(() => /[$#] "/.test(output), "the shell's prompt");
    await step(page.click('.xterm-screen'), clicked('terminal', 'Terminal input'));
    await step(...line('rm a.txt'));
    await until(() => !exists('a.txt'), 'the removal');
    for (const enter of [(text) => keyboard.insertText(text), (text) => keyboard.type(text)]) {
      output = '';
      await step(...line('read -s -p "Key $((6 * 7)): " A && echo got $((6 * 8))'));
      await until(() => output.includes('Key 42'), 'the question');
      await step(enter('Marker-in-terminal'), hidden('terminal', 'the page did not show it'));
      await step(keyboard.press('Enter'), pressed('Enter'));
      await until(() => output.includes('got 48'), 'the answer');
    }
    const file = page.locator('.jp-DirListing-itemText', { hasText: 'b.txt' });
    await step(file.click({ button: 'right' }), { type: 'click', name: 'b.txt', button: 'right' });
    await step(item('Duplicate').click(), clicked('menuitem', 'Duplicate Ctrl+D'));
    await until(() => exists('b-Copy1.txt'), 'the copy');
    await step(page.getByRole('menuitem', { name: 'File' }).click(), clicked('menuitem', 'File'));
    await step(item('New Launcher').click(), clicked('menuitem', 'New Launcher Ctrl+Shift+L'));
    const card = page.locator('.jp-LauncherCard[data-category=Notebook]').first();
    await step(card.click(), clicked('button', 'Python 3 (ipykernel)'));
    await page.getByText('| Idle').waitFor();
    await step(page.click('.jp-Cell .cm-content'), { type: 'click', role: 'editor' });
    const code = 'print(sorted([3, 1], key=abs))';
    await step(keyboard.type(code), typed('editor', code));
    await step(keyboard.press('Shift+Enter'), pressed('Shift+Enter'));
    await page.locator('.jp-OutputArea-output', { hasText: '[1, 3]' }).waitFor();
    await step(keyboard.press('Escape'), pressed('Escape'));
    await page.locator('.jp-Notebook.jp-mod-commandMode').waitFor();
    await step(keyboard.press('b'), pressed('b'));
  });
}

async function onDokuWiki(t) {
  const wiki = await startDokuWiki();
  await task(t, wiki, /Ship on Friday/, async (page, step) => {
    const press = (role, name) => [
      page.getByRole(role, { name, exact: true }).first().click(),
      clicked(role, name),
    ];
    await step(page.goto(wiki.url('/doku.php?do=login')), went(wiki.url('/doku.php?do=login')));
    await step(page.getByLabel('Username').pressSequentially(USER), typed('field', USER));
    await step(page.keyboard.press('Tab'), pressed('Tab'));
    await step(page.keyboard.type(PASSWORD), PASSWORD_FIELD);
    await step(page.getByLabel('Remember me').check(), clicked('checkbox', 'Remember me'), {
      type: 'select',
      checked: true,
    });
    await step(...press('button', 'Log In'));
    await step(page.getByTitle('Create this page').click(), clicked('link', 'Create this page'));
    const text = '====== Plan ======\nShip on Friday.';
    await step(page.fill('#wiki__text', text), typed('field', text));
    await step(page.getByLabel('Edit summary').fill('First draft'), typed('field', 'First draft'));
    await step(...press('button', 'Save'));
    await page.getByRole('heading', { name: 'Plan' }).waitFor();
    await step(...press('link', 'Media Manager'));
    await step(...press('link', 'Upload'));
    const buffer = Buffer.from('%PDF-1.4\n%%EOF\n');
    await step(
      page.setInputFiles('.qq-upload-button input', {
        name: 'plan.pdf',
        mimeType: 'application/pdf',
        buffer,
      }),
      { type: 'upload', name: 'plan.pdf', verdict: 'allow' },
      { type: 'select', text: 'plan.pdf' },
    );
    await step(...press('button', 'Upload'));
    await until(() => fs.existsSync(`${wiki.data}/media/plan.pdf`), 'the file');
    await step(page.fill('#qsearch__in', 'Friday'), typed('field', 'Friday'));
    await step(page.keyboard.press('Enter'), pressed('Enter'));
    await page.waitForURL('**do=search**');
    await step(...press('link', 'Log Out'));
    await page.getByRole('button', { name: 'Log In' }).waitFor();
  });
}

const TASKS = {
  Gitea: ['comment, edit a file, and call the API', onGitea],
  JupyterLab: ['use a terminal, a notebook and menus', onJupyterLab],
  DokuWiki: ['write a page, upload a file and search', onDokuWiki],
};
for (const name of LONG_TEST_APPS) test(`${name}: ${TASKS[name][0]}`, TASKS[name][1]);
