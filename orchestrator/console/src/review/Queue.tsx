import { useEffect } from 'preact/hooks';
import type { Session } from '../api';
import { href } from '../router';
import { plural } from '../ui/format';
import type { Loaded } from '../ui/hooks';
import { Empty, ErrorNotice, Loading, PageHead, StatusBadge, Time } from '../ui/parts';
import { FlagList, ReviewButtons } from './Flags';

export const QUEUE_LIMIT = 100;

/** The flagged sessions that nobody has marked yet. */
export function Queue({ pending }: { pending: Loaded<Session[]> }) {
  useEffect(pending.reload, []);
  const { data, error } = pending;
  if (!data) return error ? <ErrorNotice error={error} /> : <Loading />;
  const count = `${data.length === QUEUE_LIMIT ? 'The newest ' : ''}${plural(data.length, 'flagged session')}`;
  return (
    <>
      <PageHead title="Review" note={`${count} to mark as fine or as an incident.`}>
        <a class="button" href={href(['history'], { review: 'incident' })}>
          Incidents
        </a>
      </PageHead>
      <div class="stack">
        {data.map((session) => (
          <article key={session.id} class="card stack findings" aria-label={session.id}>
            <header class="row">
              <h2>
                <a href={href(['sessions', session.id])}>{session.identity}</a>{' '}
                <StatusBadge session={session} />
              </h2>
              <ReviewButtons session={session} onChange={pending.reload} />
            </header>
            <p class="soft">
              <Time time={session.createdAt} /> · key {session.key}
            </p>
            <FlagList session={session} />
          </article>
        ))}
        {data.length === 0 && (
          <Empty title="Nothing waits for review">
            A session comes here if text moves from one site to another, if a page hides words for
            an agent, if it does something unusual, or if a <code>flag</code> rule matches.
          </Empty>
        )}
      </div>
    </>
  );
}
