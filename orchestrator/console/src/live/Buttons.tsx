// Taking control, handing it back and ending the session.
import { useState } from 'preact/hooks';
import { may, myName, post, type Session, sessionPath } from '../api';
import { href } from '../router';
import { Confirm } from '../ui/Confirm';
import type { Act, Control } from './control';

interface Props {
  session: Session;
  control: Control;
  /** Rejects on failure. */
  perform: (act: Act) => Promise<void>;
  /** Shows a failure on the page. */
  run: (work: () => Promise<unknown>) => void;
  onEnded: (session: Session) => void;
}

export function Buttons({ session, control: { holder }, perform, run, onEnded }: Props) {
  const [asking, setAsking] = useState<'end' | 'force'>();
  const [saving, setSaving] = useState(false);
  const mine = holder === myName();
  const ownLogin = session.login && mine;
  const end = () =>
    post<Session>(sessionPath(session.id), { status: 'REQUEST_RELEASE' }).then(onEnded);
  const save = () => {
    setSaving(true);
    run(() => end().finally(() => setSaving(false)));
  };
  const toggle = (click: MouseEvent) => {
    // The second half of a double click would hand back, and so answer a handoff.
    if (click.detail > 1) return;
    if (holder && !mine) setAsking('force');
    else run(() => perform({ action: mine ? 'release' : 'take' }));
  };
  const onClose = () => setAsking(undefined);

  return (
    <>
      <a class="button" href={href(['sessions', session.id, 'replay'])}>
        Replay so far
      </a>
      {may('endSessions') && !ownLogin && (
        <button onClick={() => setAsking('end')}>End session</button>
      )}
      {ownLogin && (
        <button class="primary" disabled={saving} onClick={save}>
          Save login and finish
        </button>
      )}
      {may('control') && !ownLogin && (
        <button class="primary" onClick={toggle}>
          {mine ? 'Hand back' : 'Take control'}
        </button>
      )}
      {asking === 'end' && (
        <Confirm
          title="End this session?"
          action="End session"
          danger
          onConfirm={end}
          onClose={onClose}
        >
          <p>Its browser closes and its agent is cut off. The recording is sealed and kept.</p>
        </Confirm>
      )}
      {asking === 'force' && (
        <Confirm
          title={`Take control from ${holder ?? 'the agent'}?`}
          action="Take control"
          onConfirm={() => perform({ action: 'take', force: true })}
          onClose={onClose}
        >
          <p>Their mouse and keyboard stop reaching the page at once.</p>
        </Confirm>
      )}
    </>
  );
}
