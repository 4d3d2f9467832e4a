// Loopback sites that count what reaches them.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { mustRun, tempFolder } from './server.mjs';

export const colourPage = (colour, extra = '') =>
  `<!doctype html><body style="margin:0;background:${colour}">${extra}</body>`;

/**
 * `routes` maps a path to its HTML (or script, for .js), or to a function of the request and the
 * response that may return such text. `tls` is from makeCertificates.
 */
export async function startSite(routes = {}, tls, port = 0) {
  const site = { connections: 0, requests: [], routes };
  const handle = async (request, response) => {
    const chunks = [];
    try {
      for await (const chunk of request) chunks.push(chunk);
    } catch {
      return;
    }
    request.body = Buffer.concat(chunks);
    request.query = new URL(request.url, 'http://site').searchParams;
    request.path = request.url.split('?')[0];
    if (request.path !== '/favicon.ico') site.requests.push(request);
    const route = routes[request.path] ?? `<title>${request.headers.host}</title><h1>Hello</h1>`;
    const script = request.path.endsWith('.js');
    response.setHeader('content-type', script ? 'text/javascript' : 'text/html; charset=utf-8');
    const text = typeof route === 'function' ? await route(request, response) : route;
    if (typeof text === 'string' || Buffer.isBuffer(text)) response.end(text);
  };
  site.server = tls ? https.createServer(tls, handle) : http.createServer(handle);
  site.server.on('connection', (socket) => {
    site.connections++;
    socket.unref();
  });
  await once(site.server.listen(port, '127.0.0.1').unref(), 'listening');
  site.port = site.server.address().port;
  site.url = (host, path = '/') => `${tls ? 'https' : 'http'}://${host}:${site.port}${path}`;
  site.seen = (path) => site.requests.filter((request) => request.path === path);
  return site;
}

export const redirect =
  (status = 302) =>
  (request, response) =>
    void response.writeHead(status, { location: request.query.get('to') }).end();

/** A private authority (`ca`), and a certificate from it for `names`. */
export async function makeCertificates(names) {
  const cwd = tempFolder();
  const make = (name, ...extra) =>
    mustRun(
      'openssl',
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}
       -keyout ${name}.key -out ${name}.pem`
        .split(/\s+/)
        .concat(extra),
      { cwd },
    );
  await make('authority');
  const alternatives = names.map((name) => (/^[\d.]+$/.test(name) ? 'IP:' : 'DNS:') + name);
  await make(
    'site',
    ...['-CA', 'authority.pem', '-CAkey', 'authority.key'],
    ...['-addext', `subjectAltName=${alternatives}`, '-addext', 'basicConstraints=CA:FALSE'],
  );
  const read = (name) => fs.readFileSync(`${cwd}/${name}`, 'utf8');
  return { ca: read('authority.pem'), tls: { key: read('site.key'), cert: read('site.pem') } };
}
