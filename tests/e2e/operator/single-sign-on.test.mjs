// Signing in through an OpenID provider, and what the console does when a sign-in changes.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { launchOperator, openConsole, screenshots, signIn } from '../../support/console.mjs';
import { logInAtProvider, startProvider } from '../../support/provider.mjs';
import { Server, letTimePass } from '../../support/server.mjs';

const account = (name, groups, email_verified = true) => ({
  email: `${name}@company.test`,
  email_verified,
  groups,
});
const provider = await startProvider({
  desk: account('desk', ['everyone', 'billing-desk']),
  guest: account('guest', ['everyone']),
  claimant: account('desk', ['billing-desk'], false),
});
const groups = [{ group: 'billing-desk', role: 'operator', identities: ['billing'] }];
const oidc = {
  issuer: provider.issuer,
  clientId: 'vitrine',
  clientSecret: 'a secret: with & signs',
  groups,
};
let server = await Server.start({ config: { oidc } });
const browser = await launchOperator();
after(() => Promise.all([browser.close(), server.stop()]));
await server.identity('billing');

const client = {
  client_id: oidc.clientId,
  client_secret: oidc.clientSecret,
  redirect_uris: [`${server.url}/`],
};
const configure = (settings, more) =>
  provider.configure([{ ...client, ...more }], { pkce: { required: () => true }, ...settings });
const see = (page, text) => page.getByText(text).first().waitFor();

async function signInAs(t, name, hash = '') {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`${server.url}/${hash}`);
  await page.getByRole('button', { name: 'Use your company account' }).press('Enter');
  await logInAtProvider(page, name);
  return page;
}

test('a person gets the role of their group, is named in the logs, and stays signed in through a restart', async (t) => {
  configure();
  const [mine, theirs] = [await server.create({ identity: 'billing' }), await server.create()];
  const page = await signInAs(t, 'desk', `#/sessions/${mine.id}`);
  await page.getByRole('button', { name: 'Take control' }).click();
  await see(page, 'You have control');
  assert.equal(page.url(), `${server.url}/#/sessions/${mine.id}`);
  assert.equal((await server.log(mine.id, 'takeover'))[0].key, 'desk@company.test');
  assert.match(
    await server.mustCli(['audit']),
    /desk@company.test +Signed in to the console through http.*, as operator/,
  );

  let asked = 0;
  page.on('request', (request) => (asked += request.url().endsWith(theirs.id)));
  await page.goto(`${server.url}/#/sessions/${theirs.id}`);
  await see(page, 'there is no session');
  await letTimePass(2000); // longer than the page's polling
  assert.equal(asked, 1);

  const restart = async (settings) => {
    await server.stop();
    server = await Server.start({
      config: { oidc: settings },
      data: server.data,
      port: server.port,
    });
  };
  await restart(oidc);
  await page.reload();
  await see(page, 'desk@company.test · operator');
  await restart({ ...oidc, groups: [] });
  await see(page, 'You were signed out: your groups no longer have a role here');
  await screenshots(page, 'signed-out');
  await restart(oidc);
});

test('a new key of the provider counts at once, and groups may come from its user information', async (t) => {
  configure({ conformIdTokenClaims: true });
  const page = await signInAs(t, 'desk');
  await see(page, 'desk@company.test · operator');
  const [cookie] = await page.context().cookies(`${server.url}/v1/`);
  const proof = await page.evaluate(() => JSON.parse(localStorage['proofs /']).header);
  const headers = { cookie: `${cookie.name}=${cookie.value}`, 'x-vitrine-proof': proof };
  const status = async () =>
    (await server.request('GET', '/v1/sign-in', { key: null, headers })).status;
  assert.equal(await status(), 200);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('API key').waitFor();
  assert.equal(await status(), 401);
});

test('a token that has expired, is for another audience or has a wrong signature is refused', async (t) => {
  const changed = (change) => {
    const { IdToken } = configure();
    const { payload } = IdToken.prototype;
    IdToken.prototype.payload = async function () {
      change(this);
      return payload.call(this);
    };
  };
  const answering = (path, change) => {
    const started = configure();
    started.use(async (context, next) => {
      await next();
      if (context.path === path) change(context.body);
    });
  };
  const cases = [
    [
      () =>
        configure({
          ttl: {
            AccessToken: 600,
            Grant: 600,
            Interaction: 600,
            Session: 600,
            IdToken: () => -600,
          },
        }),
      'has expired',
    ],
    [
      () =>
        changed((token) => Object.defineProperty(token.client, 'clientId', { value: 'another' })),
      'another audience',
    ],
    [
      () => changed((token) => token.set('nonce', 'of another sign-in')),
      'does not belong to this sign-in',
    ],
    [
      () =>
        answering(
          '/token',
          (body) =>
            (body.id_token = body.id_token.replace(/\.[^.]*$/, (end) => `.${end.slice(2)}A`)),
        ),
      'not signed by any key',
    ],
    [
      () =>
        configure(
          { enabledJWA: { idTokenSigningAlgValues: ['HS256'] } },
          { id_token_signed_response_alg: 'HS256' },
        ),
      'signed in a way',
    ],
  ];
  for (const [prepare, cause] of cases) {
    prepare();
    await see(await signInAs(t, 'desk'), cause);
  }
});

test('nobody gets in without a group, with an unverified address, or with a code of another tab', async (t) => {
  configure();
  await see(
    await signInAs(t, 'guest'),
    'guest@company.test is in no group that may use this console',
  );
  await see(await signInAs(t, 'claimant'), 'has not verified this email address');
  const begin = () => server.api('POST', '/v1/oidc', { redirectUri: `${server.url}/` }, null);
  const [first, second] = [await begin(), await begin()];
  const state = new URL(first.url).searchParams.get('state');
  const body = { ticket: second.ticket, state, code: 'any', redirectUri: `${server.url}/` };
  assert.match(
    (await server.request('POST', '/v1/oidc-sign-in', { body, key: null })).body.message,
    /another tab/,
  );
});

test('a tab follows when another signs out, or signs in with another key', async (t) => {
  const { key } = await server.api('POST', '/v1/keys', { name: 'night-shift', role: 'operator' });
  const first = await openConsole(t, browser, server);
  const second = await first.context().newPage();
  await second.goto(server.url);
  await second.getByRole('button', { name: 'Sign out' }).click();
  await see(first, 'You were signed out');
  await signIn(second, key);
  await see(first, 'night-shift · operator');
  assert.equal(await first.getByRole('alert').count(), 0);
});
