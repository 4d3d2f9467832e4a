// The scenarios of the MCP conformance suite that apply to a server which has only tools.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { after, test } from 'node:test';
import { Server, run, tempFolder } from '../support/server.mjs';

const server = await Server.start({ args: ['--pool', '0'] });
after(() => server.stop());

// The suite cannot send a key, so a proxy adds it.
const proxy = http.createServer((request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${server.key}` };
  request.pipe(
    http.request(server.url + request.url, { method: request.method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    ),
  );
});
await once(proxy.unref().listen(0, '127.0.0.1'), 'listening');

const program = new URL('node_modules/.bin/conformance', import.meta.url).pathname;
const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
const SCENARIOS = [
  'server-initialize',
  'ping',
  'tools-list',
  'dns-rebinding-protection',
  'server-stateless',
  'caching',
  'http-header-validation',
];
const NEEDS_FIXTURE =
  /does not list the diagnostic tool|^(prompts|resources)\S* returned JSON-RPC error -32601/;
for (const scenario of SCENARIOS)
  test(scenario, async (t) => {
    const { all } = await run(
      process.execPath,
      [program, 'server', '--url', url, '--scenario', scenario],
      { cwd: tempFolder() },
    );
    const [summary, failed] = /Passed: [1-9]\d*\/\d+, (\d+) failed/.exec(all) ?? assert.fail(all);
    const causes = [...all.matchAll(/^ +Error: (.*)/gm)].map((match) => match[1]);
    t.diagnostic(summary);
    assert.equal(causes.filter((cause) => NEEDS_FIXTURE.test(cause)).length, Number(failed), all);
  });
