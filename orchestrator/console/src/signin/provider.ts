// Signing in through the company's OpenID provider. The tab keeps a ticket while it is away.
import { post } from '../api';
import { keepProofs, type Proofs } from './proofs';

const ITEM = `ticket ${location.pathname}`;
const redirectUri = location.origin + location.pathname;

export async function goToProvider() {
  const { url, ticket } = await post<{ url: string; ticket: string }>('v1/oidc', { redirectUri });
  sessionStorage.setItem(ITEM, JSON.stringify({ ticket, hash: location.hash }));
  location.assign(url);
}

/** Does nothing unless the provider has just sent the tab back. */
export async function returnFromProvider() {
  const { state, code, error, error_description } = Object.fromEntries(
    new URLSearchParams(location.search),
  );
  if (!state) return;
  const { ticket, hash } = JSON.parse(sessionStorage.getItem(ITEM) ?? '{}') as Record<
    string,
    string
  >;
  sessionStorage.removeItem(ITEM);
  history.replaceState(null, '', redirectUri + (hash ?? ''));
  if (!ticket) throw new Error('This sign-in began in another tab. Begin again.');
  if (!code) throw new Error(`The provider refused the sign-in: ${error_description ?? error}`);
  const body = { ticket, state, code, redirectUri };
  keepProofs((await post<{ proofs: Proofs }>('v1/oidc-sign-in', body)).proofs);
}
