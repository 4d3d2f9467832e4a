// An OpenID provider on loopback: npm's oidc-provider, with a login page of our own.
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import Provider from 'oidc-provider';

const newKey = (kid) => ({
  ...generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' }),
  kid,
});

const LOGIN_PAGE = `<!doctype html><title>Company sign-in</title><h1>Sign in to your company account</h1>
  <p>One account opens every application. Never share your password with anybody.</p>
  <form method=post><label>Account <input name=account></label><button>Continue</button></form>`;

async function interact(provider, request, response) {
  if (request.method === 'GET')
    return void response.setHeader('content-type', 'text/html').end(LOGIN_PAGE);
  let body = '';
  for await (const piece of request) body += piece;
  const accountId = new URLSearchParams(body).get('account');
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const consent = { grantId: await grant.save() };
  await provider.interactionFinished(request, response, { login: { accountId }, consent });
}

/**
 * `accounts` maps each account to its claims. `configure(clients, settings)` sets the provider up,
 * each time with a new signing key.
 */
export async function startProvider(accounts) {
  const server = http.createServer();
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  server.on('connection', (socket) => socket.unref());
  const issuer = `http://localhost:${server.address().port}`;
  let keys = 0;
  function configure(clients, settings) {
    const provider = new Provider(issuer, {
      clients,
      jwks: { keys: [newKey(`key${++keys}`)] },
      cookies: { keys: ['only for tests'] },
      claims: {
        email: ['email', 'email_verified'],
        profile: ['name', 'preferred_username', 'groups'],
      },
      conformIdTokenClaims: false,
      features: { devInteractions: { enabled: false } },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
      ...settings,
    });
    server.removeAllListeners('request');
    server.on('request', (request, response) =>
      request.url.startsWith('/interaction/')
        ? interact(provider, request, response)
        : provider.callback()(request, response),
    );
    return provider;
  }
  return { issuer, configure };
}

export async function logInAtProvider(page, account) {
  await page.getByLabel('Account').fill(account);
  await page.getByRole('button', { name: 'Continue' }).click();
}
