// A logged-in task of at least 15 steps on each application. Each judges its own work by the page alone,
// as an agent would, so it can run against an archive too. `round` tells the runs on one server apart.
import assert from 'node:assert/strict';
import { PASSWORD, USER, logIn, startDokuWiki, startGitea, startJupyter } from './apps.mjs';

async function gitea(page, app, round = 0) {
  const button = (name) => page.getByRole('button', { name, exact: true });
  const repo = `/${USER}/demo`;
  await logIn.gitea(page, app);
  await page.goto(app.url(repo));
  await page.locator(`a[href="${repo}/issues"]`).first().click();
  await page.getByText('The first issue').waitFor();
  await page.getByRole('link', { name: 'New Issue' }).click();
  await page.getByPlaceholder('Title').fill(`Invoice ${round} is late`);
  await page.getByPlaceholder('Leave a comment').fill('It was due on **Monday**.');
  await button('Create Issue').click();
  assert.equal(await page.locator('.render-content strong').first().innerText(), 'Monday');
  await page.getByPlaceholder('Leave a comment').pressSequentially('Paid today.');
  await button('Comment').click();
  await page.locator('.comment-list .render-content', { hasText: 'Paid today.' }).waitFor();
  await page.waitForLoadState();
  await button('Close Issue').click();
  await page.getByText('closed this issue').waitFor();
  await page.locator(`a[href="${repo}/issues"]`).first().click();
  await page.getByRole('link', { name: /Closed/ }).click();
  await page.getByRole('link', { name: `Invoice ${round} is late` }).waitFor();
  await page.getByRole('link', { name: 'demo', exact: true }).first().click();
  await page.getByRole('link', { name: 'README.md' }).first().click();
  await page.waitForURL('**/README.md');
  assert.equal(await page.locator('.markup h1').innerText(), 'demo');
}

async function jupyter(page, app, round = 0) {
  const { keyboard } = page;
  const output = (text) =>
    page.locator('.jp-OutputArea-output:visible', { hasText: text }).waitFor();
  await page.goto(app.url(`/login?next=/lab/workspaces/round${round}`));
  await page.fill('#password_input', PASSWORD);
  await page.click('#login_submit');
  await page.locator('.jp-LauncherCard[data-category=Notebook]').first().click();
  await page.getByText('| Idle').waitFor();
  await page.click('.jp-Cell .cm-content');
  await keyboard.type('total = sum(range(10))');
  await keyboard.press('Shift+Enter');
  await page.locator('.jp-InputPrompt', { hasText: '[1]' }).waitFor();
  await page.locator('.jp-Cell .cm-content').nth(1).click();
  await keyboard.type('print("total", total)');
  await keyboard.press('Shift+Enter');
  await output('total 45');
  await page.locator('.jp-Cell .cm-content').nth(2).click();
  await keyboard.type('total / 0');
  await keyboard.press('Shift+Enter');
  await output('ZeroDivisionError');
  await page.getByRole('menuitem', { name: 'File' }).click();
  await page.locator('.lm-Menu-item', { hasText: 'New Launcher' }).first().click();
  await page.getByTitle('Create a new text file').first().click();
  await page.locator('.jp-FileEditor .cm-content').click();
  await keyboard.type('The total is 45.');
  const saved = page.waitForResponse(
    (response) => /\.txt/.test(response.url()) && response.request().method() === 'PUT',
  );
  await keyboard.press('Control+s');
  await page.click('.jp-Dialog .jp-mod-accept'); // it offers to rename the file
  assert.equal((await (await saved).json()).size, 16);
}

async function wiki(page, app, round = 0) {
  const press = (role, name) => page.getByRole(role, { name, exact: true }).first().click();
  await logIn.wiki(page, app);
  await page.goto(app.url(`/doku.php?id=plan${round}`));
  await page.getByTitle('Create this page').click();
  await page.fill('#wiki__text', '====== Plan ======\nShip on Friday.');
  await press('button', 'Preview');
  await page.locator('.preview', { hasText: 'Ship on Friday.' }).waitFor();
  await press('button', 'Save');
  await page.getByRole('link', { name: 'Edit this page' }).click();
  await page.fill('#wiki__text', '====== Plan ======\nShip on Monday.');
  await page.getByLabel('Edit summary').fill('Postponed');
  await press('button', 'Save');
  await page.getByTitle('Old revisions').click();
  await page.getByText('Postponed').first().waitFor(); // two saves within a second leave only the later one
  await page.goto(app.url(`/doku.php?id=plan${round}`));
  assert.equal(await page.locator('.level1 p').innerText(), 'Ship on Monday.');
  await page.fill('#qsearch__in', 'Plan');
  await page.keyboard.press('Enter');
  await page.waitForURL('**do=search**');
  await press('link', 'Log Out');
  await page.getByRole('button', { name: 'Log In' }).waitFor();
}

export const TASKS = {
  Gitea: { start: startGitea, run: gitea },
  JupyterLab: { start: startJupyter, run: jupyter },
  DokuWiki: { start: startDokuWiki, run: wiki },
};
