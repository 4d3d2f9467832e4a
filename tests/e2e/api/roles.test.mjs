// Every route against every role.
import assert from 'node:assert/strict';

import { after, test } from 'node:test';
import { bareTab, refusedUpgrade } from '../../support/clients.mjs';
import { routesOf } from '../../support/routes.mjs';
import { Server } from '../../support/server.mjs';

const server = await Server.start();
after(() => server.stop());
for (const name of ['mine', 'theirs']) await server.identity(name);

async function createKey(name, role, ...identities) {
  const printed = await server.mustCli([
    'key',
    'create',
    name,
    '--role',
    role,
    ...identities.flatMap((each) => ['--identity', each]),
  ]);
  assert.match(printed, /^\S+\n$/);
  return printed.trim();
}
const keys = {
  agent: await createKey('bot', 'agent', 'mine'),
  operator: await createKey('on-call', 'operator'),
  auditor: await createKey('audit', 'auditor'),
  admin: await createKey('root', 'admin'),
};
const ws = (key, rest = '') => `ws://127.0.0.1:${server.port}/connect?apiKey=${key}${rest}`;

// The roles that each route accepts, besides admin, which every route accepts.
const OPERATORS = 'operator';
const [ALL, DRIVERS, STAFF, AUDITORS, ADMINS] = [
  'agent operator auditor',
  'agent operator',
  'operator auditor',
  'auditor',
  '',
];
const table = {
  'POST /v1/sessions': DRIVERS,
  'GET /v1/sessions': ALL,
  'GET /v1/sessions/*': ALL,
  'POST /v1/sessions/*': DRIVERS,
  'GET /v1/sessions/*/actions': ALL,
  'GET /v1/sessions/*/video': ALL,
  'GET /v1/sessions/*/archive': ALL,
  'POST /v1/reruns': DRIVERS,
  'POST /v1/sessions/*/tools/*': DRIVERS,
  'POST /v1/capture': DRIVERS,
  'POST /mcp': DRIVERS,
  'DELETE /mcp': DRIVERS,
  'GET /v1/sessions/*/evidence': AUDITORS,
  'GET /v1/sessions/*/verify': STAFF,
  'GET /v1/sessions/*/screen': ALL,
  'GET /v1/sessions/*/control': ALL,
  'POST /v1/sessions/*/control': OPERATORS,
  'POST /v1/sessions/*/links': DRIVERS,
  'DELETE /v1/sessions/*/links/*': DRIVERS,
  'GET /v1/approvals': OPERATORS,
  'POST /v1/approvals/*': OPERATORS,
  'POST /v1/identities/*/login': OPERATORS,
  'POST /v1/sign-in': ALL,
  'GET /v1/sign-in': ALL,
  'DELETE /v1/sign-in': ALL,
  'GET /v1/sentences': ALL,
  'GET /metrics': STAFF,
  'GET /v1/nodes': STAFF,
  'GET /v1/identities/*/extensions': STAFF,
  'PUT /v1/identities/*/extensions/*': ADMINS,
  'DELETE /v1/identities/*/extensions/*': ADMINS,
  'GET /connect/json/version': DRIVERS,
  'GET /chromium/json/version': DRIVERS,
  'GET /chrome/json/version': DRIVERS,
  'GET /openapi.json': ALL,
  'GET /v1/sessions/*/debug': ALL,
  'GET /v1/sessions/*/logs': ALL,
  'GET /v1/sessions/*/downloads': ALL,
  'POST /v1/contexts': DRIVERS,
  'GET /v1/contexts/*': ALL,
  'PUT /v1/contexts/*': DRIVERS,
  'DELETE /v1/contexts/*': DRIVERS,
  'GET /v1/projects': ALL,
  'GET /v1/projects/*': ALL,
  'GET /v1/projects/*/usage': ALL,
  'GET /v1/sessions/*/files': ALL,
  'GET /v1/sessions/*/files/*': ALL,
  'POST /v1/sessions/*/uploads': DRIVERS,
  'POST /v1/sessions/*/hold': AUDITORS,
  'POST /v1/sessions/*/unhold': AUDITORS,
  'POST /v1/sessions/*/erase': ADMINS,
  'POST /v1/sessions/*/review': STAFF,
  'POST /v1/identities/*/learn': ADMINS,
  'POST /v1/identities/*/test': ADMINS,
  'POST /v1/identities/*/pause': OPERATORS,
  'POST /v1/identities/*/resume': ADMINS,
  'GET /v1/pauses': STAFF,
  'GET /v1/audit': AUDITORS,
  'GET /v1/audit/verify': AUDITORS,
  'GET /v1/signing-keys': STAFF,
  'POST /v1/signing-keys': ADMINS,
  'POST /v1/exports': AUDITORS,
  'GET /v1/identities': STAFF,
  'GET /v1/identities/*': STAFF,
  'PUT /v1/identities/*': ADMINS,
  'DELETE /v1/identities/*': ADMINS,
  'GET /v1/identities/*/cookies': ADMINS,
  'POST /v1/identities/*/cookies': ADMINS,
  'GET /v1/identities/*/profile': STAFF,
  'POST /v1/identities/*/profile/rollback': ADMINS,
  'GET /v1/identities/*/secrets': ADMINS,
  'PUT /v1/identities/*/secrets/*': ADMINS,
  'DELETE /v1/identities/*/secrets/*': ADMINS,
  'GET /v1/keys': ADMINS,
  'POST /v1/keys': ADMINS,
  'DELETE /v1/keys/*': ADMINS,
};

test('the table of roles in this file covers every route of the document', async () => {
  const routes = await routesOf(server);
  const keyed = routes.filter(({ method, roles }) => method !== 'WS' && roles.length);
  assert.deepEqual(
    keyed.map(({ method, path }) => `${method} ${path}`).sort(),
    Object.keys(table).sort(),
  );
});

