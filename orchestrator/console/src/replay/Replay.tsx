import './replay.css';
import { useLayoutEffect, useState } from 'preact/hooks';
import { isLive, isLost, type Session, sessionPath } from '../api';
import { custodyOf, Signed } from '../evidence/Custody';
import { Evidence } from '../evidence/Evidence';
import { useLog } from '../log/useLog';
import { Flags } from '../review/Flags';
import { href, useRoute } from '../router';
import { useGet } from '../ui/hooks';
import { Empty, Lost, OnNode, PageHead, StatusBadge, Time } from '../ui/parts';
import { Player } from './Player';
import { Playhead } from './playhead';
import { Timeline } from './Timeline';

function Recording({ session, onChange }: { session: Session; onChange: () => void }) {
  const [playhead] = useState(() => new Playhead());
  const notes = session.archive && sessionPath(session.id, '/archive?format=notes');
  const log = useLog(sessionPath(session.id, '/actions'), { follow: !session.sealed, notes });
  const { query } = useRoute();
  const at = Number(query.get('at') ?? NaN);
  const seq = Number(query.get('entry')) || undefined;
  useLayoutEffect(() => {
    if (Number.isFinite(at) && (at !== playhead.ms || seq !== playhead.seq)) playhead.jump(at, seq);
  }, [at, seq]);
  useLayoutEffect(() => () => playhead.pause(), []);
  return (
    <div class="replay">
      <Player session={session} playhead={playhead} rows={log.rows} />
      <Timeline session={session} log={log} playhead={playhead} />
      <Evidence session={session} onChange={onChange} />
    </div>
  );
}

export function Replay({ session: given }: { session: Session }) {
  // The page stops asking about a session once it is sealed, but holds and erasures come later.
  const fresh = useGet<Session>(given.sealed ? sessionPath(given.id) : null);
  const session = fresh.data ?? given;
  const { erased } = custodyOf(session);
  return (
    <>
      <PageHead
        title={
          <span class="row">
            {session.identity} <StatusBadge session={session} />
            {session.rerun && <span class="badge">Re-run</span>}
          </span>
        }
        note={
          <>
            <Time time={session.createdAt} /> · key {session.key}
            <OnNode session={session} /> · <span class="mono">{session.id}</span>
          </>
        }
      >
        {isLive(session) && (
          <a class="button primary" href={href(['sessions', session.id])}>
            Watch live
          </a>
        )}
      </PageHead>
      <Flags session={session} onChange={fresh.reload} />
      {erased ? (
        <Empty title="This session was erased">
          Its video, log and files are gone. <Signed verb="Erased" act={erased} />
        </Empty>
      ) : isLost(session) ? (
        <Lost session={session} />
      ) : (
        <Recording session={session} onChange={fresh.reload} />
      )}
    </>
  );
}
