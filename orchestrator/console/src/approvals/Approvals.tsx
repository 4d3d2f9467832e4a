import { useEffect, useState } from 'preact/hooks';
import { hasStatus, post } from '../api';
import { plural } from '../ui/format';
import { type Loaded, useAction } from '../ui/hooks';
import { Empty, ErrorNotice, Loading, PageHead } from '../ui/parts';
import { type Approval, ApprovalCard, type Decision } from './ApprovalCard';
import './approvals.css';

const EXAMPLE = `echo '{"name": "careful", "egress": {"allow": ["example.com"]},
  "requests": [{"methods": ["POST"], "url": "example.com/*", "action": "approve"}]}' |
  vitrine identity apply -`;

const TOO_LATE = 'Your decision came too late: the request had run out, or was already settled.';

/** The waiting requests; with `sessionId`, those of that session, whose screen is already shown. */
export function ApprovalList(props: { approvals: Loaded<Approval[]>; sessionId?: string }) {
  const { approvals, sessionId } = props;
  const { busy, error, run } = useAction();
  const [outcome, setOutcome] = useState('');
  const all = approvals.data ?? [];
  const decide = async ({ id, method }: Approval, decision: Decision) => {
    setOutcome('');
    await post(`v1/approvals/${encodeURIComponent(id)}`, decision).catch((failure: unknown) => {
      throw hasStatus(failure, 404) ? new Error(TOO_LATE) : failure;
    });
    setOutcome(`The ${method} was ${decision.decision === 'approve' ? 'approved' : 'denied'}.`);
    approvals.set(all.filter((other) => other.id !== id));
  };
  return (
    <>
      {all
        .filter((approval) => !sessionId || approval.sessionId === sessionId)
        .map((approval, position) => (
          <ApprovalCard
            key={approval.id}
            {...{ approval, position, busy }}
            withScreen={!sessionId}
            onDecide={(decision) => run(() => decide(approval, decision))}
          />
        ))}
      <ErrorNotice error={error} />
      <p class="unseen" role="status">
        {outcome}
      </p>
    </>
  );
}

export function Approvals({ approvals }: { approvals: Loaded<Approval[]> }) {
  useEffect(approvals.reload, []);
  const { data, error } = approvals;
  if (!data) return error ? <ErrorNotice error={error} /> : <Loading />;
  return (
    <>
      <PageHead
        title="Approvals"
        note={`${plural(data.length, 'request')} waiting. No answer in time is a denial.`}
      />
      <div class="stack">
        <ApprovalList approvals={approvals} />
        {data.length === 0 && (
          <Empty title="Nothing waits for approval" command={EXAMPLE}>
            A request that matches an <code>approve</code> rule waits here before it leaves the
            machine. An admin can make an identity with such a rule:
          </Empty>
        )}
      </div>
    </>
  );
}