test('each route takes its roles, and no other', async () => {
  for (const [route, roles] of Object.entries(table)) {
    const [method, path] = route
      .replace('projects/*', 'projects/mine')
      .replaceAll('*', 'none')
      .split(' ');
    for (const [role, key] of Object.entries({ ...keys, nobody: null })) {
      const response = await server.fetch(method, path, {
        key,
        body: method === 'GET' ? undefined : 'not JSON',
      });
      await response.arrayBuffer();
      const expected = !key ? 401 : role === 'admin' || roles.includes(role) ? 'in' : 403;
      assert.equal(
        [401, 403].includes(response.status) ? response.status : 'in',
        expected,
        `${role}: ${route}`,
      );
    }
  }
  assert.equal((await refusedUpgrade(ws(keys.auditor))).status, 403);
});

test('an agent opens only its identities, and sees only its own sessions', async () => {
  const rival = await createKey('rival', 'agent', 'mine');
  const narrowAuditor = await createKey('narrow', 'auditor', 'theirs');
  for (const identity of ['theirs', 'default', 'unknown'])
    assert.equal((await refusedUpgrade(ws(keys.agent, `&identity=${identity}`))).status, 403);
  const { id, identity } = await server.create({}, keys.agent);
  assert.equal(identity, 'mine');
  const shows = async (key) =>
    Boolean((await server.api('GET', `/v1/sessions/${id}`, undefined, key)).connectUrl);
  assert.deepEqual(await Promise.all(Object.values(keys).map(shows)), [true, false, false, true]);
  const release = { status: 'REQUEST_RELEASE' };
  for (const stage of ['running', 'sealed']) {
    for (const key of [rival, narrowAuditor]) {
      assert.deepEqual(await server.api('GET', '/v1/sessions', undefined, key), []);
      for (const rest of ['', '/actions', '/video', '/files'])
        assert.equal(
          (await server.request('GET', `/v1/sessions/${id}${rest}`, { key })).status,
          404,
          stage,
        );
    }
    for (const rest of ['', '/uploads'])
      assert.equal(
        (await server.request('POST', `/v1/sessions/${id}${rest}`, { key: rival, body: release }))
          .status,
        404,
      );
    await server.api('POST', `/v1/sessions/${id}`, release, keys.operator);
  }
  assert.equal(
    (await server.request('POST', '/v1/exports', { key: narrowAuditor, body: { ids: [id] } }))
      .status,
    404,
  );
  assert.equal(
    (await server.request('GET', '/v1/identities/mine', { key: narrowAuditor })).status,
    403,
  );
  assert.equal((await server.log(id, 'session.end'))[0].key, 'on-call');
});

test('revoking a key ends its sessions, and its name is never used again', async () => {
  const key = await createKey('brief', 'agent');
  const client = await bareTab(ws(key));
  await server.mustCli(['key', 'revoke', 'brief']);
  assert.equal((await client.closed).reason, 'keyRevoked');
  assert.equal((await refusedUpgrade(ws(key))).status, 401);
  assert.match(
    (await server.cli(['key', 'create', 'brief', '--role', 'agent'])).stderr,
    /is, or was, a key/,
  );
  const listed = await server.mustCli(['key', 'list']);
  assert.match(listed, /brief +agent +- +20\S+ +20/);
  assert.ok(!listed.includes(key));
});

test("a sign-in's cookie is not the key, and serves only the origin that signed in, until it ends", async () => {
  const origin = 'https://console.test';
  let proofs;
  const ask = (method, route, headers) =>
    server.request(method, route, {
      key: null,
      headers: { 'x-vitrine-proof': proofs.header, ...headers },
    });
  async function signIn(key) {
    const { headers, body } = await server.request('POST', '/v1/sign-in', {
      key,
      headers: { origin },
    });
    assert.match(headers.get('set-cookie'), /; HttpOnly; SameSite=Strict; Secure$/);
    assert.ok(!headers.get('set-cookie').includes(key));
    ({ proofs } = body);
    return headers.get('set-cookie').split(';')[0];
  }
  const cookie = `other=1; ${await signIn(keys.operator)}`;
  assert.equal((await ask('GET', '/v1/sign-in', { cookie })).body.name, 'on-call');
  assert.equal((await ask('POST', '/v1/approvals/none', { cookie, origin })).status, 400);
  assert.equal((await ask('GET', '/v1/keys', { cookie })).status, 403);
  for (const [method, route, more] of [
    ['POST', '/v1/approvals/none', {}],
    ['POST', '/v1/approvals/none', { origin: 'https://console.test:8443' }],
    ['GET', '/v1/sessions', { 'sec-fetch-site': 'same-site' }],
    ['POST', '/v1/sign-in', { origin }],
  ])
    assert.ok(
      [401, 403].includes((await ask(method, route, { cookie, ...more })).status),
      JSON.stringify(more),
    );
  const vnc = `ws://127.0.0.1:${server.port}/v1/sessions/none/vnc?proof=${proofs.link}`;
  assert.equal((await refusedUpgrade(vnc, { origin, headers: { cookie } })).status, 404);
  assert.equal(
    (await refusedUpgrade(vnc, { origin: 'https://page.test', headers: { cookie } })).status,
    403,
  );
  await ask('DELETE', '/v1/sign-in', { cookie, origin });
  assert.equal((await ask('GET', '/v1/sign-in', { cookie })).status, 401);

  const doomed = await signIn(await createKey('doomed', 'auditor'));
  await server.mustCli(['key', 'revoke', 'doomed']);
  assert.equal((await ask('GET', '/v1/sign-in', { cookie: doomed })).status, 401);
});
