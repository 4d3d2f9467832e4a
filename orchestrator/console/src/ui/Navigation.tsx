import { type Ability, type Key, may, send, setKey } from '../api';
import { href } from '../router';
import { forgetProofs } from '../signin/proofs';
import { useAction } from './hooks';
import { IconButton } from './Icon';
import { ErrorNotice } from './parts';
import { toggleTheme } from './theme';

/** By the first part of the route. */
export const SECTIONS: { name: string; label: string; needs?: Ability }[] = [
  { name: '', label: 'Live' },
  { name: 'approvals', label: 'Approvals', needs: 'approve' },
  { name: 'review', label: 'Review', needs: 'review' },
  { name: 'history', label: 'History' },
  { name: 'identities', label: 'Identities', needs: 'readPolicies' },
  { name: 'audit', label: 'Audit log', needs: 'readAudit' },
];

interface Props {
  signedIn: Key;
  current: string;
  /** How many things wait for a person, by section. */
  waiting: Record<string, number>;
}

export function Navigation({ signedIn, current, waiting }: Props) {
  const { error, run } = useAction();
  const signOut = () =>
    run(() =>
      send('DELETE', 'v1/sign-in')
        .then(forgetProofs)
        .then(() => setKey(null)),
    );
  return (
    <>
      <header class="top">
        <span class="brand">
          <img src="icon.svg" alt="" /> Vitrine
        </span>
        <nav aria-label="Sections">
          {SECTIONS.filter(({ needs }) => !needs || may(needs)).map(({ name, label }) => (
            <a key={name} href={href([name])} aria-current={name === current ? 'page' : undefined}>
              {label}
              {!!waiting[name] && (
                <span class="count">
                  {waiting[name]}
                  <span class="unseen"> waiting</span>
                </span>
              )}
            </a>
          ))}
        </nav>
        <div class="account">
          <span
            class="soft line"
            title={`Signed in as ${signedIn.name}, with the role ${signedIn.role}`}
          >
            {signedIn.name}
            {signedIn.name !== signedIn.role && ` · ${signedIn.role}`}
          </span>
          <IconButton icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
          <button class="quiet" onClick={signOut}>
            Sign out
          </button>
        </div>
      </header>
      <ErrorNotice error={error} />
    </>
  );
}
