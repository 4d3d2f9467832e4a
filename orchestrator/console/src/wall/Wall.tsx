import { useEffect, useRef } from 'preact/hooks';
import { myName, type Session, sessionPath } from '../api';
import { type Control, tabTitle } from '../live/control';
import { FlagBadge } from '../review/Flags';
import { href } from '../router';
import { formatDuration, plural } from '../ui/format';
import { type Loaded, useGet, useNow } from '../ui/hooks';
import { Badge, Empty, Loading, PageHead, Untrusted } from '../ui/parts';
import { Connect } from './Connect';
import { Thumbnail, useOnScreen } from './Thumbnail';
import './wall.css';

const needsPerson = ({ attention }: Session) => !!(attention?.handoff || attention?.approvals);

function Marks({ session }: { session: Session }) {
  const { attention, login } = session;
  if (!attention) return null;
  const { handoff, approvals, holder } = attention;
  return (
    <div class="tile-marks row">
      {handoff && <Badge tone="warn">Asks for a person</Badge>}
      {approvals > 0 && <Badge tone="warn">{plural(approvals, 'approval')} waiting</Badge>}
      <FlagBadge session={session} />
      {login && <Badge tone="accent">Login</Badge>}
      {holder && (
        <Badge tone="accent">{holder === myName() ? 'You have' : `${holder} has`} control</Badge>
      )}
    </div>
  );
}

function Tile({ session, now }: { session: Session; now: number }) {
  const tile = useRef<HTMLLIElement>(null);
  const path = useOnScreen(tile) ? sessionPath(session.id, '/control') : null;
  const tab = useGet<Control>(path, 2000).data?.tabs.find(({ shown }) => shown);
  const handoff = session.attention?.handoff;
  const flag = session.flags.at(-1);
  return (
    <li ref={tile} class={needsPerson(session) ? 'tile needs-person' : 'tile'}>
      <a href={href(['sessions', session.id])}>
        <Thumbnail sessionId={session.id} />
        <Marks session={session} />
        <div class="tile-text">
          <h2>
            <Untrusted line limit={300} text={tab ? tabTitle(tab) : session.id} />
          </h2>
          <div class="soft">
            <Untrusted line limit={300} text={tab?.url ?? '…'} />
          </div>
          {handoff && (
            <div class="tile-reason">
              <Untrusted line limit={300} text={handoff.reason} />
            </div>
          )}
          {flag && (
            <div class="tile-reason flagged">
              <Untrusted line limit={300} text={flag.message} />
            </div>
          )}
          <div class="tile-foot soft">
            <Badge>{session.identity}</Badge>
            <span class="line">
              {session.key}
              {session.node && ` on ${session.node}`}
            </span>
            <span class="number">{formatDuration(now - Date.parse(session.createdAt))}</span>
          </div>
        </div>
      </a>
    </li>
  );
}

export function Wall({ running }: { running: Loaded<Session[]> }) {
  const now = useNow();
  useEffect(running.reload, []);
  if (!running.data) return running.error ? null : <Loading />;
  // Oldest first, so that a new session does not move the others.
  const sessions = [...running.data].reverse();
  const needy = sessions.filter(needsPerson);
  const note = `${sessions.length} running${needy.length ? `, ${needy.length} waiting for a person` : ''}`;
  return (
    <>
      <PageHead title="Live sessions" note={note} />
      {sessions.length === 0 ? (
        <Empty title="No session is running" command="vitrine session create --keep-alive">
          Each agent's browser shows here while it runs; ended ones are in the{' '}
          <a href={href(['history'])}>history</a>. To start one, run this on the server's machine:
        </Empty>
      ) : (
        <ul class="wall" aria-label="Running sessions">
          {[...needy, ...sessions.filter((session) => !needsPerson(session))].map((session) => (
            <Tile key={session.id} session={session} now={now} />
          ))}
        </ul>
      )}
      {sessions.length === 0 && <Connect />}
    </>
  );
}
