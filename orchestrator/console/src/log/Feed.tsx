import { sessionPath } from '../api';
import { href } from '../router';
import { ErrorNotice, Loading } from '../ui/parts';
import { position } from './entry';
import { Actor, rowClass, Sentence } from './Sentence';
import { useLog } from './useLog';

const LATEST = 50;

/** What a running session did last, newest first. Each time leads to that moment of the replay. */
export function Feed({ sessionId }: { sessionId: string }) {
  const { rows, error } = useLog(sessionPath(sessionId, '/actions'), {
    follow: true,
    latest: LATEST,
  });
  return (
    <>
      <ErrorNotice error={error} />
      {!rows.length && !error && <Loading />}
      <ol class="feed" aria-label="Latest entries">
        {[...rows].reverse().map((row) => (
          <li key={row.entry.seq} class={rowClass(row)}>
            <a
              class="when"
              href={href(['sessions', sessionId, 'replay'], { at: row.ms, entry: row.entry.seq })}
              title="Replay from here"
            >
              {position(row.ms)}
            </a>
            <Actor row={row} />
            <Sentence row={row} whole />
          </li>
        ))}
      </ol>
    </>
  );
}
