import { isLost, type Session } from '../api';
import { href } from '../router';
import { Lost, Untrusted } from '../ui/parts';

const focus = (link: HTMLElement | null) => link?.focus();

function Saved({ session: { context, sealed, identity } }: { session: Session }) {
  if (context?.savedVersion)
    return (
      <p class="notice good">
        The login is saved as version {context.savedVersion} of the profile of{' '}
        <a href={href(['identities', identity])}>{identity}</a>.
      </p>
    );
  return sealed ? <p class="notice warn">No new version of the profile was saved.</p> : null;
}

/** Takes the picture's place. `ending` is the reason in words. */
export function Ended({ session, ending }: { session: Session; ending: string }) {
  if (isLost(session)) return <Lost session={session} />;
  return (
    <section class="empty" role="status">
      <h2>The session has ended</h2>
      <p class="soft">
        Reason: {ending}
        {session.endMessage && <Untrusted text={` (${session.endMessage})`} />}.
      </p>
      {session.login && <Saved session={session} />}
      <a ref={focus} class="button primary" href={href(['sessions', session.id, 'replay'])}>
        Watch the replay
      </a>
    </section>
  );
}
