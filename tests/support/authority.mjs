// An RFC 3161 timestamp authority on loopback, made with OpenSSL.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { tempFolder } from './server.mjs';

/** `root` is the file of its root certificate. While `down` is set, it answers 503. */
export async function startAuthority() {
  const cwd = tempFolder();
  const openssl = (line) => execFileSync('openssl', line.split(' '), { cwd, stdio: 'pipe' });
  const make = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
  openssl(`${make} -subj /CN=root -keyout root.key -out root.pem`);
  openssl(
    `${make} -subj /CN=authority -keyout tsa.key -out tsa.pem -CA root.pem -CAkey root.key ` +
      '-addext basicConstraints=CA:FALSE -addext extendedKeyUsage=critical,timeStamping',
  );
  openssl('x509 -in root.pem -outform DER -out root.der');
  fs.writeFileSync(
    `${cwd}/tsa.cnf`,
    '[tsa]\ndefault_tsa = t\n[t]\nserial = serial\nsigner_digest = sha256\n' +
      'default_policy = 1.2.3\ndigests = sha256\n',
  );
  const authority = { folder: cwd, root: `${cwd}/root.pem`, down: false };
  const server = http.createServer(async (request, response) => {
    fs.writeFileSync(`${cwd}/query`, Buffer.concat(await request.toArray()));
    if (authority.down) return response.writeHead(503).end();
    response.end(
      openssl('ts -reply -config tsa.cnf -queryfile query -signer tsa.pem -inkey tsa.key'),
    );
  });
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return Object.assign(authority, { url: `http://127.0.0.1:${server.address().port}/` });
}
