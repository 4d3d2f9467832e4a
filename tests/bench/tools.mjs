// The tools beside Playwright MCP: tokens and time, for the same pages and the same tasks.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { BIN, Server, tempFile, tempFolder } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { TASKS } from '../support/tasks.mjs';
import { Agent, TOOL_TASKS } from '../support/tools.mjs';
import { CHROMIUM } from './contenders.mjs';
import { QUICK, summarize, takeTurns, time, timing } from './measure.mjs';
import { compare } from './table.mjs';

const MANUAL = process.env.PYTHON_DOCS ?? '/usr/share/doc/python3.11/html';
const clients = new URL('../clients/', import.meta.url);
assert.ok(
  fs.existsSync(MANUAL),
  "install Debian's python3.11-doc, or name its html folder in PYTHON_DOCS",
);
assert.ok(
  fs.existsSync(new URL('node_modules', clients)),
  'run `make test-clients` first, which installs the peer',
);
const require = createRequire(clients);
const { Client } = require('@modelcontextprotocol/client');
const { StdioClientTransport } = require('@modelcontextprotocol/client/stdio');
const { countTokens } = require('gpt-tokenizer/encoding/o200k_base');

const ROUNDS = Number(process.env.ROUNDS ?? (QUICK ? 1 : 5));
const PEER = 'Playwright MCP';
const server = await Server.start();
await server.identity('model');
const launchOptions = {
  executablePath: CHROMIUM,
  headless: true,
  args: ['--host-resolver-rules=MAP *.test 127.0.0.1'],
};
const config = tempFile(
  'mcp.json',
  JSON.stringify({ browser: { browserName: 'chromium', isolated: true, launchOptions } }),
);
const COMMANDS = {
  Vitrine: {
    command: BIN,
    args: ['mcp', '--identity', 'model'],
    env: { VITRINE_DATA: server.data },
  },
  [PEER]: {
    command: process.execPath,
    args: [
      new URL('node_modules/@playwright/mcp/cli.js', clients).pathname,
      '--config',
      config,
      '--no-sandbox',
    ],
    cwd: tempFolder(),
  },
};

/** The browser has started before `work` begins. */
async function connected(name, work) {
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(new StdioClientTransport(COMMANDS[name]));
  const agent = new Agent((tool, args) => client.callTool({ name: tool, arguments: args }));
  await agent.call('snapshot');
  await server.warm();
  agent.texts.length = 0;
  const result = await work(agent, client);
  await agent.call('close');
  await client.close();
  return result;
}

async function measure(title, work, rounds) {
  const samplers = Object.keys(COMMANDS).map((name) => [name, () => connected(name, work)]);
  const results = await takeTurns(Object.fromEntries(samplers), rounds, rounds > 1 ? 1 : 0);
  for (const [unit, format] of [
    ['tokens', ({ median }) => `${median}`],
    ['time', timing],
  ]) {
    const [ours, peer] = Object.values(results).map((all) =>
      summarize(all.map((one) => one[unit])),
    );
    if (ours.median)
      compare(`${title}: ${unit}`, format, ours, 'at most half', {
        name: PEER,
        value: peer,
        atMost: 0.5,
      });
  }
}

await measure(
  'the list of tools',
  async (_, client) => ({
    tokens: countTokens(
      JSON.stringify((await client.listTools()).tools) + (client.getInstructions() ?? ''),
    ),
  }),
  1,
);

const TYPES = { css: 'text/css', svg: 'image/svg+xml' };
const site = await startSite(
  new Proxy(
    {},
    {
      get: (_, path) => (_request, response) => {
        const type = TYPES[path.split('.').at(-1)];
        if (type) response.setHeader('content-type', type);
        return fs.existsSync(MANUAL + path) ? fs.readFileSync(MANUAL + path) : '';
      },
    },
  ),
);
for (const page of ['index', 'json', 'functions'])
  await measure(
    `a whole snapshot of ${page}.html`,
    async (agent) => {
      await agent.call('navigate', { url: site.url('a.test', `/library/${page}.html`) });
      let text = '';
      const ms = await time(async () => {
        text = await agent.call('snapshot');
        const pages = Number(/This is page 1 of (\d+)/.exec(text)?.[1] ?? 1);
        for (let next = 2; next <= pages; next++)
          text += await agent.call('snapshot', { page: next });
      });
      console.log(
        `${page}.html: ${text.match(/- '?(link|button|textbox|searchbox|combobox)\b.*\[ref=/g).length} controls`,
      );
      return { tokens: countTokens(text), time: ms };
    },
    ROUNDS,
  );

for (const [name, run] of Object.entries(TOOL_TASKS)) {
  const app = await TASKS[name].start();
  let round = 0;
  await measure(
    `a task on ${name}`,
    async (agent) => {
      agent.texts.push('');
      const ms = await time(() => run(agent, app, round++));
      return { tokens: countTokens(agent.texts.join('')), time: ms };
    },
    ROUNDS,
  );
  app.stop();
}
await server.stop();
