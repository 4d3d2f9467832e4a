// The OpenAPI document, checked against the routes and the replies of a real server.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Validator } from '@seriousme/openapi-schema-validator';
import Ajv from 'ajv/dist/2020.js';
import { bareTab, refusedUpgrade } from '../../support/clients.mjs';
import { routesOf } from '../../support/routes.mjs';
import { Server, mustRun, tempFile, until } from '../../support/server.mjs';

const server = await Server.start();
after(() => server.stop());
const document = await server.api('GET', '/openapi.json');
const routes = await routesOf(server);
const operations = Object.entries(document.paths).flatMap(([path, item]) =>
  Object.entries(item).map(([method, operation]) => ({
    path,
    method: method.toUpperCase(),
    ...operation,
  })),
);

test('the document is valid OpenAPI 3.1, and names this server', async () => {
  const validator = new Validator();
  assert.deepEqual(await validator.validate(structuredClone(document)), { valid: true });
  assert.equal(validator.version, '3.1');
  assert.deepEqual(document.servers, [{ url: server.url }]);
  assert.equal(new Set(operations.map(({ operationId }) => operationId)).size, operations.length);
});

const NO_ROUTE = /^(there is no such route|this route does not take|this is a WebSocket address)/;

/** The message with which the server refuses a request that names nothing real, or ''. */
async function refusalOf(method, path, key) {
  const address = path.replaceAll('*', 'none');
  if (method === 'WS') {
    const url = `ws://127.0.0.1:${server.port}${address}?identity=none`;
    const headers = key ? { authorization: `Bearer ${key}` } : {};
    return (await refusedUpgrade(url, { headers })).message;
  }
  const body = method === 'GET' ? undefined : 'not JSON';
  const response = await server.fetch(method, address, { key, body });
  const text = await response.text();
  const refusal = response.ok ? { message: '' } : JSON.parse(text);
  return (refusal.jsonrpc ? refusal.error : refusal).message;
}

test('the server has each route of the document, and accepts exactly its roles', async () => {
  const keys = {};
  for (const role of ['agent', 'operator', 'auditor', 'admin'])
    keys[role] = (await server.mustCli(['key', 'create', `any-${role}`, '--role', role])).trim();
  for (const { method, path, roles } of routes) {
    const route = `${method} ${path}`;
    const needsKey = /^an API key is needed/.test(await refusalOf(method, path, null));
    assert.equal(needsKey, roles.length > 0, route);
    for (const [role, key] of Object.entries(keys)) {
      const refusal = await refusalOf(method, path, key);
      assert.doesNotMatch(refusal, NO_ROUTE, route);
      const accepted = !refusal.startsWith('a key with the role');
      assert.equal(accepted, !needsKey || roles.includes(role), `${role}: ${route}`);
    }
  }
});

test('the server takes no other method on the paths of the document', async () => {
  const described = new Set(routes.map(({ method, path }) => `${method} ${path}`));
  for (const path of new Set(routes.map((route) => route.path)))
    for (const method of ['GET', 'PUT', 'POST', 'PATCH', 'DELETE', 'WS'])
      if (!described.has(`${method} ${path}`))
        assert.match(await refusalOf(method, path, server.key), NO_ROUTE, `${method} ${path}`);
});

// The document leaves room for later fields. Here, one that it lacks is a fault.
const closed = JSON.parse(JSON.stringify(document), (_, value) =>
  value?.properties && value.type ? { additionalProperties: false, ...value } : value,
);
delete closed.components.schemas.Policy.$schema;
const ajv = new Ajv({ strict: false, formats: { 'date-time': /^\d{4}-\d\d-\d\dT[\d:.]+Z$/ } });
const untried = new Set(
  operations.filter((each) => each['x-websocket'] !== true).map((each) => each.operationId),
);

function check(schema, value, what) {
  assert.ok(
    ajv.validate({ ...schema, components: closed.components }, value),
    `${what}: ${JSON.stringify([ajv.errors, value])}`,
  );
}

/** Calls an operation by its id, checks the body and the reply against it, and returns the reply. */
async function call(name, { at = [], body, query = '', fails, ...options } = {}) {
  const { path, method } = operations.find(({ operationId }) => operationId === name);
  const { requestBody, responses } = closed.paths[path][method.toLowerCase()];
  const values = [at].flat();
  const response = await server.fetch(
    method,
    path.replace(/{\w+}/g, () => values.shift()) + query,
    { body, ...options },
  );
  const text = await response.text();
  assert.equal(response.status in responses, !fails, `${name}: ${response.status} ${text}`);
  if (body && requestBody.content['application/json'])
    check(requestBody.content['application/json'].schema, body, `the body of ${name}`);
  const { content } = fails ? closed.components.responses.Error : responses[response.status];
  const type = response.headers.get('content-type')?.split(';')[0];
  assert.ok(content ? type in content : !text, `${name} answers ${type}`);
  if (!fails) untried.delete(name);
  if (type !== 'application/json') return text;
  check(content[type].schema, JSON.parse(text), name);
  return JSON.parse(text);
}

