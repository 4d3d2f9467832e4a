// An MCP client's requests may each reach another node.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { until } from '../support/server.mjs';
import { Agent } from '../support/tools.mjs';
import { newFleet } from './nodes.mjs';

const fleet = newFleet();
const [a, b] = await Promise.all([fleet.start('a'), fleet.start('b')]);
after(() => fleet.stop());
await until(
  async () => (await b.api('GET', '/v1/nodes')).find(({ name }) => name === 'a')?.hasRoom,
  'node a',
);

const post = (node, method, params, headers) =>
  node.request('POST', '/mcp', { body: { jsonrpc: '2.0', id: 1, method, params }, headers });
const agentOn = (node, headers) =>
  new Agent(
    async (name, args) =>
      (await post(node, 'tools/call', { name, arguments: args }, headers)).body.result,
  );

test("any node finds a client's browser, by the client's id or the session's", async () => {
  const headers = {
    'mcp-session-id': (await post(a, 'initialize', {})).headers.get('mcp-session-id'),
  };
  const shown = await agentOn(b, headers).call('navigate', { url: 'data:text/html,<h1>Mine</h1>' });
  const session = /session (a-\w+)/.exec(shown)[1];
  assert.match(await agentOn(a, headers).call('snapshot'), /Mine/);
  assert.match(await agentOn(b).call('snapshot', { session }), /Mine/);
  assert.match(
    JSON.stringify(await b.api('POST', `/v1/sessions/${session}/tools/browser_read`)),
    /# Mine/,
  );
  assert.equal((await b.fetch('DELETE', '/mcp', { headers })).status, 200);
  assert.equal((await a.sealed(session)).endReason, 'clientClosed');
});
