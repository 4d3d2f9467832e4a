// Requests that wait for a person, and the webhooks that call one.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Webhook } from 'standardwebhooks';
import { bareTab, openPage } from '../../support/clients.mjs';
import { Server, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const secret = `whsec_${Buffer.from('a secret of more than 16 bytes').toString('base64')}`;
let failing = false;
const site = await startSite({
  '/pay':
    '<form method=post action=/transfer><input name=amount aria-label=Amount><input name=w type=password aria-label=Word><button>Pay</button></form>',
  '/transfer': '<h1>Sent</h1>',
  '/hook': (request, response) =>
    void response.writeHead((request.status = failing ? 503 : 204)).end(),
});
const url = (path) => site.url('pay.test', path);
const webhooks = [
  { url: site.url('127.0.0.1', '/hook?token=in-the-url'), secret },
  { url: site.url('127.0.0.1', '/ended'), secret, events: ['session.ended'] },
];
const config = { webhooks };
let server = await Server.start({ config });
after(() => server.stop());

const requests = [
  { url: 'pay.test/transfer/all', action: 'block' },
  { methods: ['POST'], url: 'pay.test/transfer*', action: 'approve' },
];
await server.identity('payer', {
  requests,
  secrets: { pin: { origins: [url('')], fields: ['signer'] } },
});
await server.api('PUT', '/v1/identities/payer/secrets/pin', { value: 'the-real-value' });
await server.identity('hurried', { requests, limits: { approvalSeconds: 1 } });
const keyOf = async (name, role, identities) =>
  (await server.api('POST', '/v1/keys', { name, role, identities })).key;
const operator = await keyOf('desk', 'operator');

const waiting = (count = 1) =>
  until(async () => {
    const list = await server.api('GET', '/v1/approvals', undefined, operator);
    return list.length === count && list;
  }, `${count} approvals`);
const decide = (id, decision, key = operator, reason) =>
  server.request('POST', `/v1/approvals/${id}`, { body: { decision, reason }, key });
const verdicts = async (id) => (await server.log(id, 'approval')).map(({ verdict }) => verdict);
const post = (page, body, type = 'application/json', path = '/transfer') =>
  page.evaluate(
    ([body, type, path]) =>
      fetch(path, { method: 'POST', body, headers: { 'content-type': type } }).then(
        ({ status }) => status,
        () => 'failed',
      ),
    [body, type, path],
  );

async function openShop(t, identity = 'payer') {
  const opened = await openPage(t, server, { identity });
  await opened.page.goto(url('/pay'));
  site.requests.splice(0, Infinity, ...site.requests.filter(({ path }) => path !== '/transfer'));
  return opened;
}

const delivered = (id, type, path = '/hook') =>
  until(
    () =>
      site
        .seen(path)
        .filter(({ status }) => status !== 503)
        .map(({ body, headers }) => new Webhook(secret).verify(String(body), headers))
        .find((event) => event.type === type && event.data.sessionId === id),
    `the webhook ${type}`,
  );

test('a form is shown masked to the approver, and is sent only once it is approved', async (t) => {
  const { id, page } = await openShop(t);
  await page.fill('[name=amount]', '120.50');
  await page.fill('[name=w]', 'hunter2');
  const clicked = page.click('button');
  const [approval] = await waiting();
  assert.deepEqual(
    [
      approval.sessionId,
      approval.method,
      approval.url,
      approval.body,
      approval.bodyComplete,
      approval.rule,
    ],
    [id, 'POST', url('/transfer'), 'amount=120.50&w=***', true, 'requests[1]'],
  );
  assert.equal((await server.get(id)).attention.approvals, 1);
  assert.equal((await server.bytes(`/v1/sessions/${id}/screen`)).readUInt16BE(0), 0xffd8);
  assert.match(await server.mustCli(['approval', 'list']), /amount=120.50/);
  const { data } = await delivered(id, 'approval.requested');
  assert.deepEqual(
    [data.entry.id, data.consoleUrl],
    [approval.id, `${server.url}/#/sessions/${id}`],
  );
  assert.deepEqual(site.seen('/transfer'), []);

  assert.equal((await decide(approval.id, 'approve')).status, 200);
  await clicked;
  assert.equal(await page.textContent('h1'), 'Sent');
  assert.deepEqual(
    site.seen('/transfer').map(({ body }) => String(body)),
    ['amount=120.50&w=hunter2'],
  );
  assert.equal((await decide(approval.id, 'approve')).status, 404);
  const entry = (await server.log(id, 'approval')).at(-1);
  assert.deepEqual([entry.actor, entry.key, entry.verdict], ['operator', 'desk', 'approve']);
  assert.match((await delivered(id, 'approval.closed')).data.summary, /^desk approved POST/);
});

test('a request is not sent if it is denied, times out or is cancelled, or if the session ends', async (t) => {
  const { id, page } = await openShop(t);
  const clicked = page.click('button');
  await server.mustCli([
    'approval',
    'deny',
    (await waiting())[0].id,
    '--reason',
    'Too <b>much</b>',
  ]);
  await clicked;
  assert.match(await page.textContent('p'), /was denied: Too <b>much<\/b>/);
  await page.goto(url('/pay'));
  await page.evaluate(
    `window.stopper = new AbortController(); void fetch('/transfer', { method: 'POST', signal: stopper.signal }).catch(() => {})`,
  );
  await waiting();
  await page.evaluate('stopper.abort()');
  await waiting(0);
  assert.equal(await post(page, '', 'text/plain', '/transfer/all'), 'failed');
  post(page, '{}').catch(() => {});
  await waiting();
  await server.release(id);
  assert.deepEqual(await verdicts(id), ['wait', 'deny', 'wait', 'withdraw', 'wait', 'deny']);

  const hurried = await openPage(t, server, { identity: 'hurried' });
  await hurried.page.goto(url('/pay'));
  assert.equal(await post(hurried.page, '{}'), 'failed');
  assert.match((await server.log(hurried.id, 'approval'))[1].reason, /nobody answered/);
  assert.deepEqual(site.seen('/transfer'), []);
});

test('a request whose page has gone is withdrawn, and cannot be approved', async (t) => {
  const { id, page } = await openShop(t);
  for (const isHurried of [false, true]) {
    post(page, '{}').catch(() => {});
    const [approval] = await waiting();
    await page.goto(site.url(isHurried ? 'pay.test' : 'other.test', '/pay'));
    if (!isHurried) await waiting(0);
    assert.equal((await decide(approval.id, 'approve')).status, 404);
    await page.goto(url('/pay'));
  }
  assert.deepEqual(await verdicts(id), ['wait', 'withdraw', 'wait', 'withdraw']);
  assert.deepEqual(site.seen('/transfer'), []);
});

test('the approver sees what would be sent, without secrets, and is told what is missing', async (t) => {
  const { page } = await openShop(t);
  const json =
    '{"sum": 1.10, "sum": 9e9, "a": {"pass\\u0077ord": "x"}, "n": "4111 1111 1111 1111", "iban": "DE89370400440532013000"}';
  for (const [send, body, complete] of [
    [
      () => post(page, json),
      '{"sum": 1.10, "sum": 9e9, "a": {"pass\\u0077ord": "***"}, "n": "***************1111", "iban": "DE89370400440532013000"}',
      true,
    ],
    [() => post(page, `${' '.repeat(40000)}sum=9`, 'text/plain'), /^ +…$/, false],
    [
      () =>
        page.evaluate(() => {
          const body = new FormData();
          body.append('token', 'x');
          body.append('scan', new Blob(['content']), 'a.pdf');
          return fetch('/transfer', { method: 'POST', body }).catch(() => {});
        }),
      'token=***\nscan=(file) a.pdf\n',
      false,
    ],
  ]) {
    const sent = send();
    const [approval] = await waiting();
    assert[body.test ? 'match' : 'equal'](approval.body, body);
    assert.equal(approval.bodyComplete, complete);
    await decide(approval.id, 'deny');
    await sent;
  }
  const sent = post(page, '{"signer": "VITRINE_SECRET_pin"}');
  const [approval] = await waiting();
  assert.match(approval.body, /VITRINE_SECRET_pin/);
  await decide(approval.id, 'approve');
  assert.equal(await sent, 200);
  assert.match(String(site.seen('/transfer')[0].body), /the-real-value/);
});

test('neither an agent nor the key that made the session may approve, and waiting requests are limited', async (t) => {
  const maker = await keyOf('maker', 'operator');
  const session = await server.create({ identity: 'payer' }, maker);
  t.after(() => server.release(session.id));
  const client = await bareTab(session.connectUrl);
  await client.send('Page.navigate', { url: url('/pay') }, client.tab);
  await until(() => client.evaluate('!!document.forms[0]'), 'the page');
  await client.evaluate(`for (let i = 0; i < 17; i++) fetch('/transfer', { method: 'POST' })`);
  await until(async () => (await verdicts(session.id)).includes('deny'), 'the one too many');
  const [{ id }] = await waiting(16);
  assert.equal((await decide(id, 'approve', await keyOf('bot', 'agent', ['payer']))).status, 403);
  assert.match((await decide(id, 'approve', maker)).body.message, /made the session/);
  const stranger = await keyOf('stranger', 'operator', ['hurried']);
  assert.equal((await decide(id, 'approve', stranger)).status, 404);
  assert.deepEqual(await server.api('GET', '/v1/approvals', undefined, stranger), []);
  assert.equal((await decide(id, 'perhaps')).status, 400);
  await waiting(16);
});

test('handoffs, refusals and ends have webhooks, each for the endpoints that want it', async (t) => {
  const { id, page, browser } = await openShop(t);
  for (let i = 0; i < 3; i++) await post(page, '', 'text/plain', '/transfer/all');
  (await browser.newBrowserCDPSession())
    .send('Vitrine.requestHandoff', { reason: 'Stuck' })
    .catch(() => {});
  assert.equal((await delivered(id, 'handoff.requested')).data.entry.reason, 'Stuck');
  await server.release(id);
  assert.equal((await delivered(id, 'session.ended')).data.sealed, true);
  await delivered(id, 'session.ended', '/ended');
  const types = (path) =>
    site
      .seen(path)
      .map(({ body }) => JSON.parse(body))
      .filter(({ data }) => data.sessionId === id)
      .map(({ type }) => type);
  assert.deepEqual(types('/hook'), ['session.refusal', 'handoff.requested', 'session.ended']);
  assert.deepEqual(types('/ended'), ['session.ended']);
});

test('a waiting request and a failed webhook both outlive the server', async () => {
  const session = await server.create({ identity: 'payer', keepAlive: true });
  const client = await bareTab(session.connectUrl);
  await client.send('Page.navigate', { url: url('/pay') }, client.tab);
  await until(() => client.evaluate('!!document.forms[0]'), 'the page');
  failing = true;
  await client.evaluate(`void fetch('/transfer?late', { method: 'POST' })`);
  const failed = await until(
    () => site.seen('/hook').find(({ status, body }) => status === 503 && body.includes('?late')),
    'the failure',
  );
  await until(() => server.output.includes('it will be tried again: it answered 503'), 'the log');
  assert.doesNotMatch(server.output, /in-the-url|whsec/);
  await server.stop('SIGKILL');
  failing = false;
  server = await Server.start({ config, data: server.data, port: server.port });
  await delivered(session.id, 'approval.requested');
  assert.ok(
    site
      .seen('/hook')
      .some(
        ({ status, headers }) =>
          status === 204 && headers['webhook-id'] === failed.headers['webhook-id'],
      ),
  );
  await decide((await waiting())[0].id, 'approve');
  await until(() => site.seen('/transfer').some(({ query }) => query.has('late')), 'the request');
  await server.release(session.id);
});

test('a webhook without a valid secret stops the server from starting, with the remedy', async () => {
  const file = tempFile(
    'config.json',
    JSON.stringify({ webhooks: [{ url: 'http://127.0.0.1:1/', secret: 'tiny-one' }] }),
  );
  const { status, stderr } = await server.cli(['serve', '--config', file]);
  assert.notEqual(status, 0);
  assert.match(stderr, /webhooks\[0\].secret.*openssl rand/);
  assert.doesNotMatch(stderr, /tiny-one/);
});
