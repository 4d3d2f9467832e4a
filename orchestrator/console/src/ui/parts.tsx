// Small parts that every page uses.
import type { ComponentChildren } from 'preact';
import { isLost, type Session, type Status } from '../api';
import { formatTime, tame } from './format';

export type Tone = 'plain' | 'good' | 'warn' | 'bad' | 'accent';

/** Text that a page or an agent wrote. With `line`, it is cut to one line, and whole on hover. */
export function Untrusted({ text, line, limit }: { text: string; line?: boolean; limit?: number }) {
  const shown = tame(text, limit);
  return (
    <bdi dir="ltr" class={line ? 'untrusted line' : 'untrusted'} title={line ? shown : undefined}>
      {shown}
    </bdi>
  );
}

/** A page's heading, with its buttons as children. */
export function PageHead(props: {
  title: ComponentChildren;
  note?: ComponentChildren;
  children?: ComponentChildren;
}) {
  return (
    <header class="page-head">
      <div>
        <h1>{props.title}</h1>
        {props.note && <div class="soft">{props.note}</div>}
      </div>
      <div class="row">{props.children}</div>
    </header>
  );
}

/** What a page shows while it has nothing: what would be here, and the command that starts it. */
export function Empty(props: { title: string; command?: string; children?: ComponentChildren }) {
  return (
    <section class="empty">
      <h2>{props.title}</h2>
      <p class="soft">{props.children}</p>
      {props.command && <pre class="command">{props.command}</pre>}
    </section>
  );
}

export function ErrorNotice({ error }: { error?: Error }) {
  if (!error) return null;
  return (
    <div class="notice bad" role="alert">
      <Untrusted text={error.message} />
    </div>
  );
}

export const Loading = () => (
  <p class="loading soft" role="status">
    Loading…
  </p>
);

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

const STATUSES: Record<Status, [string, Tone]> = {
  PENDING: ['Starting', 'plain'],
  RUNNING: ['Running', 'good'],
  COMPLETED: ['Completed', 'plain'],
  TIMED_OUT: ['Timed out', 'warn'],
  ERROR: ['Failed', 'bad'],
};

export function StatusBadge({ session }: { session: Session }) {
  const [label, tone] = STATUSES[session.status];
  return <Badge tone={tone}>{isLost(session) ? 'Lost' : label}</Badge>;
}

/** For a page's note. */
export const OnNode = ({ session: { node } }: { session: Session }) =>
  node ? <> · node {node}</> : null;

/** Takes the place of a recording that went with its node. */
export function Lost({ session }: { session: Session }) {
  return (
    <Empty title="This session was lost with its node">
      The node {session.node} stopped before the session's video, log and files reached the bucket.
      They come back only if that node starts again on the same data folder.
    </Empty>
  );
}

export const Time = ({ time }: { time: string }) => (
  <time dateTime={time} title={time}>
    {formatTime(time)}
  </time>
);
