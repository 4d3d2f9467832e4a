// Every client of docs/clients.md places an order, by the snippet on that page.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import readline from 'node:readline';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import CDP from 'chrome-remote-interface';
import puppeteer from 'puppeteer-core';
import { bareTab } from '../support/clients.mjs';
import { snippet } from '../support/docs.mjs';
import { Server, mustRun, startProcess, tempFolder, until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const site = await startSite({
  '/': `<title>Shop</title><form method="post" action="/order">
    <label>Item <input name="item"></label><button>Order</button></form>`,
  '/order': ({ body }) =>
    `<p id="receipt">Ordered: ${new URLSearchParams(String(body)).get('item')}</p>`,
});
const shop = site.url('shop.test');
const server = await Server.start();
after(() => server.stop());
await server.identity('shop');
const { key } = await server.api('POST', '/v1/keys', {
  name: 'buyer',
  role: 'agent',
  identities: ['shop'],
});
const newest = async () => (await server.api('GET', '/v1/sessions?limit=1'))[0];

/** The order reached the shop once, and is in the log. Returns the methods that were refused. */
async function assertOrdered(id) {
  const orders = site.requests.splice(0).filter(({ path }) => path === '/order');
  assert.deepEqual(
    orders.map(({ body }) => String(body)),
    ['item=teapot'],
  );
  await server.release(id);
  const log = await server.log(id);
  assert.ok(log.some(({ type, url }) => type === 'navigate' && url === `${shop}order`));
  return log.filter((entry) => entry.refused).map((entry) => entry.method);
}

async function order(heading, url, { cwd = here('.'), changes } = {}) {
  const input = snippet('clients.md', heading, { 'https://shop.example/': shop, ...changes });
  const options = { cwd, input, env: { VITRINE_CDP_URL: url } };
  const printed = await mustRun(process.execPath, ['--input-type=module'], options);
  assert.match(printed, /^Ordered: teapot$/m);
  assert.deepEqual(await assertOrdered((await newest()).id), []);
}

const connectUrl = async () => (await server.create({}, key)).connectUrl;

test('the table gives the versions that are tested', () => {
  const table = fs.readFileSync(here('../../docs/clients.md'), 'utf8');
  for (const [name, folder] of Object.entries({
    Playwright: '../node_modules/playwright-core',
    Puppeteer: '../node_modules/puppeteer-core',
    'chrome-remote-interface': 'node_modules/chrome-remote-interface',
    'Playwright MCP': 'node_modules/@playwright/mcp',
    'Stagehand 3': 'node_modules/stagehand3',
  })) {
    const { version } = JSON.parse(fs.readFileSync(here(`${folder}/package.json`)));
    assert.match(table, new RegExp(`^\\| \\[${name}\\]\\S+ \\| ${version} `, 'm'));
  }
});

test('Playwright, by a connect URL, its http form, and the http form of /connect', async () => {
  const options = { cwd: here('..') };
  await order('Playwright', await connectUrl(), options);
  await order('Playwright', (await connectUrl()).replace('ws', 'http'), options);
  await order('Playwright', `${server.url}/connect?apiKey=${key}&identity=shop`, options);
});

test('Puppeteer, by a URL in the style of browserless', () =>
  order('Puppeteer', `ws://127.0.0.1:${server.port}?token=${key}&timeout=60000`, {
    cwd: here('..'),
  }));

test('chrome-remote-interface', async () => order('chrome-remote-interface', await connectUrl()));

test('chrome-remote-interface opens, drives and closes a tab from the root', async (t) => {
  const session = await server.create({}, key);
  t.after(() => server.release(session.id));
  const token = session.connectUrl.split('/').at(-1);
  const bare = { host: '127.0.0.1', port: server.port };
  await assert.rejects(CDP(bare), /token is needed/);
  const alterPath = (path) => `${path}${path.includes('?') ? '&' : '?'}token=${token}`;
  const options = { ...bare, alterPath };
  assert.match((await CDP.Version(options)).Browser, /Chrome\//);
  const tab = await CDP.New({ ...options, url: `${shop}?a=1&b=2` });
  const client = await CDP({ target: tab.webSocketDebuggerUrl });
  const search = () => client.Runtime.evaluate({ expression: 'location.search' });
  await until(async () => (await search()).result.value === '?a=1&b=2', 'the page');
  await client.close();
  await CDP.Activate({ ...options, id: tab.id });
  await CDP.Close({ ...options, id: tab.id });
  await until(async () => (await CDP.List(options)).length === 1, 'the tab to close');
});

test('Stagehand 3', async () =>
  order('Stagehand 3', await connectUrl(), {
    changes: { '@browserbasehq/stagehand': 'stagehand3' },
  }));

test('Playwright MCP', async (t) => {
  const changes = { '127.0.0.1:9444': `127.0.0.1:${server.port}`, KEY: key };
  const { mcpServers } = JSON.parse(snippet('clients.md', 'Playwright MCP', changes));
  const program = here('node_modules/@playwright/mcp/cli.js'); // what npx would run
  const mcp = startProcess(process.execPath, [program, ...mcpServers.browser.args.slice(1)], {
    cwd: tempFolder(),
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  t.after(() => mcp.kill());
  const lines = readline.createInterface(mcp.stdout)[Symbol.asyncIterator]();
  const send = (message) => mcp.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  let id = 0;
  const ask = async (method, params) => {
    send({ id: ++id, method, params });
    for (;;) {
      const reply = JSON.parse((await lines.next()).value);
      if (reply.method) continue;
      assert.ok(reply.result && !reply.result.isError, JSON.stringify(reply));
      return reply.result;
    }
  };
  const tool = async (name, args = {}) =>
    (await ask('tools/call', { name, arguments: args })).content[0].text;
  const clientInfo = { name: 'test', version: '1' };
  await ask('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
  send({ method: 'notifications/initialized' });

  await tool('browser_navigate', { url: shop });
  const snapshot = await tool('browser_snapshot');
  const find = (element) => ({ element, target: snapshot.match(`${element}.*ref=(\\w+)`)[1] });
  await tool('browser_type', { ...find('textbox "Item"'), text: 'teapot' });
  await tool('browser_click', find('button "Order"'));
  await until(async () => /Ordered: teapot/.test(await tool('browser_snapshot')), 'the receipt');
  const session = await newest();
  await tool('browser_close');
  mcp.stdin.end();
  await once(mcp, 'exit');
  assert.equal((await server.sealed(session.id)).endReason, 'clientClosed');
  assert.deepEqual(await assertOrdered(session.id), []);
});

test("Chrome's DevTools shows the page, and its console places the order", async (t) => {
  const session = await server.create({}, key);
  const agent = await bareTab(session.connectUrl);
  await agent.send('Page.navigate', { url: shop }, agent.tab);

  const chrome = await puppeteer.launch({
    executablePath: (await mustRun('sh', ['-c', 'command -v chromium'])).trim(),
    defaultViewport: { width: 1280, height: 800 },
    args: [
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      ...(process.getuid() === 0 ? ['--no-sandbox'] : []), // the developer's browser, not a session's
    ],
  });
  t.after(() => chrome.close());
  const page = await chrome.newPage();
  const address = snippet('clients.md', 'Chrome DevTools', {
    '127.0.0.1:9444/devtools/browser/TOKEN': session.connectUrl.replace('ws://', ''),
  });
  await page.goto(address.trim());
  const tree = () =>
    page.$$eval('>>> .webkit-html-tag', (tags) => tags.map((tag) => tag.textContent).join(''));
  await until(async () => /form.*order/.test(await tree()), 'the form in the Elements panel');
  if (process.env.VITRINE_SCREENSHOTS)
    await page.screenshot({ path: `${process.env.VITRINE_SCREENSHOTS}/devtools.png` });
  await page.goto(`${address.trim()}&panel=console`);
  const prompt = await until(() => page.$('>>> #console-prompt'), 'the console');
  const script = `window.sent ??= [document.forms[0].item.value = 'teapot', document.forms[0].submit()];`;
  // The prompt takes no input until its editor has loaded.
  await until(async () => {
    await prompt.click().catch(() => {});
    await page.keyboard.sendCharacter(script);
    await page.keyboard.press('Enter');
    return agent.evaluate('window.receipt?.textContent').catch(() => {});
  }, 'the receipt');
  assert.ok((await assertOrdered(session.id)).includes('Target.setRemoteLocations'));
});