test('every operation answers as the document says', async () => {
  const form = (name, content) => {
    const body = new FormData();
    body.append('file', new Blob([content]), name);
    return body;
  };
  const requests = [{ url: 'pay.test', action: 'approve' }];
  const policy = {
    name: 'shop',
    profile: { persist: true },
    recording: { retentionDays: 9, archive: 'full' },
    requests,
  };
  await call('putIdentity', { at: 'shop', body: policy });
  await call('putSecret', { at: ['shop', 'pin'], body: { value: 'a long one' } });
  await call('importCookies', {
    at: 'shop',
    body: [{ name: 'a', value: 'b', domain: 'a.test' }, { name: 'bad' }],
  });
  await call('rollBack', { at: 'shop', body: { version: 1 } });
  for (const query of ['?format=playwright', '?format=netscape'])
    await call('getCookies', { at: 'shop', query });

  const { id, connectUrl } = await call('createSession', {
    body: { identity: 'shop', userMetadata: { job: 1 } },
  });
  const file = await call('upload', { at: id, body: form('a.txt', 'text') });
  await call('getFile', { at: [id, file.id] });
  const client = await bareTab(connectUrl);
  client.ask('Vitrine.requestHandoff', { reason: 'Help' });
  client.ask('Page.navigate', { url: 'http://pay.test/' }, client.tab);
  const approval = await until(async () => (await call('listApprovals'))[0], 'the approval');
  for (const name of ['getSession', 'getScreen', 'getControl', 'listSessions'])
    await call(name, { at: id });
  await call('decide', { at: approval.id, body: { decision: 'deny' } });
  await call('control', { at: id, body: { action: 'take' } });
  await call('getEvidence', { at: id, fails: true });
  const link = await call('createLink', { at: id, body: { control: true, expiresIn: 60 } });
  await call('revokeLink', { at: [id, link.id] });
  await call('getDebugUrls', { at: id });
  const context = await call('createContext', { body: { projectId: 'shop' } });
  for (const name of ['getContext', 'updateContext', 'deleteContext'])
    await call(name, { at: context.id });
  const token = connectUrl.split('/').at(-1);
  await call('control', { at: id, body: { action: 'release' } });
  for (const [suffix, at, key] of [
    ['', [], token],
    ['ByPath', [token], null],
  ]) {
    for (const name of ['jsonProtocol', 'jsonVersion', 'json', 'jsonList'])
      await call(name + suffix, { at, key });
    const tab = await call(`jsonNew${suffix}`, { at, key });
    for (const name of ['jsonActivate', 'jsonClose'])
      await call(name + suffix, { at: [...at, tab.id], key });
  }
  const manifest = tempFile(
    'manifest.json',
    '{"manifest_version": 3, "name": "Tool", "version": "1"}',
  );
  await call('putIdentity', {
    at: 'tooled',
    body: { name: 'tooled', browser: { engine: 'full' } },
  });
  await call('putExtension', {
    at: ['tooled', 'tool'],
    body: await mustRun('zip', ['-qj', '-', manifest], { encoding: 'buffer' }),
  });
  await call('listExtensions', { at: 'tooled' });
  await call('deleteExtension', { at: ['tooled', 'tool'] });
  await call('releaseSession', { at: id, body: { status: 'REQUEST_RELEASE' } });
  await call('export', { body: { ids: [id] } });
  const archive = await server.fetch('GET', `/v1/sessions/${id}/archive`);
  const rerun = await call('createRerun', { body: Buffer.from(await archive.arrayBuffer()) });
  await server.release(rerun.id);
  await call('hold', { at: id, body: { reason: 'A dispute' } });
  await call('review', { at: id, body: { verdict: 'fine', note: 'Expected' } });
  await call('learnPolicy', { at: 'shop' });
  await call('testPolicy', { at: 'shop', body: policy });
  await call('pauseIdentity', { at: 'shop', body: { reason: 'A drill' } });
  await call('listPauses');
  await call('resumeIdentity', { at: 'shop' });
  await call('listSessions', { query: '?text=help' });
  for (const name of ['beginProviderSignIn', 'finishProviderSignIn']) {
    await call(name, { fails: true });
    untried.delete(name); // they need a provider, which operator/single-sign-on.test.mjs has
  }
  await call('callRoll', { fails: true });
  untried.delete('callRoll'); // only a node of a fleet gets an answer
  await call('createKey', { body: { name: 'bot', role: 'agent' } });
  for (const { operationId, method, path } of operations)
    if (method === 'GET' && (untried.has(operationId) || operationId === 'getSession'))
      await call(operationId, { at: path.includes('{name}') ? 'shop' : id });

  for (const name of ['unhold', 'erase']) await call(name, { at: id, body: { reason: 'Settled' } });
  await call('capture', { body: { url: 'data:text/html,Hello', format: 'markdown' } });
  await call('callTool', {
    at: [(await call('createSession', { body: {} })).id, 'browser_close'],
    body: {},
  });
  await call('mcp', { body: { jsonrpc: '2.0', id: 1, method: 'tools/list' } });
  await call('leaveMcp', { headers: { 'mcp-session-id': 'local-1' } });
  await call('logIn', { at: 'shop', body: {} });
  for (const name of ['signIn', 'signOut', 'rotateSigningKey', 'listSessions']) await call(name);
  await call('revokeKey', { at: 'bot' });
  await call('deleteSecret', { at: ['shop', 'pin'] });
  await call('deleteIdentity', { at: 'shop' });
  assert.deepEqual([...untried], []);
});
