import assert from 'node:assert/strict';
import crypto from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';
import zlib from 'node:zlib';
import { openBare } from '../../support/clients.mjs';
import { enterExtension, findWorker, makeExtension } from '../../support/extensions.mjs';
import { BIN, mustRun, Server, tempFile, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const browser = { engine: 'full' };
const MANIFEST = JSON.stringify({ manifest_version: 3, name: '<b>Plain', version: '1' });
let server, site;

before(async () => {
  server = await Server.start({ args: ['--pool', '0'] });
  site = await startSite();
});
after(() => server.stop());

const install = (identity, ...rest) => server.mustCli(['extension', 'install', identity, ...rest]);
const route = (identity, name = '') => `/v1/identities/${identity}/extensions/${name}`;
const put = (identity, name, body) => server.request('PUT', route(identity, name), { body });

/** A ZIP of [name, content, mode] entries, whatever they are. Gzip has the same data and checksum. */
function zip(...entries) {
  const words = (...values) => Buffer.from(Uint32Array.from(values).buffer);
  const [bodies, index] = [[], []];
  let offset = 0;
  for (const [name, content, mode = 0o100644] of entries) {
    const packed = zlib.gzipSync(content, { level: 1 });
    const data = packed.subarray(10, -8);
    const facts = Buffer.concat([
      Buffer.from([20, 0, 0, 8, 8, 0, 0, 0, 33, 0]),
      packed.subarray(-8, -4),
      words(data.length, Buffer.byteLength(content), Buffer.byteLength(name)),
    ]);
    const made = Buffer.from('PK\x01\x02\x14\x03');
    index.push(made, facts, Buffer.alloc(6), words(mode << 16, offset), Buffer.from(name));
    bodies.push(Buffer.concat([Buffer.from('PK\x03\x04'), facts, Buffer.from(name), data]));
    offset += bodies.at(-1).length;
  }
  const listing = Buffer.concat(index);
  const end = words(0x06054b50, 0, entries.length * 0x10001, listing.length, offset);
  return Buffer.concat([...bodies, listing, end, Buffer.alloc(2)]);
}
const withManifest = (...entries) => zip(['manifest.json', MANIFEST], ...entries);
const asking = (...permissions) =>
  zip(['manifest.json', JSON.stringify({ ...JSON.parse(MANIFEST), permissions })]);

test('a bad package is refused with its cause, and nothing is kept', async () => {
  await server.identity('bad', { browser });
  const many = Array.from({ length: 10000 }, (_, i) => [`f${i}`, '']);
  for (const [body, status, why] of [
    [Buffer.from('no archive'), 400, /not a whole, unencrypted ZIP or CRX/],
    [Buffer.from('Cr24\x03\0\0\0\x7f\x7f\x7f\x7f'), 400, /ZIP or CRX/],
    [withManifest().subarray(0, 90), 400, /ZIP or CRX/],
    [zip(['a.js', '']), 400, /no manifest\.json/],
    [zip(['manifest.json', '{']), 400, /plain JSON/],
    [zip(['manifest.json', MANIFEST.replace('3', '2')]), 400, /Manifest V3/],
    [withManifest(['../out', '']), 400, /climbs out/],
    [withManifest(['/out', '']), 400, /climbs out/],
    [withManifest(['link', 'manifest.json', 0o120777]), 400, /is a link/],
    [withManifest(['manifest.json', MANIFEST]), 400, /twice/],
    [withManifest(['bomb', Buffer.alloc(256 << 20)]), 413, /more than 256 MiB/],
    [withManifest(...many), 413, /more than 10000 files/],
    [asking('downloads'), 409, /downloads, which Vitrine cannot govern/],
    [asking('proxy'), 409, /proxy, which Vitrine cannot govern/],
  ]) {
    const answer = await put('bad', 'x', body);
    assert.match(answer.body.message, why);
    assert.equal(answer.status, status, answer.body.message);
  }
  const linked = makeExtension('linked');
  fs.symlinkSync('worker.js', path.join(linked, 'link'));
  assert.match((await server.cli(['extension', 'install', 'bad', linked])).stderr, /is a link/);
  assert.match((await put('default', 'x', withManifest())).body.message, /shell engine/);
  assert.equal((await put('nobody', 'x', withManifest())).status, 404);
  assert.deepEqual(fs.readdirSync(path.join(server.data, 'extensions')), []);
  const needed = await mustRun('readelf', ['-d', `${BIN}-server`]);
  assert.match(needed, /libsodium/);
  assert.doesNotMatch(needed, /libarchive/);
});

test('an identity cannot have both a policy and an extension that could bypass it', async () => {
  const open = { browser, cookies: { reveal: true } };
  for (const [permission, strict, why] of [
    ['cookies', { cookies: {} }, /cookies\.reveal/],
    ['webRequest', { secrets: { word: { origins: ['https://a.test'] } } }, /a secret/],
    [
      'declarativeNetRequest',
      { requests: [{ url: 'https://a.test/*', action: 'block' }] },
      /rules/,
    ],
    ['declarativeNetRequest', { interception: { allow: false } }, /interception\.allow/],
    ['storage', { browser: {} }, /shell engine/],
  ]) {
    await server.identity('fit', { ...open, ...strict });
    assert.match((await put('fit', 'x', asking(permission))).body.message, why);
    await server.identity('fit', open);
    assert.equal((await put('fit', 'x', asking(permission))).status, 200);
    await assert.rejects(server.identity('fit', { ...open, ...strict }), why);
    await server.api('DELETE', route('fit', 'x'));
  }
});

test('folders, ZIPs and CRXs are stored, audited, and go with their identity', async () => {
  await server.identity('kept', { browser });
  const crx = Buffer.concat([Buffer.from('Cr24\x03\0\0\0\x04\0\0\0sign'), withManifest()]);
  await install('kept', tempFile('signed.crx', crx));
  await install('kept', tempFile('nested.zip', zip(['top/manifest.json', MANIFEST])));
  for (const name of 'abcd') await install('kept', makeExtension('same'), '--name', name);
  assert.match((await put('kept', 'e', crx)).body.message, /6 extensions already/);
  await server.stop();
  server = await Server.start({ args: ['--pool', '1'], data: server.data });
  const [signed, nested, a, b] = await server.api('GET', route('kept'));
  assert.equal(signed.sha256, crypto.createHash('sha256').update(crx).digest('hex'));
  assert.deepEqual([nested.name, nested.title, a.sha256], ['nested', '<b>Plain', b.sha256]);
  await server.mustCli(['extension', 'remove', 'kept', 'nested']);
  assert.doesNotMatch(await server.mustCli(['extension', 'list', 'kept']), /nested/);
  const audit = String(await server.bytes('/v1/audit'));
  assert.match(audit, new RegExp(`extension.install.*${signed.sha256}`));
  assert.match(audit, /extension.remove.*nested/);
  await server.api('DELETE', '/v1/identities/kept');
  const folder = path.join(server.data, 'extensions');
  await until(() => String(fs.readdirSync(folder)) === 'index.json', 'the packages to go');
  await server.identity('kept', { browser });
  assert.deepEqual(await server.api('GET', route('kept')), []);
});

test('an extension runs for its identity alone, is out of the reach of clients, and is in the evidence', async (t) => {
  await server.identity('marked', { browser, cookies: { reveal: true } });
  await server.identity('unmarked', { browser });
  const manifest = {
    name: '<b>Marker',
    permissions: ['declarativeNetRequest'],
    content_scripts: [{ matches: ['<all_urls>'], js: ['é/mark.js'] }],
    declarative_net_request: { rule_resources: [{ id: 'r', enabled: true, path: 'rules.json' }] },
  };
  const files = {
    'é/mark.js': 'document.title = "marked"',
    'rules.json': '[{"id": 1, "action": {"type": "block"}, "condition": {"urlFilter": "/advert"}}]',
    '_metadata/verified_contents.json': '[]',
  };
  await install('marked', makeExtension('marker', manifest, files));
  const { id, client } = await openBare(t, server, { identity: 'marked' });
  await client.send('Page.navigate', { url: site.url('a.test') }, client.tab);
  await until(async () => (await client.evaluate('document.title')) === 'marked', 'the mark');
  assert.match(await client.evaluate('fetch("/advert").catch(String)'), /Failed to fetch/);

  const [started] = await server.log(id, 'session.start');
  const [extension] = started.browser.extensions;
  assert.deepEqual(await client.send('Extensions.getExtensions'), { extensions: [] });
  const { targetId } = await findWorker(client, extension.id);
  const { result } = await client.ask('Target.attachToTarget', { targetId, flatten: true });
  assert.ok((await client.ask('Runtime.evaluate', { expression: '1' }, result?.sessionId)).error);
  const url = `chrome-extension://${extension.id}/manifest.json`;
  await assert.rejects(client.send('Target.createTarget', { url }), /only http:/);
  await assert.rejects(client.send('Extensions.loadUnpacked', { path: '/tmp' }), /only an admin/);
  await assert.rejects(client.send('Extensions.uninstall', { id: extension.id }), /only an admin/);

  await server.warm(2);
  const other = await openBare(t, server, { identity: 'unmarked' });
  const { targetInfos } = await other.client.send('Target.getTargets');
  assert.ok(!targetInfos.some((target) => target.url.includes(extension.id)));

  await server.release(id);
  assert.deepEqual((await server.sealed(id)).browser.extensions, [extension]);
  const [{ sha256 }] = await server.api('GET', route('marked'));
  const read = (name) => fs.readFileSync(`${server.data}/sessions/${id}/data/${name}`, 'utf8');
  assert.equal(JSON.parse(read('session.json')).browser.extensions[0].sha256, sha256);
  assert.match(read('report.html'), new RegExp(`&#60;b&#62;Marker.*1\\.2.*${sha256}`));
  await server.api('DELETE', route('marked', 'marker'));
});

test('a session does not start without its extension, or with a changed one', async () => {
  await server.identity('broken', { browser });
  await install('broken', makeExtension('x', {}, { 'worker.js': 'throw new Error("no")' }));
  await assert.rejects(server.create({ identity: 'broken' }), /x was not loaded: its service/);
  await install('broken', makeExtension('x'));
  const [{ sha256 }] = await server.api('GET', route('broken'));
  fs.writeFileSync(path.join(server.data, 'extensions', sha256), withManifest());
  await assert.rejects(server.create({ identity: 'broken' }), /stored file has changed/);
  await server.api('DELETE', '/v1/identities/broken');
});

/** Runs in the browser: the reply to one command over a new WebSocket, or "closed". */
const dial = (url, method = 'Vitrine.getSession', params = {}) =>
  new Promise((resolve) => {
    const socket = new WebSocket(url);
    socket.onopen = () => socket.send(JSON.stringify({ id: 1, method, params }));
    socket.onmessage = ({ data }) => resolve(JSON.parse(data));
    socket.onclose = () => resolve('closed');
  });

test('a driven extension stays under the policy', async (t) => {
  const requests = [{ url: site.url('a.test', '/no*'), action: 'block' }];
  await server.identity('driven', {
    browser,
    requests,
    egress: { allow: ['*.test', '127.0.0.1'] },
  });
  await install(
    'driven',
    makeExtension(
      'tool',
      { permissions: ['debugger', 'tabs', 'offscreen'] },
      {
        'off.html': '<script src=off.js></script>',
        'off.js': `fetch('${site.url('a.test', '/no-page')}').finally(() => fetch('${site.url('a.test', '/after')}'))`,
      },
    ),
    '--drive',
  );
  const { id, connectUrl, client } = await openBare(t, server, { identity: 'driven' });
  const inside = await enterExtension(client);
  const get = (url) => inside(async (at) => (await fetch(at)).status, url);

  await t.test(
    'the requests of an extension pass the gate and the rules, and it reads no file',
    async () => {
      assert.equal(await get(site.url('a.test', '/yes')), 200);
      for (const url of [
        site.url('a.test', '/no'),
        site.url('localhost', '/no'),
        `${server.url}/healthz`,
        'file:///extensions/tool/manifest.json',
      ])
        assert.match(await get(url), /Failed to fetch/, url);
      const page = { url: 'off.html', reasons: ['BLOBS'], justification: 'a test' };
      await inside((options) => globalThis.chrome.offscreen.createDocument(options), page);
      await inside((url) => globalThis.chrome.tabs.create({ url }), site.url('a.test', '/no-tab'));
      const blocked = async () =>
        (await server.log(id, 'request')).filter((entry) => entry.verdict);
      await until(
        async () => (await blocked()).length === 3 && site.seen('/after').length,
        'refusals',
      );
      const logged = async () => (await server.log(id, 'request')).map((entry) => entry.url);
      await until(async () => (await logged()).includes(site.url('a.test', '/after')), 'its entry');
      assert.ok(!site.requests.some((request) => request.path.startsWith('/no')));
    },
  );

  await t.test(
    'the debugger API of an extension attaches to nothing, and no client attaches to a hidden tab',
    async () => {
      const attach = (targetId) => globalThis.chrome.debugger.attach({ targetId }, '1.3');
      await client.send('Page.navigate', { url: site.url('a.test') }, client.tab);
      for (const { targetId } of (await client.send('Target.getTargets')).targetInfos)
        assert.match(String(await inside(attach, targetId)), /restricted by policy/);
      const hide = (url) =>
        client.send('Target.createTarget', { url, hidden: true, background: true });
      await assert.rejects(hide(site.url('a.test')), /could not be recorded/);
      const { targetId } = await hide('about:blank');
      const { result } = await client.ask('Target.attachToTarget', { targetId, flatten: true });
      assert.ok(
        (await client.ask('Runtime.evaluate', { expression: '1' }, result?.sessionId)).error,
      );
    },
  );

  await t.test('the files of an extension are read-only in the sandbox', () => {
    const mounts = (pid) => {
      try {
        return fs.readFileSync(`/proc/${pid}/mountinfo`, 'utf8');
      } catch {
        return '';
      }
    };
    assert.match(fs.readdirSync('/proc').map(mounts).join(''), / \/extensions\/tool ro,/);
  });

  await t.test(
    'an extension reaches its own session under any host name, and nothing else',
    async () => {
      const renamed = `ws://vitrine.example${new URL(connectUrl).pathname}`;
      for (const url of [connectUrl, renamed])
        assert.equal((await inside(dial, url)).result.id, id);
      const large = await inside(dial, connectUrl, 'Vitrine.annotate', {
        text: 'x'.repeat(300000),
      });
      assert.match(large.error.message, /1 to 4096 bytes/);
      assert.match((await inside(dial, connectUrl, 'Tethering.bind')).error.message, /refused/);
      const other = await server.create();
      const fresh = `ws://127.0.0.1:${server.port}/connect?apiKey=${server.key}`;
      for (const url of [other.connectUrl, fresh]) assert.equal(await inside(dial, url), 'closed');
      assert.deepEqual(await server.log(other.id, 'client.connect'), []);
      await server.release(other.id);
    },
  );

  await t.test('a page that knows the URL is refused', async () => {
    const expression = `(${dial})(${JSON.stringify(connectUrl)})`;
    assert.equal(await client.evaluate(expression), 'closed');
    const connections = await server.log(id, 'client.connect');
    assert.equal(connections.filter((entry) => entry.extension === 'tool').length, 4);
    assert.equal(connections.at(-1).origin, site.url('a.test', ''));
    assert.ok(connections.at(-1).refused);
  });

  await t.test('the open connections of an extension do not keep the session alive', async () => {
    await client.close();
    assert.equal((await server.sealed(id)).endReason, 'clientClosed');
    assert.ok(!JSON.stringify(await server.log(id)).includes(connectUrl.split('/').pop()));
  });
});
