// Sites that ask for a client certificate, sign their own, or are written in Thai and Indic scripts.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { openPage } from '../../support/clients.mjs';
import { Server, mustRun, tempFolder } from '../../support/server.mjs';
import { makeCertificates, startSite } from '../../support/site.mjs';

const server = await Server.start();
after(() => server.stop());
const cwd = tempFolder();
const openssl = (line) => mustRun('openssl', line.split(' '), { cwd });
const read = (name) => fs.readFileSync(`${cwd}/${name}`, 'utf8');
const selfSigned = (name, kind, more = '') =>
  openssl(
    `req -x509 -newkey ${kind} -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem${more}`,
  );
const EC = 'ec -pkeyopt ec_paramgen_curve:P-256';
await selfSigned('clerk', 'rsa:2048');
await selfSigned('buyer', EC);
const setSecret = (name, input) => server.cli(['secret', 'set', 'company', name], { input });

test('each origin gets its own client certificate, and no other origin gets any', async (t) => {
  const { ca, tls } = await makeCertificates(['erp.test', 'eu.shop.test', 'other.test']);
  const site = await startSite(
    { '/': ({ socket }) => socket.getPeerCertificate().subject?.CN ?? 'nobody' },
    { ...tls, requestCert: true, rejectUnauthorized: false },
  );
  const clientCertificates = [
    { origins: [site.url('erp.test', '')], secret: 'clerk' },
    { origins: [site.url('*.shop.test', '')], secret: 'buyer' },
  ];
  const browser = { engine: 'full', caCertificates: [ca], clientCertificates };
  await server.identity('company', { browser });
  const early = await server.request('POST', '/v1/sessions', { body: { identity: 'company' } });
  assert.match(early.body.message, /needs the secret "clerk"/);

  await openssl('pkcs12 -export -in clerk.pem -inkey clerk.key -passout pass: -out clerk.p12');
  await openssl('pkey -in clerk.key -aes128 -passout pass:word -out locked.key');
  for (const [input, cause] of [
    [fs.readFileSync(`${cwd}/clerk.p12`), /openssl pkcs12/],
    [read('clerk.pem'), /its whole private key/],
    [read('clerk.pem') + read('locked.key'), /has a password/],
    [read('clerk.pem') + read('buyer.key'), /belongs to its private key/],
  ])
    assert.match((await setSecret('clerk', input)).stderr, cause);
  const converted = await openssl('pkcs12 -in clerk.p12 -passin pass: -nodes');
  assert.equal(
    (await setSecret('clerk', `\ufeff${ca.repeat(4)}${converted}`.replaceAll('\n', '\r\n'))).status,
    0,
  );
  assert.equal((await setSecret('buyer', read('buyer.key') + read('buyer.pem'))).status, 0);

  const { id, page } = await openPage(t, server, { identity: 'company' });
  // Chromium asks which certificate the site should get, and nobody can answer.
  await assert.rejects(page.goto(site.url('other.test'), { timeout: 1500 }));
  assert.deepEqual(site.requests, []);
  for (const [host, seen] of [
    ['erp.test', 'clerk'],
    ['eu.shop.test', 'buyer'],
  ]) {
    await page.goto(site.url(host));
    assert.equal(await page.innerText('body'), seen);
  }
  await assert.rejects(page.goto('file:///tmp/home/.pki/nssdb/key4.db'));
  await server.release(id);
  const unpacked = await mustRun('unzip', ['-p', await server.bundle(id)]);
  assert.doesNotMatch(unpacked, /PRIVATE KEY|pkcs12/);

  await assert.rejects(
    server.identity('company', { browser: { clientCertificates } }),
    /set browser.engine/,
  );
  const secrets = { clerk: { origins: ['https://erp.test'] } };
  await assert.rejects(
    server.identity('company', { browser, secrets }),
    /must not be sent anywhere/,
  );
});

test("a site's self-signed certificate is trusted for its own names alone", async (t) => {
  await selfSigned(
    'intranet',
    EC,
    ' -addext subjectAltName=DNS:intranet.test -addext basicConstraints=critical,CA:FALSE',
  );
  await selfSigned(
    'forged',
    EC,
    ' -addext subjectAltName=DNS:bank.test -CA intranet.pem -CAkey intranet.key',
  );
  const [own, forged] = await Promise.all(
    ['intranet', 'forged'].map((name) =>
      startSite({}, { key: read(`${name}.key`), cert: read(`${name}.pem`) }),
    ),
  );
  for (const engine of ['shell', 'full']) {
    await server.identity(engine, { browser: { engine, caCertificates: [read('intranet.pem')] } });
    const { page } = await openPage(t, server, { identity: engine });
    assert.equal((await page.goto(own.url('intranet.test'))).status(), 200);
    for (const site of [own, forged])
      await assert.rejects(
        (await page.context().newPage()).goto(site.url('bank.test')),
        /ERR_CERT/,
      );
  }
});

test('the browser has letters for Thai and the Indic scripts', async (t) => {
  const { page } = await openPage(t, server);
  const boxes = await page.evaluate(() => {
    const draw = (letter) => {
      const pen = new OffscreenCanvas(60, 60).getContext('2d');
      pen.font = '40px sans-serif';
      pen.fillText(letter, 5, 45);
      return pen.getImageData(0, 0, 60, 60).data.join();
    };
    return [...'กकককகకಕകકਕକක\u0e60'].filter((letter) => draw(letter) === draw('\u0e7f'));
  });
  assert.deepEqual(boxes, ['\u0e60']); // which Unicode leaves unassigned
});
