// The server's tables of routes, read from its source.
import fs from 'node:fs';

const folder = new URL('../../orchestrator/server/api/', import.meta.url);
const read = (name) => fs.readFileSync(new URL(name, folder), 'utf8');

function rolesOf(expression) {
  return (expression.match(/[A-Z_]+/g) ?? []).flatMap((name) =>
    name.startsWith('ROLE_')
      ? name.slice('ROLE_'.length).toLowerCase()
      : rolesOf(read('route.h').match(`#define ${name} \\(?([A-Z_| ]*)`)[1]),
  );
}

/** Each is {method, path, roles}, with a * for each parameter. No roles means no key. */
export const routes = fs
  .readdirSync(folder, { recursive: true })
  .filter((name) => name.endsWith('routes.c'))
  .flatMap((name) => [...read(name).matchAll(/{"([A-Z]+)",\s+"([^"]*)",\s+([A-Z_| ]+),/g)])
  .map(([, method, path, roles]) => ({ method, path: path || '/', roles: rolesOf(roles).sort() }));
