// The routes of a server, as its OpenAPI document states them.

/**
 * Each is {method, path, roles}, with a * for each parameter. The method of a WebSocket route is WS,
 * and a route without roles needs no API key.
 */
export async function routesOf(server) {
  const { paths } = await server.api('GET', '/openapi.json');
  const routes = [];
  for (const [template, operations] of Object.entries(paths)) {
    const path = template.replace(/{\w+}/g, '*');
    for (const [method, operation] of Object.entries(operations)) {
      const { 'x-roles': roles, 'x-websocket': socket } = operation;
      routes.push({ method: socket === true ? 'WS' : method.toUpperCase(), path, roles });
      if (socket?.['x-roles']) routes.push({ method: 'WS', path, roles: socket['x-roles'] });
    }
  }
  return routes;
}
