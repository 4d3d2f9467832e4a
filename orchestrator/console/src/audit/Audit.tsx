import './audit.css';
import { useMemo, useState } from 'preact/hooks';
import { get } from '../api';
import { type Check, Problems } from '../evidence/Problems';
import { countEntries } from '../log/entry';
import { EntryDetail } from '../log/EntryDetail';
import { EntryList } from '../log/EntryList';
import { type Kinds, ofTypes, useFilter } from '../log/useFilter';
import { type Row, useLog } from '../log/useLog';
import { href } from '../router';
import { formatTime, plural } from '../ui/format';
import { useAction } from '../ui/hooks';
import { ErrorNotice, PageHead, Time } from '../ui/parts';

interface AuditCheck extends Check {
  entries: number;
  head: string;
  sessions: number;
  erased: number;
  headLost?: { entry: number; time: string };
}

const KINDS: Kinds = {
  policies: ofTypes('Policies', 'policy'),
  reviews: ofTypes('Reviews and pauses', 'review', 'identity'),
  logins: ofTypes('Secrets and profiles', 'secret', 'profile', 'cookies', 'login'),
  keys: ofTypes('Keys and links', 'key', 'signing', 'signIn', 'link'),
  custody: ofTypes('Holds and erasures', 'hold', 'unhold', 'erase'),
  exports: ofTypes('Exports', 'export'),
  seals: ofTypes('Seals', 'seal', 'timestamp'),
};

function Verdict({ check }: { check: AuditCheck }) {
  if (!check.ok) return <Problems title="The check failed." check={check} />;
  return (
    <div class="notice good" role="status">
      <strong>The log and every seal are intact:</strong> {countEntries(check.entries)},{' '}
      {plural(check.sessions, 'session')} on disk, {check.erased} erased. Keep this head, and give
      it to a later check, which then notices if an older copy has replaced the data folder:{' '}
      <code>{check.head}</code>
      {check.headLost && (
        <div class="notice warn">
          On <Time time={check.headLost.time} /> the server found its head of the log gone. Entries
          before entry {check.headLost.entry} may have been cut off; only an earlier head can tell.
        </div>
      )}
    </div>
  );
}

export function Audit() {
  const [revision, setRevision] = useState(0);
  const log = useLog('v1/audit', { revision });
  const newestFirst = useMemo(() => [...log.rows].reverse(), [log.rows]);
  const { shown, fields } = useFilter(
    newestFirst,
    KINDS,
    'Viewings',
    (row) => row.entry.type === 'view',
  );
  const [picked, setPicked] = useState<Row>();
  const current = picked ? shown.indexOf(picked) : -1;
  const session = shown[current]?.entry.session;

  const [head, setHead] = useState('');
  const [check, setCheck] = useState<AuditCheck>();
  const { busy, error, run } = useAction();
  const verify = (event: Event) => {
    event.preventDefault();
    setCheck(undefined);
    const query = head.trim() && `?head=${encodeURIComponent(head.trim())}`;
    run(() => get<AuditCheck>(`v1/audit/verify${query}`).then(setCheck));
  };

  return (
    <div class="audit">
      <PageHead
        title="Audit log"
        note="Who changed, sealed, viewed, exported or erased what. Newest first."
      >
        <form class="row" onSubmit={verify}>
          <input
            aria-label="Head of an earlier check"
            placeholder="Earlier head (optional)"
            value={head}
            onInput={(event) => setHead(event.currentTarget.value)}
          />
          <button class="primary" aria-disabled={busy}>
            {busy ? 'Checking…' : 'Check the log'}
          </button>
        </form>
      </PageHead>
      <ErrorNotice error={error} />
      {check && <Verdict check={check} />}
      <section class="card log">
        {fields}
        <ErrorNotice error={log.error} />
        <EntryList
          label="Audit log"
          rows={shown}
          current={current}
          recall={picked}
          when={(row) => formatTime(row.entry.time)}
          onPick={setPicked}
        >
          {log.rows.length > 0 && 'No entry fits.'}
        </EntryList>
        <EntryDetail log={log} shown={shown.length} row={shown[current]}>
          {typeof session === 'string' && (
            <a class="button quiet" href={href(['sessions', session])}>
              Open the session
            </a>
          )}
          <button class="quiet" onClick={() => setRevision(revision + 1)}>
            Load newer
          </button>
        </EntryDetail>
      </section>
    </div>
  );
}
