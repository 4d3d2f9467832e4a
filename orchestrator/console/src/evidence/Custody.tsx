// Holds and erasures.
import { useState } from 'preact/hooks';
import { may, post, type Session, sessionPath } from '../api';
import { Confirm } from '../ui/Confirm';
import { Time, Untrusted } from '../ui/parts';

interface Act {
  reason: string;
  /** Missing when retention erased the session. */
  key?: string;
  time: string;
}

export const custodyOf = (session: Session) =>
  session as { hold?: Act | null; erased?: Act | null };

export const Signed = ({ verb, act }: { verb: string; act: Act }) => (
  <>
    {verb} {act.key && `by ${act.key} `}on <Time time={act.time} />: <Untrusted text={act.reason} />
  </>
);

const QUESTIONS = {
  hold: {
    title: 'Put this session under a legal hold?',
    action: 'Hold',
    effect: 'Nobody can erase it, nor can retention, until the hold is lifted.',
  },
  unhold: {
    title: 'Lift the legal hold?',
    action: 'Lift hold',
    effect: 'It can then be erased. If its retention period has passed, it will be within an hour.',
  },
  erase: {
    title: 'Erase this session?',
    action: 'Erase',
    effect: 'Its video, log and files are deleted for good. That it took place stays on record.',
  },
};

export function CustodyButtons({ session, onChange }: { session: Session; onChange: () => void }) {
  const [asked, setAsked] = useState<keyof typeof QUESTIONS>();
  const change = session.hold ? 'unhold' : 'hold';
  return (
    <>
      {may('hold') && <button onClick={() => setAsked(change)}>{QUESTIONS[change].action}…</button>}
      {may('erase') && session.sealed && (
        <button disabled={!!session.hold} onClick={() => setAsked('erase')}>
          Erase…
        </button>
      )}
      {asked && (
        <Confirm
          {...QUESTIONS[asked]}
          danger={asked === 'erase'}
          onConfirm={(fields) =>
            post(sessionPath(session.id, `/${asked}`), Object.fromEntries(fields)).then(onChange)
          }
          onClose={() => setAsked(undefined)}
        >
          <p class="soft">{QUESTIONS[asked].effect}</p>
          <label class="field">
            Reason, for the audit log
            <input name="reason" required maxLength={2000} autocomplete="off" />
          </label>
        </Confirm>
      )}
    </>
  );
}
