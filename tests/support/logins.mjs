// A login that is kept in a profile: one cookie and one item of localStorage, on a.test.
import { bareTab } from './clients.mjs';
import { until } from './server.mjs';

/** A running session of `identity`, with its tab on the site. */
export async function openSite(server, site, identity, options) {
  const session = await server.create({ identity, ...options });
  const client = await bareTab(session.connectUrl);
  await client.send('Page.navigate', { url: site.url('a.test') }, client.tab);
  await until(async () => (await client.evaluate('location.hostname')) === 'a.test', 'the page');
  return { ...session, client };
}

export const logIn = (client, value) =>
  client.evaluate(`document.cookie = 'sid=${value}'; localStorage.sid = '${value}'`);

/** Stores a login in the identity's profile, and gives the sealed session. */
export async function storeLogin(server, site, identity, value, options) {
  const { id, client } = await openSite(server, site, identity, options);
  await logIn(client, value);
  await server.release(id);
  return server.sealed(id);
}

/** The cookie and the item with which a new session starts. */
export async function storedLogin(server, site, identity) {
  const { id, client } = await openSite(server, site, identity);
  const login = await client.evaluate('[document.cookie, localStorage.sid]');
  await server.release(id);
  return login;
}
