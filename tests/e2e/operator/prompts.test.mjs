// What a person meets in a takeover besides the page itself, and links that give such a takeover.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openPage, refusedUpgrade } from '../../support/clients.mjs';
import { launchOperator, openConsole, screenshots } from '../../support/console.mjs';
import { Server, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const PASSWORD = 'only the person knows';
const BASIC = Buffer.from(`clerk:${PASSWORD}`).toString('base64');
const ROWS = ['file', 'date', 'colour', 'words', 'passkey', 'slider'];
const site = await startSite({
  '/form': `<!doctype html><title>Form</title><style>body { margin: 0; height: 3000px }
    body > :not(script) { display: block; box-sizing: border-box; width: 100%; height: 100px; margin: 0; font-size: 40px }</style>
    <input id=file type=file><input id=date type=date aria-label=Due><input id=colour type=color aria-label=Ink>
    <input id=words value="INV-42 ü"><button id=passkey>Passkey</button><input id=slider type=range value=0>
    <script>
      const tell = (name, value) => fetch('/told?' + new URLSearchParams({ name, value }));
      oninput = async ({ target }) => tell(target.id, target.files ? await target.files[0].text() : target.value);
      onpaste = () => tell('paste', 'seen');
      onscroll = () => tell('scrolled', true);
      passkey.onclick = () => navigator.credentials.get({ publicKey: { challenge: new Uint8Array(16) } })
        .catch((error) => tell('passkey', error.name));
    </script>`,
  '/private': (request, response) => {
    if (request.headers.authorization === `Basic ${BASIC}`) return '<title>Inside</title>';
    response.writeHead(401, { 'www-authenticate': 'Basic realm="Staff"' }).end('No');
  },
  '/app': (request) =>
    `<iframe sandbox="allow-same-origin allow-scripts" width=800 height=700 src="${request.query.get('link')}"></iframe>`,
});
const config = { frameOrigins: [site.url('localhost', '')] };
let server = await Server.start({ config });
const browser = await launchOperator();
after(() => Promise.all([browser.close(), server.stop()]));
await server.identity('clerk', { uploads: { types: ['.txt'] } });
await server.identity('sealed', {
  clipboard: { allow: false },
  browser: { engine: 'full' },
  egress: { allow: ['localhost'], hosts: { localhost: '127.0.0.1' } },
});

const button = (page, name) => page.getByRole('button', { name, exact: true });
const see = (page, text) => page.getByText(text).first().waitFor();
const wasTold = (name, value) =>
  site
    .seen('/told')
    .some(
      ({ query }) =>
        query.get('name') === name && (value === undefined || query.get('value') === value),
    );
const told = (name, value) => until(() => wasTold(name, value), `${name}: ${value}`);
const link = (id, body, key) => server.api('POST', `/v1/sessions/${id}/links`, body, key);
const tokenOf = ({ url }) => url.split('#')[1];

async function agentAtForm(t, identity = 'clerk', host = 'erp.test') {
  const session = await openPage(t, server, { identity, keepAlive: true });
  await session.page.goto(site.url(host, '/form'));
  site.requests.length = 0;
  return session;
}

async function take(page) {
  await button(page, 'Take control').click();
  await button(page, 'Copy text').waitFor();
}

/** Where a row of the form is in the picture. */
async function placeOf(page, row, part = 0.5) {
  const { x, y, width } = await page.locator('.picture canvas').boundingBox();
  return [x + part * width, y + ((100 * ROWS.indexOf(row) + 50) * width) / 1280];
}
const press = async (page, row) => page.mouse.click(...(await placeOf(page, row)));

test('a person attaches a file, picks a date and a colour, copies text and gives a password', async (t) => {
  const { id, page: agent } = await agentAtForm(t);
  const permissions = ['clipboard-read', 'clipboard-write'];
  const page = await openConsole(t, browser, server, { hash: `#/sessions/${id}`, permissions });
  await take(page);
  await press(page, 'file');
  await page.getByLabel('File', { exact: true }).setInputFiles(tempFile('run.exe', 'MZ'));
  await button(page, 'OK').click();
  await see(page, 'the upload was refused');
  await screenshots(page, 'prompt-file');
  await page.getByLabel('File', { exact: true }).setInputFiles(tempFile('note.txt', 'a note'));
  await button(page, 'OK').click();
  await told('file', 'a note');

  for (const [row, label, value] of [
    ['date', 'Due', '2027-03-17'],
    ['colour', 'Ink', '#12ab34'],
  ]) {
    await page.getByRole('alertdialog').waitFor({ state: 'detached' });
    await press(page, row);
    await page.getByLabel(label).fill(value);
    await button(page, 'OK').press('Enter');
    await told(row, value);
  }
  await page.getByRole('alertdialog').waitFor({ state: 'detached' });
  await press(page, 'words');
  await page.keyboard.press('Control+a');
  await until(
    async () => (await server.log(id, 'command')).some(({ keys }) => keys === 'Control+a'),
    'the selection',
  );
  await page.keyboard.press('Control+c');
  await see(page, 'Copied 8 characters');
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), 'INV-42 ü');
  assert.ok(!wasTold('paste'), 'the page saw the clipboard');

  await page.getByLabel('Address', { exact: true }).fill(site.url('erp.test', '/private'));
  await page.keyboard.press('Enter');
  await see(page, 'which says: Staff');
  await screenshots(page, 'prompt-password');
  await page.getByLabel('User name').fill('clerk');
  await page.getByLabel('Password', { exact: true }).fill(PASSWORD);
  await page.keyboard.press('Enter');
  await button(page, 'Inside').waitFor();
  await button(page, 'Hand back').click();

  const response = await agent.reload();
  assert.equal(response.status(), 200);
  assert.match((await response.request().allHeaders()).authorization, /^Basic \*+$/);
  await server.release(id);
  const acts = (await server.log(id)).filter(
    ({ type, actor }) => actor === 'operator' && /^(upload|select|attach|copy)$/.test(type),
  );
  assert.deepEqual(
    acts.map(({ type, text, characters }) => text ?? characters ?? type),
    ['upload', 'upload', 'attach', 'note.txt', '2027-03-17', '#12ab34', 8],
  );
  const kept = `${await server.bytes(`/v1/sessions/${id}/actions`)}${await server.bytes(`/v1/sessions/${id}/archive?format=har`)}`;
  assert.ok(!kept.includes(PASSWORD) && !kept.includes(BASIC));
});

