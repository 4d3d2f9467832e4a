// For tests of TLS: certificates as files, and a relay that records the wire.
import { once } from 'node:events';
import net from 'node:net';
import { tempFile } from './server.mjs';

/** Writes what makeCertificates gave. `settings` is a server's `tls`. */
export const certificateFiles = ({ ca, tls }) => ({
  ca: tempFile('ca.pem', ca),
  settings: { certificate: tempFile('site.pem', tls.cert), key: tempFile('site.key', tls.key) },
});

/** Relays to the loopback port that `tap.target()` gives. `recorded()` has both directions. */
export async function startWireTap(target, address = { host: '127.0.0.1', port: 0 }) {
  const directions = [];
  const tap = { target, connections: 0, recorded: () => Buffer.concat(directions.flat()) };
  const options = { allowHalfOpen: true, noDelay: true };
  const server = net.createServer(options, (near) => {
    const far = net.connect({ port: tap.target(), host: '127.0.0.1', ...options });
    tap.connections++;
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      const chunks = [];
      directions.push(chunks);
      from.on('data', (data) => chunks.push(data)).on('error', () => to.destroy());
      from.unref().pipe(to);
    }
  });
  await once(server.unref().listen(address), 'listening');
  return Object.assign(tap, { port: server.address().port });
}
