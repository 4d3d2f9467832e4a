import { Fragment } from 'preact';
import { may, type Session } from '../api';
import { position } from '../log/entry';
import { FlagBadge } from '../review/Flags';
import { href } from '../router';
import { formatDuration } from '../ui/format';
import { Badge, StatusBadge, Time, Untrusted } from '../ui/parts';

interface Props {
  sessions: Session[];
  selected: string[];
  onSelect: (ids: string[]) => void;
}

const isExportable = (session: Session) => session.sealed && !session.erased;

const metadataOf = ({ userMetadata }: Session) =>
  Object.entries(userMetadata ?? {})
    .map(([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(', ');

function Hit({ session: { id, match } }: { session: Session }) {
  if (!match) return null;
  return (
    <tr class="hit">
      {may('export') && <td class="tick" />}
      <td colSpan={8}>
        <a href={href(['sessions', id], { at: match.ms, entry: match.seq })}>
          <span class="soft">{position(match.ms)}</span>{' '}
          <Untrusted text={match.sentence} limit={400} />
        </a>
      </td>
    </tr>
  );
}

export function SessionTable({ sessions, selected, onSelect }: Props) {
  const tick = (label: string, covered: Session[]) => {
    const ids = covered.filter(isExportable).map(({ id }) => id);
    const checked = ids.length > 0 && ids.every((id) => selected.includes(id));
    const others = selected.filter((id) => !ids.includes(id));
    return (
      <input
        type="checkbox"
        aria-label={label}
        disabled={!ids.length}
        checked={checked}
        onChange={() => onSelect(checked ? others : [...others, ...ids])}
      />
    );
  };
  return (
    <div class="card flush">
      <table class="sessions">
        <thead>
          <tr>
            {may('export') && <th class="tick">{tick('Select all on this page', sessions)}</th>}
            <th>Started</th>
            <th>Identity</th>
            <th>Key</th>
            <th>Status</th>
            <th class="number">Length</th>
            <th class="number">Refusals</th>
            <th>Metadata</th>
            <th>Session</th>
          </tr>
        </thead>
        <tbody>
          {sessions.map((session) => {
            const { id, usage: { durationMs, refusals } = {} } = session;
            return (
              <Fragment key={id}>
                <tr>
                  {may('export') && <td class="tick">{tick(`Select ${id}`, [session])}</td>}
                  <td>
                    <a href={href(['sessions', id])}>
                      <Time time={session.createdAt} />
                    </a>
                  </td>
                  <td>{session.identity}</td>
                  <td>{session.key}</td>
                  <td>
                    <StatusBadge session={session} /> <FlagBadge session={session} />{' '}
                    {!!session.hold && <Badge tone="warn">Held</Badge>}{' '}
                    {session.timestampMissing && <Badge tone="warn">No timestamp yet</Badge>}
                    {!!session.erased && <Badge>Erased</Badge>}
                  </td>
                  <td class="number">{durationMs !== undefined && formatDuration(durationMs)}</td>
                  <td class="number refusals">
                    {refusals ? (
                      <Badge tone="bad">{refusals}</Badge>
                    ) : (
                      <span class="soft">{refusals}</span>
                    )}
                  </td>
                  <td class="metadata soft">
                    <Untrusted text={metadataOf(session)} line limit={300} />
                  </td>
                  <td class="mono soft">{id}</td>
                </tr>
                <Hit session={session} />
              </Fragment>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}
