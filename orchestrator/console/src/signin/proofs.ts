// The cookie goes to every port of the host, so the server honours it only together with a proof.
// The proofs lie in localStorage, which every tab of the console shares and no other port can read.
import { withStorage } from '../storage';

export interface Proofs {
  header: string;
  link: string;
}

// Several servers may share an origin, each below a proxy's prefix.
const ITEM = `proofs ${location.pathname}`;
let unstored: Proofs | undefined;

export function keepProofs(proofs: Proofs) {
  unstored = proofs;
  withStorage((storage) => {
    storage.setItem(ITEM, JSON.stringify(proofs));
    unstored = undefined;
  });
}

export function forgetProofs() {
  unstored = undefined;
  withStorage((storage) => storage.removeItem(ITEM));
}

/** Read each time, since another tab may have signed in anew. */
const current = () =>
  unstored ?? withStorage((storage) => JSON.parse(storage.getItem(ITEM) ?? '') as Proofs);

export const proofHeader = () => ({ 'x-vitrine-proof': current()?.header ?? '' });

/** For what the browser fetches without our headers: a video, a download or a WebSocket. */
export const withProof = (path: string) =>
  `${path}${path.includes('?') ? '&' : '?'}proof=${current()?.link ?? ''}`;

/** Calls back when another tab signs in or out. */
export function watchProofs(onChange: (hasProofs: boolean) => void) {
  addEventListener('storage', ({ key, newValue }) => key === ITEM && onChange(!!newValue));
}
