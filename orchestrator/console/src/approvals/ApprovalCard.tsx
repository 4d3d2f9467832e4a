import { useLayoutEffect, useState } from 'preact/hooks';
import { may, myName } from '../api';
import { href } from '../router';
import { formatDuration, formatSize } from '../ui/format';
import { useNow } from '../ui/hooks';
import { Badge, Untrusted } from '../ui/parts';
import { Thumbnail } from '../wall/Thumbnail';

export interface Approval {
  id: string;
  sessionId: string;
  identity: string;
  key: string;
  method: string;
  url: string;
  rule: string;
  contentType?: string | null;
  body: string;
  bodyBytes: number;
  bodyComplete: boolean;
  intent?: string;
  finding?: string;
  requestedAt: string;
  expiresAt: string;
}

export type Decision = { decision: 'approve' | 'deny'; reason?: string };

const SETTLE_MS = 600;

/** False for a moment after a card has moved, when a click was meant for the one that was there. */
function useSettled(position: number) {
  const [settled, setSettled] = useState(false);
  useLayoutEffect(() => {
    setSettled(false);
    const timer = setTimeout(() => setSettled(true), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [position]);
  return settled;
}

/** Nothing is cut from what a person approves: long text scrolls. */
const Whole = ({ label, text }: { label: string; text: string }) => (
  <pre class="approval-text" role="group" aria-label={label} tabIndex={0}>
    <Untrusted text={text} limit={Infinity} />
  </pre>
);

function Body({
  approval: { body, bodyBytes, bodyComplete, contentType },
}: {
  approval: Approval;
}) {
  return (
    <>
      {body && <Whole label="Body" text={body} />}
      {!bodyComplete && (
        <p class="notice warn">Part of the body is not shown. Approving sends all of it.</p>
      )}
      {(body || bodyBytes > 0) && (
        <Untrusted
          line
          limit={200}
          text={[formatSize(bodyBytes), contentType].filter(Boolean).join(' · ')}
        />
      )}
      {!body && !bodyBytes && bodyComplete && 'None'}
    </>
  );
}

interface Props {
  approval: Approval;
  position: number;
  withScreen: boolean;
  busy: boolean;
  onDecide: (decision: Decision) => void;
}

export function ApprovalCard({ approval, position, withScreen, busy, onDecide }: Props) {
  const [reason, setReason] = useState('');
  const ready = useSettled(position) && !busy;
  const leftMs = Date.parse(approval.expiresAt) - useNow();
  const decide = (decision: Decision['decision']) => () =>
    ready && onDecide({ decision, reason: reason.trim() || undefined });
  const host = /^[^/]*\/\/(?:[^/?#]*@)?([^/?#]*)/.exec(approval.url)?.[1] ?? approval.url;

  return (
    <article class="approval card" aria-label="Request that waits for approval">
      <div class="stack">
        <header>
          <h2>
            <Untrusted limit={400} text={`${approval.method} to ${host}`} />
          </h2>
          <Badge tone={leftMs < 15000 ? 'bad' : 'warn'}>
            <span role="timer">Denied in {formatDuration(leftMs)}</span>
          </Badge>
        </header>
        {approval.finding && (
          <p class="notice bad">
            <Untrusted text={approval.finding} />
          </p>
        )}
        <dl class="facts">
          <dt>Address</dt>
          <dd>
            <Whole label="Address" text={approval.url} />
          </dd>
          <dt>Body</dt>
          <dd class="approval-body soft">
            <Body approval={approval} />
          </dd>
          {approval.intent && (
            <>
              <dt>The agent claims</dt>
              <dd>
                <Untrusted limit={1000} text={approval.intent} />
              </dd>
            </>
          )}
          <dt>From</dt>
          <dd>
            Key <b>{approval.key}</b> as <b>{approval.identity}</b>, held by{' '}
            <code>{approval.rule}</code>
          </dd>
        </dl>
        {approval.key === myName() && !may('approveOwn') ? (
          <p class="notice">Your key started this session, so another key has to decide.</p>
        ) : (
          <div class="row">
            <input
              aria-label="Reason (optional)"
              placeholder="Reason (optional)"
              maxLength={200}
              value={reason}
              onInput={(event) => setReason(event.currentTarget.value)}
            />
            <div class="approval-choices">
              <button aria-disabled={!ready} onClick={decide('deny')}>
                Deny
              </button>
              <button aria-disabled={!ready} onClick={decide('approve')} class="primary">
                Approve
              </button>
            </div>
          </div>
        )}
      </div>
      {withScreen && (
        <a class="approval-screen" href={href(['sessions', approval.sessionId])}>
          <Thumbnail sessionId={approval.sessionId} />
          Watch this session
        </a>
      )}
    </article>
  );
}
