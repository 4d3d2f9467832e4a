// What a restart or a crash does to sign-ins and to an identity's deletion.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { storeLogin, storedLogin } from '../../support/logins.mjs';
import { BIN, Server, tempFile, tempFolder } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite();
const args = ['--pool', '0'];
let server = await Server.start({ args });
after(() => server.stop());

async function restart(options) {
  await server.stop();
  server = await Server.start({ args, data: server.data, ...options });
}

const origin = 'https://console.test';

async function signIn(key) {
  const { headers, body } = await server.request('POST', '/v1/sign-in', {
    key,
    headers: { origin },
  });
  return {
    origin,
    cookie: headers.get('set-cookie').split(';')[0],
    'x-vitrine-proof': body.proofs.header,
  };
}

const passes = async (headers, method = 'GET') =>
  (await server.fetch(method, '/v1/sign-in', { key: null, headers })).ok;

test('a sign-in outlasts a restart, and so do a sign-out and a revocation', async () => {
  const { key } = await server.api('POST', '/v1/keys', { name: 'on-call', role: 'operator' });
  const [kept, ended, revoked] = [await signIn(), await signIn(), await signIn(key)];
  assert.ok(await passes(ended, 'DELETE'));
  await server.api('DELETE', '/v1/keys/on-call');
  await restart();
  assert.deepEqual(await Promise.all([kept, ended, revoked].map((each) => passes(each))), [
    true,
    false,
    false,
  ]);
});

test('a rebuilt catalog, which has lost the sign-outs, ends every sign-in', async () => {
  const ended = await signIn();
  assert.ok(await passes(ended, 'DELETE'));
  await server.stop();
  await server.mustCli(['catalog', 'rebuild']);
  await restart();
  assert.ok(!(await passes(ended)));
  assert.ok(await passes(await signIn()));
});

test('a crash in the middle of a deletion leaves no profile to the next identity of that name', async () => {
  const policy = { profile: { persist: true } };
  const profile = `${server.data}/profiles/shop`;
  await server.identity('shop', policy);
  await storeLogin(server, site, 'shop', 'first');

  // strace kills the server as it is about to remove the profile's first file.
  const bin = tempFile(
    'doomed',
    `#!/bin/sh\nexec strace -D -f -qq -o ${tempFolder()}/trace -P ${profile}/default/1 \\
      -e trace=unlinkat -e inject=unlinkat:signal=KILL:error=EIO ${BIN} "$@"\n`,
  );
  fs.chmodSync(bin, 0o755);
  await restart({ bin, env: { ASAN_OPTIONS: 'detect_leaks=0' } });
  await server.fetch('DELETE', '/v1/identities/shop').catch(() => {});
  assert.deepEqual(await server.exited, [null, 'SIGKILL']);
  assert.ok(fs.existsSync(`${profile}/default/1/jar`));

  await restart();
  assert.equal((await server.request('GET', '/v1/identities/shop')).status, 404);
  await server.identity('shop', policy);
  assert.ok(!fs.existsSync(profile));
  await storeLogin(server, site, 'shop', 'second');
  await restart();
  assert.deepEqual(await storedLogin(server, site, 'shop'), ['sid=second', 'second']);
});
