// The one stop for an identity: no sessions until an admin resumes it.
import { useState } from 'preact/hooks';
import { may, post } from '../api';
import { Confirm } from '../ui/Confirm';
import { type Loaded, useGet } from '../ui/hooks';
import { Time, Untrusted } from '../ui/parts';
import { identityPath } from './policy';

const POLL_MS = 3000;

interface Pause {
  identity: string;
  key: string;
  time: string;
  reason?: string;
}

interface Props {
  name: string;
  pauses: Loaded<Pause[]>;
}

export const usePauses = () => useGet<Pause[]>('v1/pauses', POLL_MS);

export const pauseOf = ({ name, pauses }: Props) =>
  pauses.data?.find(({ identity }) => identity === name);

export function PauseNotice(props: Props) {
  const pause = pauseOf(props);
  if (!pause) return null;
  return (
    <p class="notice bad" role="status">
      {pause.key} paused this identity on <Time time={pause.time} />, so it gets no sessions.{' '}
      <Untrusted text={pause.reason ?? ''} />
    </p>
  );
}

export function PauseButton(props: Props) {
  const { name, pauses } = props;
  const [asked, setAsked] = useState<'pause' | 'resume'>();
  const isPaused = !!pauseOf(props);
  const send = (fields: FormData) => {
    const reason = (fields.get('reason') as string | null)?.trim() || undefined;
    return post(identityPath(name, `/${asked}`), { reason }).then(pauses.reload);
  };
  const onClose = () => setAsked(undefined);
  return (
    <>
      {may(isPaused ? 'changeIdentities' : 'pause') && (
        <button onClick={() => setAsked(isPaused ? 'resume' : 'pause')}>
          {isPaused ? 'Resume…' : 'Pause…'}
        </button>
      )}
      {asked === 'pause' && (
        <Confirm title={`Pause ${name}?`} action="Pause" danger onConfirm={send} onClose={onClose}>
          <p class="soft">All its sessions end now, and it gets none until an admin resumes it.</p>
          <label class="field">
            Reason, for the audit log (optional)
            <input name="reason" maxLength={2000} autocomplete="off" />
          </label>
        </Confirm>
      )}
      {asked === 'resume' && (
        <Confirm title={`Resume ${name}?`} action="Resume" onConfirm={send} onClose={onClose} />
      )}
    </>
  );
}
