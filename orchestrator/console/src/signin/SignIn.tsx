import { ApiError, hasStatus, type Key, request, setKey } from '../api';
import { useAction, useGet } from '../ui/hooks';
import { ErrorNotice, Untrusted } from '../ui/parts';
import { keepProofs, type Proofs } from './proofs';
import { goToProvider } from './provider';
import './signin.css';

const REFUSED = 'This key is not known here. Check that it is whole and has not been revoked.';

/** The key goes into one request's header, and the server answers with a cookie and its proofs. */
async function signIn(key: string) {
  if (!/^[!-~]+$/.test(key)) throw new ApiError(401, REFUSED);
  const headers = { authorization: `Bearer ${key}` };
  const { proofs } = await request<{ proofs: Proofs }>('POST', 'v1/sign-in', { headers }).catch(
    (error: unknown) => {
      throw hasStatus(error, 401) ? new ApiError(401, REFUSED) : error;
    },
  );
  keepProofs(proofs);
  const signedIn = await request<Key>('GET', 'v1/sign-in').catch((error: unknown) => {
    const advice = 'The browser did not keep the sign-in. Allow cookies for this address.';
    throw hasStatus(error, 401) ? new ApiError(401, advice) : error;
  });
  setKey(signedIn);
}

const focus = (field: HTMLElement | null) => field?.focus();

export function SignIn({ notice }: { notice?: string }) {
  const hasProvider = useGet<{ available: boolean }>('v1/oidc').data?.available;
  const { busy, error, run } = useAction();
  return (
    <main class="sign-in">
      <form
        class="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          const key = event.currentTarget.querySelector('input')?.value ?? '';
          run(() => signIn(key.trim()));
        }}
      >
        <h1 class="brand">
          <img src="icon.svg" alt="" /> Sign in to Vitrine
        </h1>
        {notice && (
          <p class="notice warn" role="alert">
            <Untrusted text={notice} />
          </p>
        )}
        {hasProvider && (
          <button
            type="button"
            class="primary"
            aria-disabled={busy}
            onClick={() => run(goToProvider)}
          >
            Use your company account
          </button>
        )}
        <label class="field">
          API key
          <input ref={focus} type="password" autocomplete="off" required />
        </label>
        <ErrorNotice error={error} />
        <button class={hasProvider ? undefined : 'primary'} aria-disabled={busy}>
          Sign in
        </button>
        <p class="soft">
          The first key is in <code>admin.key</code> in the server's data folder. To make one for an
          operator:
        </p>
        <pre class="command">vitrine key create NAME --role operator</pre>
      </form>
    </main>
  );
}
