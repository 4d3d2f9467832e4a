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

interface Hold extends Act {
  id: string;
}

export const custodyOf = (session: Session) => session as { holds?: Hold[]; erased?: Act | null };

export const Signed = ({ verb, act }: { verb: string; act: Act }) => (
  <>
    {verb} {act.key && `by ${act.key} `}on <Time time={act.time} />: <Untrusted text={act.reason} />
  </>
);

const QUESTIONS = {
  hold: {
    title: 'Put this session under a legal hold?',
    action: 'Hold',
    effect: 'Nobody can erase it, nor can retention, until this hold and every other is lifted.',
  },
  unhold: {
    title: 'Lift this legal hold?',
    action: 'Lift hold',
    effect:
      'Once no hold is left, it can be erased. If its retention period has passed, it will be within an hour.',
  },
  erase: {
    title: 'Erase this session?',
    action: 'Erase',
    effect: 'Its video, log and files are deleted for good. That it took place stays on record.',
  },
};

interface Props {
  session: Session;
  onChange: () => void;
}

interface ActProps extends Props {
  verb: keyof typeof QUESTIONS;
  /** The one to lift. */
  hold?: Hold;
  disabled?: boolean;
}

function ActButton({ session, onChange, verb, hold, disabled }: ActProps) {
  const [asked, setAsked] = useState(false);
  const send = (fields: FormData) =>
    post(sessionPath(session.id, `/${verb}`), { reason: fields.get('reason'), hold: hold?.id });
  return (
    <>
      <button disabled={disabled} onClick={() => setAsked(true)}>
        {QUESTIONS[verb].action}…
      </button>
      {asked && (
        <Confirm
          {...QUESTIONS[verb]}
          danger={verb === 'erase'}
          onConfirm={(fields) => send(fields).then(onChange)}
          onClose={() => setAsked(false)}
        >
          {hold && (
            <p>
              <Signed verb="Placed" act={hold} />
            </p>
          )}
          <p class="soft">{QUESTIONS[verb].effect}</p>
          <label class="field">
            Reason, for the audit log
            <input name="reason" required maxLength={2000} autocomplete="off" />
          </label>
        </Confirm>
      )}
    </>
  );
}

export function CustodyButtons(props: Props) {
  const { session } = props;
  return (
    <>
      {may('hold') && <ActButton {...props} verb="hold" />}
      {may('erase') && session.sealed && (
        <ActButton {...props} verb="erase" disabled={!!session.hold} />
      )}
    </>
  );
}

export function Holds(props: Props) {
  return (
    <>
      {custodyOf(props.session).holds?.map((hold) => (
        <div class="hold" key={hold.id}>
          <div class="notice warn">
            <Signed verb="Put under a legal hold" act={hold} />
          </div>
          {may('hold') && <ActButton {...props} verb="unhold" hold={hold} />}
        </div>
      ))}
    </>
  );
}
