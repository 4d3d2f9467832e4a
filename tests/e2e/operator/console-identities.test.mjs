// The console's pages for identities: policies, saved logins and secrets.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { launchOperator, openConsole, screenshots } from '../../support/console.mjs';
import { BIN, mustRun, Server, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

let server, browser;
before(async () => {
  [server, browser] = await Promise.all([Server.start(), launchOperator()]);
});
after(() => Promise.all([browser.close(), server.stop()]));

const open = (t, hash, key) => openConsole(t, browser, server, { hash, key });
const button = (within, name) => within.getByRole('button', { name, exact: true });
const confirm = (page, name) => button(page.getByRole('dialog'), name).click();
const stored = (name, rest = '') => server.api('GET', `/v1/identities/${name}${rest}`);
const keyOf = async (role) => (await server.api('POST', '/v1/keys', { name: role, role })).key;

test('the commands that the console shows on empty pages work', async (t) => {
  const page = await open(t, '#/identities');
  const cwd = tempFile('agent.mjs', 'new URL(process.env.VITRINE_CDP_URL)').replace(
    'agent.mjs',
    '',
  );
  const runShown = async (start) => {
    const command = await page.locator('pre', { hasText: start }).textContent();
    const env = {
      VITRINE_DATA: server.data,
      PATH: `${BIN.replace(/\/[^/]+$/, '')}:${process.env.PATH}`,
    };
    await mustRun('sh', ['-c', command], { cwd, env });
    await page.reload();
  };
  await screenshots(page, 'identities-empty');
  await runShown('vitrine identity apply');
  await page.getByRole('link', { name: 'reader' }).waitFor();
  await page.getByRole('link', { name: 'History' }).click();
  await runShown('vitrine run');
  await page.getByRole('cell', { name: 'default' }).waitFor();
});

test('every template makes an identity, which never replaces another', async (t) => {
  const page = await open(t, '#/identities');
  const create = async (name, index) => {
    await page.getByRole('link', { name: 'Identities', exact: true }).click();
    await button(page, 'New identity…').click();
    await page.getByLabel('Name').fill(name);
    await page.getByLabel('Hosts that').fill('a.test, *.b.test');
    await page.getByLabel('Template').selectOption({ index });
    await confirm(page, 'Create');
  };
  for (const index of [0, 1, 2, 3]) {
    await create(`made-${index}`, index);
    await page.getByRole('heading', { name: `made-${index}` }).waitFor();
    assert.deepEqual((await stored(`made-${index}`)).egress.allow, ['a.test', '*.b.test']);
  }
  await button(page, 'Delete…').click();
  await confirm(page, 'Delete');
  await page.getByRole('link', { name: 'made-2' }).waitFor();
  assert.equal((await server.request('GET', '/v1/identities/made-3')).status, 404);
  await screenshots(page, 'identities');
  await create('made-0', 3);
  await page.getByRole('alert').filter({ hasText: 'already' }).waitFor();
  assert.equal((await stored('made-0')).profile.persist, true);
});

test('a mistake is marked on its line as one types, and unsaved text is kept', async (t) => {
  const original = await server.identity('edited');
  const page = await open(t, '#/identities/edited');
  const editor = page.getByLabel('Policy as JSON');
  const rules = (second) =>
    `{\n"name": "edited",\n"requests": [\n{"url": "a.test/*", "action": "allow"},\n{"url": "a.test/[x]",\n${second}}\n]\n}`;
  for (const [text, line, message] of [
    [rules('"action" "block"'), '"action" "block"}', 'not valid JSON'],
    [rules('"methods": []'), '{"url": "a.test/[x]",', '"action" is missing'],
    ['{\n"name": "other"\n}', '"name": "other"', 'make them agree'],
    ['{\n"egress": {\n"allow": [\n"a.test",\n"not a host"\n]}}', '"not a host"', 'egress.allow[1]'],
    [rules('"actoin": "block"'), '"actoin": "block"}', 'did you mean "action"'],
  ]) {
    await editor.fill(text);
    const marked = page.locator('.faulty', { hasText: message });
    assert.equal(await marked.locator('> span').textContent(), line);
  }
  await screenshots(page, 'identity-mistake');
  await button(page, 'Save').click();
  await page.getByText('the policy was refused').waitFor();

  await editor.fill(rules('"action": "block"'));
  await page.locator('.faulty').waitFor({ state: 'detached' });
  assert.deepEqual(await stored('edited'), original);
  await page.getByRole('link', { name: 'All identities' }).click();
  const asksBeforeClosing = () =>
    page.evaluate(() => !dispatchEvent(new Event('beforeunload', { cancelable: true })));
  assert.ok(await asksBeforeClosing());
  await page.getByRole('row').filter({ hasText: 'Not saved' }).getByRole('link').click();
  assert.equal(await editor.inputValue(), rules('"action": "block"'));

  await server.identity('edited', { limits: { sessions: 3 } });
  await button(page, 'Save').click();
  await page.getByRole('dialog').getByText('"sessions": 3').waitFor();
  await confirm(page, 'Replace');
  await page.getByText('Saved', { exact: true }).waitFor();
  assert.equal((await stored('edited')).requests[1].action, 'block');
  assert.ok(!(await asksBeforeClosing()));

  await editor.fill('{"limits": {"sessions": 2}}');
  await button(page, 'Save').click();
  await until(async () => (await stored('edited')).limits?.sessions === 2, 'the second save');
  await page.getByText('Saved', { exact: true }).waitFor();
  await editor.fill('nonsense');
  await button(page, 'Discard…').click();
  await confirm(page, 'Discard');
  await until(async () => (await editor.inputValue()).includes('"sessions": 2'), 'the stored text');
});

test('cookies are imported with skipped lines named, rolled back, and secrets set', async (t) => {
  const secrets = { password: { origins: ['https://shop.test'], fields: ['password'] } };
  await server.identity('kept', { cookies: { keep: ['shop.test'] }, secrets });
  const page = await open(t, '#/identities/kept');
  const line = (host, name) => `${host}\tFALSE\t/\tFALSE\t0\t${name}\tvalue\n`;
  const pick = (text) =>
    page.getByLabel('Import cookies').setInputFiles(tempFile('cookies.txt', text));
  await pick('');
  await page.getByRole('alert').waitFor();
  await pick(line('shop.test', 'first'));
  await page.getByText('Imported 1 cookie as version 1').waitFor();
  await pick(line('shop.test', 'second') + line('other.test', '<b>stray'));
  await page.getByText(/line 2: <b>stray: .*cookies\.keep/).waitFor();
  await button(page, 'Roll back to version 1').click();
  await confirm(page, 'Roll back');
  await page.getByText('Rollback to 1 by admin').waitFor();
  assert.deepEqual(
    (await stored('kept', '/cookies')).map(({ name }) => name),
    ['first'],
  );

  await page.getByText('No value').waitFor();
  await button(page, 'Set password').click();
  await page.getByLabel('Value').fill('hunter2-secret');
  await confirm(page, 'Set');
  await button(page, 'Delete password').waitFor();
  assert.deepEqual(await stored('kept', '/secrets'), [{ name: 'password', used: true }]);
  await screenshots(page, 'identity');
  await button(page, 'Delete password').click();
  await confirm(page, 'Delete');
  await page.getByText('No value').waitFor();
});

test('an operator may log in as an identity, and an auditor may only read', async (t) => {
  const site = await startSite();
  await server.identity('staffed', { profile: { persist: true } });
  let page;
  for (const [role, offered] of [
    ['auditor', []],
    ['operator', ['Pause…', 'Log in as this identity']],
  ]) {
    page = await open(t, '#/identities/staffed', await keyOf(role));
    await page.getByText('Nothing saved yet').waitFor();
    assert.deepEqual(await page.locator('main :is(button, label)').allTextContents(), offered);
    assert.ok(!(await page.getByLabel('Policy as JSON').isEditable()));
  }
  await button(page, 'Log in as this identity').click();
  await page.getByLabel('Start address').fill(site.url('shop.test', '/login'));
  await confirm(page, 'Start');
  await page.waitForURL(/#\/sessions\//);
  const session = await server.get(page.url().split('/').at(-1));
  assert.deepEqual([session.identity, session.key, session.login], ['staffed', 'operator', true]);
  await until(() => site.seen('/login').length, 'the start address');
});