test('a passkey prompt ends with a message unless a client has an authenticator, and a policy can forbid copying', async (t) => {
  const { id, page: agent } = await agentAtForm(t, 'sealed', 'localhost');
  const page = await openConsole(t, browser, server, { hash: `#/sessions/${id}` });
  await take(page);
  await press(page, 'passkey');
  await see(page, 'This browser has no passkeys');
  await told('passkey', 'NotAllowedError');
  await button(page, 'OK').click();
  await page.getByRole('alertdialog').waitFor({ state: 'detached' });
  await press(page, 'words');
  await page.keyboard.type('!');
  await told('words', 'INV-42 ü!');
  await button(page, 'Copy text').click();
  await see(page, 'text cannot be copied out');
  assert.match((await server.log(id, 'copy'))[0].refused, /clipboard.allow/);
  await button(page, 'Hand back').click();

  const cdp = await agent.context().newCDPSession(agent);
  await cdp.send('WebAuthn.enable');
  await cdp.send('WebAuthn.addVirtualAuthenticator', {
    options: { protocol: 'ctap2', transport: 'usb' },
  });
  const create = async () => {
    const id = new Uint8Array(16);
    const user = { id, name: 'a', displayName: 'a' };
    const publicKey = {
      challenge: id,
      rp: { name: 'a' },
      user,
      pubKeyCredParams: [{ type: 'public-key', alg: -7 }],
    };
    return (await navigator.credentials.create({ publicKey })).type;
  };
  await agent.bringToFront();
  assert.equal(await agent.evaluate(create), 'public-key');
});

test('on a phone, the holder of a link taps, types, drags and scrolls, until the link is revoked', async (t) => {
  const { id, page: agent } = await agentAtForm(t);
  const made = await link(id, { control: true });
  const phone = {
    key: null,
    hash: `view#${tokenOf(made)}`,
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    isMobile: true,
  };
  const page = await openConsole(t, browser, server, phone);
  await take(page);
  await page.touchscreen.tap(...(await placeOf(page, 'words')));
  await button(page, 'Keyboard').tap();
  await page.evaluate(() =>
    document.activeElement.dispatchEvent(
      new InputEvent('beforeinput', { inputType: 'deleteContentBackward', cancelable: true }),
    ),
  );
  await page.keyboard.insertText('ö');
  await told('words', 'INV-42 ö');

  const cdp = await page.context().newCDPSession(page);
  async function swipe(from, to, restSeconds) {
    const touch = (type, at, later) =>
      cdp.send('Input.dispatchTouchEvent', {
        type,
        touchPoints: at ? [{ x: at[0], y: at[1] }] : [],
        timestamp: Date.now() / 1000 + later,
      });
    await touch('touchStart', from, -restSeconds);
    await touch('touchMove', to, restSeconds ? 0 : -0.3);
    await touch('touchEnd', null, 0);
  }
  await swipe(await placeOf(page, 'slider', 0.01), await placeOf(page, 'slider', 0.999), 1);
  await told('slider', '100');
  await swipe(await placeOf(page, 'passkey'), await placeOf(page, 'file'), 0);
  await told('scrolled');
  await screenshots(page, 'link');

  await server.api('DELETE', `/v1/sessions/${id}/links/${made.id}`);
  await see(page, 'this link has expired or been revoked');
  assert.equal(await agent.title(), 'Form');
  const people = (await server.log(id)).filter(({ actor }) => actor === 'operator');
  assert.deepEqual([...new Set(people.map(({ key }) => key))], [`link:${made.id}`]);
  assert.match(
    await server.mustCli(['audit']),
    new RegExp(`Made the control link ${made.id}[^]*Revoked the link ${made.id}`),
  );
});

