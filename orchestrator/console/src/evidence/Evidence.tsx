import { useState } from 'preact/hooks';
import { get, may, type Session, sessionPath } from '../api';
import { countEntries } from '../log/entry';
import { withProof } from '../signin/proofs';
import { useLoad } from '../ui/hooks';
import { ErrorNotice, Time, Untrusted } from '../ui/parts';
import { CustodyButtons, Holds } from './Custody';
import { Files } from './Files';
import { type Check, Problems } from './Problems';

interface SealCheck extends Check {
  checkedAt: string;
  sessions: {
    entries: number;
    signer: string;
    timestamp: { time: string; late: boolean } | null;
  }[];
}

function Seal({ id }: { id: string }) {
  // Each round is a new subject, so that an earlier verdict is never shown for a later check.
  const [round, setRound] = useState(0);
  const load = (signal: AbortSignal) => get<SealCheck>(sessionPath(id, '/verify'), signal);
  const { data, error } = useLoad(load, [round]);
  const seal = data?.sessions[0];
  return (
    <div class="seal">
      <ErrorNotice error={error} />
      {!data && !error && <div class="notice soft">Checking the files against their seal…</div>}
      {data?.ok === false && <Problems title="The seal is broken." check={data} />}
      {data?.ok && seal && (
        <div class="notice good" role="status">
          <strong>The seal is intact.</strong> {countEntries(seal.entries)}, signed with{' '}
          <code>{seal.signer}</code>.{' '}
          {seal.timestamp ? (
            <>
              Timestamped {seal.timestamp.late && 'after the seal, '}on{' '}
              <Time time={seal.timestamp.time} />.
            </>
          ) : (
            'It has no timestamp.'
          )}
          <div>
            Checked on <Time time={data.checkedAt} />.
          </div>
        </div>
      )}
      <button onClick={() => setRound(round + 1)}>Check again</button>
    </div>
  );
}

export function Evidence({ session, onChange }: { session: Session; onChange: () => void }) {
  const { id, sealed, hold, retainUntil, endMessage, userMetadata } = session;
  return (
    <section class="card stack evidence" aria-label="Evidence">
      <header class="row">
        <h2>Evidence</h2>
        {sealed && may('export') && (
          <a class="button" href={withProof(sessionPath(id, '/evidence'))} download>
            Export
          </a>
        )}
        <CustodyButtons session={session} onChange={onChange} />
      </header>
      {sealed && may('verify') ? (
        <Seal id={id} />
      ) : (
        <div class="notice soft">
          {sealed
            ? 'Sealed. An operator, auditor or admin key can check the seal.'
            : 'Not sealed yet: a session is sealed once it has ended.'}
        </div>
      )}
      {session.timestampMissing && (
        <div class="notice warn">
          <strong>The timestamp is missing.</strong> The authority gave none at the seal, so the
          server asks it again until it does.
        </div>
      )}
      <Holds session={session} onChange={onChange} />
      <dl class="facts">
        <dt>Files</dt>
        <dd>
          <Files session={session} />
        </dd>
        {session.archive && (
          <>
            <dt>Archive</dt>
            <dd>
              {session.archive.mode === 'full' ? 'All traffic' : 'What was sent and run'}, as{' '}
              <a href={withProof(sessionPath(id, '/archive'))} download>
                WACZ
              </a>{' '}
              or{' '}
              <a href={withProof(sessionPath(id, '/archive?format=har'))} download>
                HAR
              </a>
              .{session.archive.cut > 0 && ` Cut short: ${session.archive.cut}.`}
              {session.archive.limitReached &&
                ' It reached its limit, so later content is missing.'}
            </dd>
          </>
        )}
        {session.rerun && (
          <>
            <dt>Re-run of</dt>
            <dd>
              <span class="mono">
                <Untrusted text={session.rerun.session} />
              </span>
              . Every answer came from its archive, and nothing reached a site.
            </dd>
          </>
        )}
        {sealed && may('export') && (
          <>
            <dt>For others</dt>
            <dd>
              <a href="verify.html">This page</a> checks an export in any browser, offline.
            </dd>
          </>
        )}
        <dt>Kept until</dt>
        <dd>
          {retainUntil && !hold ? (
            <Time time={retainUntil} />
          ) : hold ? (
            'Every hold is lifted, at least'
          ) : (
            'An admin erases it'
          )}
        </dd>
        {endMessage && (
          <>
            <dt>Ending</dt>
            <dd>
              <Untrusted text={endMessage} />
            </dd>
          </>
        )}
        {Object.keys(userMetadata ?? {}).length > 0 && (
          <>
            <dt>Metadata</dt>
            <dd class="mono">
              <Untrusted text={JSON.stringify(userMetadata)} limit={8192} />
            </dd>
          </>
        )}
      </dl>
    </section>
  );
}
