import { useState } from 'preact/hooks';
import { hasStatus, isLive, isLost, may, myName, post, type Session, sessionPath } from '../api';
import type { Approval } from '../approvals/ApprovalCard';
import { ApprovalList } from '../approvals/Approvals';
import { Feed } from '../log/Feed';
import { FlagList } from '../review/Flags';
import { formatDuration } from '../ui/format';
import { type Loaded, useAction, useGet, useNow } from '../ui/hooks';
import { Badge, ErrorNotice, Loading, OnNode, PageHead, StatusBadge, Untrusted } from '../ui/parts';
import { Browser } from './Browser';
import { Buttons } from './Buttons';
import type { Act, Control } from './control';
import { Ended } from './Ended';

function Banner({ session, control: { holder, handoff } }: { session: Session; control: Control }) {
  const mine = holder === myName();
  if (handoff)
    return (
      <p class="notice warn handoff" role="alert">
        <b>The agent asks for a person:</b> <Untrusted text={handoff.reason} />
      </p>
    );
  if (!session.login || !mine) return null;
  return (
    <p class="notice accent">
      Log in to the sites that <b>{session.identity}</b> needs, then choose “Save login and finish”.
    </p>
  );
}

function Holder({ holder, login }: { holder: string | null; login?: boolean }) {
  if (!holder) return null;
  const who = holder === myName() ? 'You have' : `${holder} has`;
  return (
    <Badge tone="accent">
      {who} control{!login && '; the agent waits'}
    </Badge>
  );
}

function TimeLeft({ until }: { until: string }) {
  return <>ends in {formatDuration(Date.parse(until) - useNow())}</>;
}

interface Props {
  session: Session;
  onChange: (session: Session) => void;
  approvals: Loaded<Approval[]>;
}

export function Live({ session, onChange, approvals }: Props) {
  // The socket tells of the end first, and is the only word from a server that is stopping.
  const [closeReason, setCloseReason] = useState('');
  const endings = useGet<{ endings: Record<string, string> }>('v1/sentences').data?.endings;
  const reason = session.endReason ?? closeReason;
  const ended = !isLive(session) || !!endings?.[reason];

  const path = sessionPath(session.id, '/control');
  const polled = useGet<Control>(ended ? null : path, 500);
  const control = polled.data;
  const { error, start: run } = useAction();
  const perform = (act: Act) => post<Control>(path, act).then(polled.set);
  // A 409 is a session that is starting or ending, and a silent server is reported above the page.
  const pollError = [0, 409].some((status) => hasStatus(polled.error, status))
    ? undefined
    : polled.error;

  const title = (
    <span class="row">
      {session.login ? `Log in as ${session.identity}` : session.identity}
      {(!ended || !isLive(session)) && <StatusBadge session={session} />}
      <span class="row" role="status">
        {control && <Holder holder={control.holder} login={session.login} />}
      </span>
    </span>
  );
  const note = (
    <>
      <span class="mono">{session.id}</span> · key {session.key}
      <OnNode session={session} />
      {!ended && session.expiresAt && (
        <>
          {' '}
          · <TimeLeft until={session.expiresAt} />
        </>
      )}
    </>
  );

  return (
    <>
      <PageHead title={title} note={note}>
        {control && <Buttons {...{ session, control, perform, run }} onEnded={onChange} />}
      </PageHead>
      <div class="live">
        <div class="stack">
          {control && <Banner session={session} control={control} />}
          {ended && <Ended session={session} ending={endings?.[reason] ?? reason} />}
          {!ended && !control && <Loading />}
          {control && (
            <Browser
              sessionId={session.id}
              {...{ control, perform, run }}
              onClose={setCloseReason}
            />
          )}
        </div>
        <aside class="stack" aria-label="Approvals and activity">
          {!ended && <ErrorNotice error={error ?? pollError} />}
          {may('approve') && <ApprovalList approvals={approvals} sessionId={session.id} />}
          {session.flags.length > 0 && (
            <section class="card findings">
              <FlagList session={session} />
            </section>
          )}
          {!isLost(session) && (
            <section class="card flush activity">
              <h2>Activity</h2>
              <Feed sessionId={session.id} />
            </section>
          )}
        </aside>
      </div>
    </>
  );
}