test("Browserbase's full-screen URL can be framed by the listed origins alone", async (t) => {
  const { id } = await agentAtForm(t);
  const ask = async () =>
    (await server.api('GET', `/v1/sessions/${id}/debug`)).debuggerFullscreenUrl;
  const url = await ask();
  assert.equal(await ask(), url);
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(site.url('localhost', `/app?link=${encodeURIComponent(url)}`));
  const frame = page.frameLocator('iframe');
  await take(frame);
  await press({ locator: (what) => frame.locator(what), mouse: page.mouse }, 'date');
  await frame.getByLabel('Due').fill('2027-01-02');
  await button(frame, 'OK').click();
  await told('date', '2027-01-02');
  const refusal = page.waitForEvent('console', (message) =>
    message.text().includes('frame-ancestors'),
  );
  await page.goto(site.url('127.0.0.1', `/app?link=${encodeURIComponent(url)}`));
  await refusal;
});

test('a link opens nothing else, outlasts a restart, and ends with its time and its key', async () => {
  const { key } = await server.api('POST', '/v1/keys', { name: 'desk', role: 'operator' });
  const [{ id }, other] = [await server.create({ keepAlive: true }), await server.create()];
  const [view, control] = [await link(id, {}), await link(id, { control: true }, key)].map(tokenOf);
  const status = async (token, method, route, body) =>
    (await server.request(method, route, { key: token, body })).status;
  const own = `/v1/sessions/${id}`;
  for (const route of [
    own,
    '/v1/sessions',
    `${own}/actions`,
    `${own}/files`,
    `${own}/debug`,
    '/v1/sign-in',
  ])
    assert.equal(await status(control, 'GET', route), 403, route);
  for (const route of [own, `${own}/links`, '/v1/sessions', '/v1/sign-in'])
    assert.equal(await status(control, 'POST', route, {}), 403, route);
  assert.equal(await status(control, 'GET', `/v1/sessions/${other.id}/control`), 404);
  assert.equal(await status(view.replace('.view.', '.control.'), 'GET', `${own}/control`), 401);
  assert.equal(await status(view, 'POST', `${own}/control`, { action: 'take' }), 403);
  assert.equal(
    await status(control, 'POST', `${own}/control`, { action: 'navigate', url: 'a.test' }),
    403,
  );
  assert.equal(
    (await refusedUpgrade(`ws://127.0.0.1:${server.port}/connect?token=${control}`)).status,
    403,
  );
  await server.api('POST', `${own}/control`, { action: 'take' });
  assert.equal(
    await status(control, 'POST', `${own}/control`, { action: 'take', force: true }),
    409,
  );
  await server.identity('tools', { cdp: { allow: false } });
  const agent = await server.api('POST', '/v1/keys', {
    name: 'bot',
    role: 'agent',
    identities: ['tools'],
  });
  const confined = await server.create({ identity: 'tools' }, agent.key);
  assert.equal(
    await status(agent.key, 'POST', `/v1/sessions/${confined.id}/links`, { control: true }),
    403,
  );

  const brief = tokenOf(await link(id, { expiresIn: 2 }));
  await server.api('GET', '/v1/sessions');
  await server.stop('SIGKILL');
  server = await Server.start({ config, data: server.data });
  assert.equal(await status(control, 'GET', `${own}/control`), 200);
  await server.api('DELETE', '/v1/keys/desk');
  assert.equal(await status(control, 'GET', `${own}/control`), 404);
  await until(async () => (await status(brief, 'GET', `${own}/control`)) === 404, 'the expiry');
  assert.equal(await status(view, 'GET', `${own}/control`), 200);
});
