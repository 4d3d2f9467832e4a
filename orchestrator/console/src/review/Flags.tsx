// What the monitor found in a session, and what a person made of it.
import { useState } from 'preact/hooks';
import { isLost, may, post, type Review, type Session, sessionPath } from '../api';
import { href } from '../router';
import { position } from '../log/entry';
import { Confirm } from '../ui/Confirm';
import { plural } from '../ui/format';
import { Badge, Time, Untrusted } from '../ui/parts';
import './review.css';

const QUESTIONS = {
  fine: {
    title: 'Mark this session as fine?',
    action: 'Fine',
    effect: 'What it did then counts as usual for its identity, and a learned policy allows it.',
  },
  incident: {
    title: 'Mark this session as an incident?',
    action: 'Incident',
    effect: 'Nothing is learned from it. Its identity goes on working unless someone pauses it.',
  },
};

interface Props {
  session: Session;
  onChange: () => void;
}

export function FlagBadge({ session: { flags, review } }: { session: Session }) {
  if (review?.verdict === 'incident') return <Badge tone="bad">Incident</Badge>;
  if (!flags.length) return null;
  return review ? (
    <Badge>Flagged, fine</Badge>
  ) : (
    <Badge tone="bad">{plural(flags.length, 'flag')}</Badge>
  );
}

/** Each leads to its moment of the replay. */
export const FlagList = ({ session: { id, flags } }: { session: Session }) => (
  <ul class="flags" aria-label="Flags">
    {flags.map(({ seq, ms, message }) => (
      <li key={seq}>
        <a href={href(['sessions', id, 'replay'], { at: ms, entry: seq })}>{position(ms)}</a>
        <Untrusted text={message} />
      </li>
    ))}
  </ul>
);

export function ReviewButtons({ session, onChange }: Props) {
  const [asked, setAsked] = useState<Review['verdict']>();
  if (!may('review')) return null;
  if (!session.sealed && !isLost(session))
    return <span class="soft">It can be marked once it has ended.</span>;
  const mark = (fields: FormData) =>
    post(sessionPath(session.id, '/review'), {
      verdict: asked,
      note: (fields.get('note') as string).trim() || undefined,
    }).then(onChange);
  return (
    <>
      {(['fine', 'incident'] as const).map((verdict) => (
        <button
          aria-pressed={session.review?.verdict === verdict}
          onClick={() => setAsked(verdict)}
        >
          {QUESTIONS[verdict].action}…
        </button>
      ))}
      {asked && (
        <Confirm
          {...QUESTIONS[asked]}
          danger={asked === 'incident'}
          onConfirm={mark}
          onClose={() => setAsked(undefined)}
        >
          <p class="soft">{QUESTIONS[asked].effect}</p>
          <label class="field">
            Note, for the audit log (optional)
            <input name="note" maxLength={2000} autocomplete="off" />
          </label>
        </Confirm>
      )}
    </>
  );
}

/** For the top of a session's page. */
export function Flags({ session, onChange }: Props) {
  const { flags, review } = session;
  if (!flags.length && !review) return null;
  return (
    <section class="card stack findings" aria-label="Findings">
      <header class="row">
        <h2>{plural(flags.length, 'flag')}</h2>
        <ReviewButtons session={session} onChange={onChange} />
      </header>
      <FlagList session={session} />
      {review && (
        <p class={review.verdict === 'fine' ? 'notice good' : 'notice bad'} role="status">
          {review.key} marked it as {review.verdict === 'fine' ? 'fine' : 'an incident'} on{' '}
          <Time time={review.time} />
          {review.note && ': '}
          <Untrusted text={review.note ?? ''} />
        </p>
      )}
    </section>
  );
}
