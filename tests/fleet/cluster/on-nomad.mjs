// Three nodes under Nomad, behind HAProxy, on SeaweedFS, and what happens to them in service.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, afterEach, before, describe, test } from 'node:test';
import { chromium } from 'playwright-core';
import { bareTab } from '../../support/clients.mjs';
import { allProcesses } from '../../support/processes.mjs';
import { BIN, letTimePass, mustRun, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';
import { BUCKETS, CREDENTIALS, startStore } from '../store.mjs';
import { killAll, nomad, signalAll, startCluster } from './nomad.mjs';
import { isSeenFull, statusOf, timed } from './support.mjs';

const MAX_SESSIONS = 2;
const settings = (more) => JSON.stringify({ pool: 1, maxSessions: MAX_SESSIONS, ...more });
const site = await startSite({
  '/login': (request, response) => {
    response.setHeader('set-cookie', `sid=${request.query.get('as')}; HttpOnly`);
    return `<script>localStorage.user = '${request.query.get('as')}'</script>`;
  },
});
let store, cluster, front, lostId;
const finishing = new Set();
const secrets = [CREDENTIALS.AWS_SECRET_ACCESS_KEY];

const nodeOf = (id) => id.split('-')[0];
const socketUrl = (route) => front.url.replace('http', 'ws') + route;
const recordAt = async (at, id) => (await at.request('GET', `/v1/sessions/${id}`)).body;
const sealedAt = (at, id) =>
  until(async () => (await recordAt(at, id)).sealed, `the seal of ${id}`, 90000).then(() =>
    at.get(id),
  );

/** Playwright in a session that `at` has started. Only the start bypasses HAProxy. */
async function open(at, identity = 'plain') {
  const { id, connectUrl } = await at.create({ identity, keepAlive: true });
  const route = new URL(connectUrl).pathname;
  finishing.add(id);
  secrets.push(route.split('-').at(-1));
  const browser = await chromium.connectOverCDP(socketUrl(route));
  const page = browser.contexts()[0].pages()[0];
  await page.goto(site.url('a.test'));
  return { id, route, page };
}

async function loginIn({ page }) {
  await page.goto(site.url('a.test', '/who'));
  return [site.seen('/who').at(-1).headers.cookie, await page.evaluate(() => localStorage.user)];
}
const logIn = ({ page }, user) => page.goto(site.url('a.test', `/login?as=${user}`));

async function assertLoggedIn(at, user) {
  const session = await open(at, 'kept');
  assert.deepEqual(await loginIn(session), [`sid=${user}`, user]);
  await front.release(session.id);
}

async function exitAndLoseDisk({ name, allocation, data }) {
  const task = async () => (await cluster.allocation(allocation)).TaskStates.vitrine;
  await until(async () => (await task()).State === 'dead', `the exit of ${name}`, 60000);
  assert.equal((await task()).Events.findLast(({ Type }) => Type === 'Terminated').ExitCode, 0);
  fs.rmSync(data, { recursive: true });
}

describe('a fleet on Nomad', () => {
  before(async () => {
    store = await startStore();
    cluster = await startCluster({
      bucket: `s3://${BUCKETS.locked}/fleet`,
      endpoint: `http://127.0.0.1:${store.port}`,
      ...{ program: BIN, user: '', haproxy_user: '', uid: process.getuid() },
      ...{ one_per_client: false, cpu_mhz: 1000, memory_mb: 512, disk_mb: 300 },
      settings: settings(),
    });
    ({ front } = cluster);
    secrets.push(front.key);
  });
  // A failed test's sessions are ended, or they would fill the nodes for the later tests.
  afterEach(async () => {
    for (const node of await cluster.nodes()) {
      if ((await statusOf(`${node.url}/healthz`)) !== 200) continue;
      for (const { id } of await node.api('GET', '/v1/sessions?status=RUNNING'))
        if (nodeOf(id) === node.name) await node.release(id);
    }
  });
  after(async () => {
    const lines = (await cluster.logs('node')).split('\n');
    const troubles = lines.filter((line) => /"level":"(error|warn)|^vitrine/.test(line));
    console.log(`The nodes' ${troubles.length} errors and warnings:\n${troubles.join('\n')}`);
    await store.kill();
    await nomad('job', 'stop', '-detach', 'vitrine');
  });

  test('the shipped job starts three nodes without privileges', async (t) => {
    assert.notEqual(process.getuid(), 0);
    const nodes = await timed(t, 'from `nomad job run` to three ready nodes', async () => {
      await cluster.submit();
      return cluster.ready();
    });
    for (const { folder } of nodes)
      assert.equal(fs.statSync(`${folder}/vitrine/secrets/server.key`).mode & 0o777, 0o400);
    assert.match(cluster.balancerEnvironment().join('\n'), /^BALANCER_FLEET_CERTIFICATE=.*\.crt$/m);
    await front.identity('plain');
    await front.identity('kept', { profile: { persist: true } });
    for (const node of nodes)
      await until(async () => (await node.fetch('GET', '/v1/identities/kept')).ok, 'the identity');
  });

  test('a drain that a client would cut short is not placed there', async () => {
    assert.match(await cluster.plan({ drain_seconds: 3300 }), /All tasks successfully allocated/);
    assert.match(await cluster.plan({ drain_seconds: 3301 }), /Constraint.*excluded/);
  });

  test('a login made through one node holds on the others', async () => {
    const [first, ...others] = await cluster.ready();
    const session = await open(first, 'kept');
    await logIn(session, 'one');
    await front.release(session.id);
    for (const node of others) await assertLoggedIn(node, 'one');
  });

  test('two nodes race for one profile, and one wins', async () => {
    const nodes = await cluster.ready();
    for (let round = 0; round < 3; round++) {
      const rivals = nodes.filter((_, index) => index !== round);
      const body = { identity: 'kept' };
      const answers = await Promise.all(
        rivals.map((node) => node.request('POST', '/v1/sessions', { body })),
      );
      const [won, lost] = answers.sort((a, b) => a.status - b.status);
      assert.deepEqual([won.status, lost.status], [201, 409], JSON.stringify(lost.body));
      finishing.add(won.body.id);
      await front.release(won.body.id);
    }
  });

  test('new sessions go where there is room, and a full fleet still serves', async () => {
    const nodes = await cluster.ready();
    const sessions = [await open(nodes[0]), await open(nodes[0])];
    await until(async () => isSeenFull(await cluster.logs('balancer'), 'n0'), 'the health check');
    while (sessions.length < 3 * MAX_SESSIONS) sessions.push(await open(front));
    const names = sessions.map(({ id }) => nodeOf(id)).sort();
    assert.deepEqual(names, ['n0', 'n0', 'n1', 'n1', 'n2', 'n2']);
    assert.equal(await statusOf(`${front.url}/readyz`), 503);
    assert.equal(await statusOf(front.url), 200);
    for (const { route } of sessions)
      assert.equal(await (await bareTab(socketUrl(route))).evaluate('location.hostname'), 'a.test');
    const running = () => front.api('GET', '/v1/sessions?status=RUNNING');
    await until(async () => (await running()).length === sessions.length, 'the whole list');
  });

  test('one URL starts a session, and a revoked key stops opening any node', async (t) => {
    const nodes = await cluster.ready();
    const grant = { name: 'bot', role: 'agent', identities: ['plain'] };
    const { key } = await front.api('POST', '/v1/keys', grant);
    secrets.push(key);
    const everyNodeSays = (status) =>
      until(async () => {
        const answers = nodes.map((node) => node.request('GET', '/v1/projects', { key }));
        return (await Promise.all(answers)).every((answer) => answer.status === status);
      }, `${status} from every node`);
    await timed(t, 'a new key works on all nodes after', () => everyNodeSays(200));
    for (let i = 0; i < 3; i++) {
      await Promise.all(nodes.map((node) => node.warm()));
      const browser = await timed(t, 'Playwright, from connect to first evaluate', async () => {
        const browser = await chromium.connectOverCDP(socketUrl(`/connect?apiKey=${key}`));
        assert.equal(await browser.contexts()[0].pages()[0].evaluate('6 * 7'), 42);
        return browser;
      });
      await browser.close();
    }
    await front.api('DELETE', '/v1/keys/bot');
    await timed(t, 'a revoked key is refused by all nodes after', () => everyNodeSays(401));
    const own = () => front.api('GET', '/v1/sessions?key=bot');
    const three = await until(
      async () => own().then((all) => all.length === 3 && all),
      'all three',
    );
    for (const { id } of three) finishing.add(id);
  });

  test('a log can be followed through HAProxy while its session runs', async () => {
    const { id, page } = await open(front);
    const headers = { accept: 'text/event-stream' };
    const { body } = await front.fetch('GET', `/v1/sessions/${id}/actions`, { headers });
    let text = '';
    const reading = (async () => {
      for await (const chunk of body) text += Buffer.from(chunk);
    })();
    await page.goto(site.url('a.test', '/followed'));
    await until(() => text.includes('/followed'), 'the entry');
    await front.release(id);
    await reading;
  });

  test('a sign-in to the console holds on every node', async () => {
    const nodes = await cluster.ready();
    const signed = await front.request('POST', '/v1/sign-in', { headers: { origin: front.url } });
    const headers = {
      cookie: signed.headers.get('set-cookie').split(';')[0],
      'x-vitrine-proof': signed.body.proofs.header,
    };
    for (const { url } of nodes)
      await until(async () => (await statusOf(`${url}/v1/sign-in`, { headers })) === 200, url);
  });

  test('a killed node comes back on its disk, and seals what was running', async (t) => {
    const [survivor, victim] = await cluster.ready();
    const [going, doomed] = [await open(survivor), await open(victim)];
    await killAll(victim);
    for (let i = 0; i < 6; i++) await front.api('GET', '/v1/identities');
    const record = await timed(t, 'from the kill until its session is sealed', () =>
      sealedAt(front, doomed.id),
    );
    assert.equal(record.endReason, 'hostCrashed');
    assert.equal(await going.page.evaluate('6 * 7'), 42);
  });

  test('a node dies with its disk: its session shows as lost, and its profile is free', async (t) => {
    const [first, second, victim] = await cluster.ready();
    const doomed = await open(victim, 'kept');
    lostId = doomed.id;
    finishing.delete(lostId);
    await logIn(doomed, 'never-saved');
    signalAll(victim, 'SIGSTOP'); // a dead machine is silent, and Nomad cannot restart it
    const isLost = async (at) => (await recordAt(at, doomed.id)).endReason === 'nodeLost';
    try {
      await timed(t, 'from its silence until the session shows as lost', () =>
        until(() => isLost(first), 'the loss', 120000),
      );
      await until(() => isLost(front), 'the loss, through HAProxy');
      await assertLoggedIn(second, 'one');
    } finally {
      fs.rmSync(victim.data, { recursive: true });
      await killAll(victim);
    }
    for (const node of await cluster.ready()) {
      await until(() => isLost(node), `the loss on ${node.name}`);
      const listed = async () => await node.api('GET', '/v1/sessions?status=ERROR');
      await until(async () => (await listed()).some(({ id }) => id === doomed.id), 'its listing');
    }
  });

  test('a drained node lets its session finish, and uploads it', async (t) => {
    const [first, , leaving] = await cluster.ready();
    const session = await open(leaving, 'kept');
    await cluster.submit({ count: 2 });
    await until(async () => (await statusOf(`${leaving.url}/readyz`)) === 503, 'the drain');
    await cluster.ready(2);
    // Longer than Nomad's own limit, which client.hcl raises.
    for (const end = Date.now() + 32000; Date.now() < end; await letTimePass(1000))
      assert.equal(await session.page.evaluate('6 * 7'), 42);
    assert.notEqual(nodeOf((await open(front)).id), leaving.name);
    const again = await bareTab(socketUrl(session.route));
    assert.equal(await again.evaluate('location.hostname'), 'a.test');
    await logIn(session, 'two');
    assert.equal((await front.release(session.id)).endReason, 'released');
    await timed(t, 'from its last session to its exit', () => exitAndLoseDisk(leaving));
    assert.equal((await sealedAt(first, session.id)).status, 'COMPLETED');
    await assertLoggedIn(first, 'two');
    await cluster.submit({ count: 3 });
  });

  test('while the store is down no session starts, running ones go on, and nothing is lost', async (t) => {
    const nodes = await cluster.ready();
    const [ending, lasting] = [await open(nodes[0], 'kept'), await open(nodes[1])];
    await store.kill();
    try {
      await timed(t, 'from the outage until no node admits', async () => {
        for (const { url } of nodes)
          await until(async () => (await statusOf(`${url}/readyz`)) === 503, 'refusal', 60000);
      });
      const refused = await front.request('POST', '/v1/sessions', { body: { identity: 'plain' } });
      assert.equal(refused.status, 503);
      assert.match(refused.body.message, /bucket/);
      await logIn(ending, 'three');
      assert.ok((await front.release(ending.id)).sealed);
      await letTimePass(35000); // past fleet.lostSeconds: an outage must not pass for the death of a node
      assert.equal(await lasting.page.evaluate('6 * 7'), 42);
      assert.equal((await front.get(lasting.id)).status, 'RUNNING');
      assert.equal(await statusOf(front.url), 200);
    } finally {
      await timed(t, 'from restarting the store until all admit', () =>
        store.start().then(() => cluster.ready()),
      );
    }
    // Until then the profile's lease is held, and another node would get a 409.
    const versions = () => nodes[2].api('GET', '/v1/identities/kept/profile');
    await timed(t, 'and then until the login is in the bucket', () =>
      until(
        async () => (await versions()).some(({ session }) => session === ending.id),
        'the upload',
      ),
    );
    assert.equal((await front.release(lasting.id)).endReason, 'released');
    await assertLoggedIn(nodes[2], 'three');
  });

  test('a rolling update refuses no session, and each node keeps its disk', async (t) => {
    const instance = ({ data }) => JSON.parse(fs.readFileSync(`${data}/fleet.json`)).instance;
    const isDone = async () => (await cluster.deployment()).Status === 'successful';
    await until(isDone, 'the earlier deployment', 60000);
    const old = await cluster.ready();
    const [instances, { ID }] = [old.map(instance), await cluster.deployment()];
    await cluster.submit({ settings: settings({ queueLength: 64 }) });
    await until(async () => (await cluster.deployment()).ID !== ID, 'the deployment');
    let served = 0;
    await timed(t, 'the update of three nodes', () =>
      until(
        async () => {
          await front.release((await open(front)).id);
          served++;
          await letTimePass(2000);
          return isDone();
        },
        'the update',
        240000,
      ),
    );
    t.diagnostic(`sessions served meanwhile: ${served}`);
    const fresh = await cluster.ready();
    assert.ok(fresh.every((node, index) => node.allocation !== old[index].allocation));
    assert.deepEqual(fresh.map(instance), instances);
  });

  test('every finished session is listed by every node, and exports and verifies from each', async (t) => {
    // The nodes start on empty disks, so that everything has to come from the bucket.
    const old = await cluster.ready();
    await cluster.submit({ count: 0 });
    for (const node of old) await exitAndLoseDisk(node);
    assert.match((await front.request('GET', '/healthz')).body.message, /no node of the fleet/);
    await cluster.submit({ count: 3 });
    const nodes = await cluster.ready();
    const ids = [...finishing];
    assert.ok(ids.length > 20);
    for (const [name, at] of [...nodes.map((node) => [node.name, node]), ['HAProxy', front]]) {
      await until(async () => {
        const listed = await at.api('GET', '/v1/sessions?limit=1000');
        return ids.every((id) => listed.some((each) => each.id === id && each.sealed));
      }, `the whole list on ${name}`);
      const bundle = await timed(t, `exporting ${ids.length} sessions from ${name}`, async () => {
        const response = await at.fetch('POST', '/v1/exports', { body: { ids } });
        const bytes = Buffer.from(await response.arrayBuffer());
        assert.equal(response.status, 200, String(bytes.subarray(0, 300)));
        return tempFile('bundle.zip', bytes);
      });
      assert.match(await mustRun(BIN, ['verify', bundle, '--key', cluster.publicKey]), /^OK/);
      const names = await mustRun('unzip', ['-Z1', bundle]);
      for (const id of ids) assert.ok(names.includes(`${id}/bagit.txt`), id);
      await until(
        async () => (await recordAt(at, lostId)).endReason === 'nodeLost',
        'the lost one',
      );
      const audit = await at.api('GET', '/v1/audit/verify');
      assert.ok(audit.ok, JSON.stringify(audit));
    }
  });

  test('no key or token is in a log, a command line or the job', async () => {
    const balancer = await cluster.logs('balancer');
    assert.match(balancer, /POST 201 room\/n\d/);
    const seen = [
      ...[balancer, await cluster.logs('node'), cluster.clientLog()],
      await nomad('job', 'inspect', 'vitrine'),
      ...allProcesses().map(({ command }) => command),
    ].join('\n');
    for (const secret of secrets) assert.ok(!seen.includes(secret));
  });
});
