// What a signed-in key sees: the navigation, and the page that the route names.
import { useEffect, useRef, useState } from 'preact/hooks';
import { isLive, type Key, may, type Session, sessionPath } from './api';
import type { Approval } from './approvals/ApprovalCard';
import { Approvals } from './approvals/Approvals';
import { Audit } from './audit/Audit';
import { History } from './history/History';
import { Identities } from './identities/Identities';
import { Live } from './live/Live';
import { Replay } from './replay/Replay';
import { Queue, QUEUE_LIMIT } from './review/Queue';
import { type Route, useRoute } from './router';
import { type Loaded, useGet } from './ui/hooks';
import { Navigation, SECTIONS } from './ui/Navigation';
import { Empty, ErrorNotice, Loading } from './ui/parts';
import { Wall } from './wall/Wall';

const POLL_MS = 1500;
const QUEUE_POLL_MS = 5000;

function SessionPage(props: { id: string; replay: boolean; approvals: Loaded<Approval[]> }) {
  const { id, replay, approvals } = props;
  const [settled, setSettled] = useState(false);
  const session = useGet<Session>(sessionPath(id), settled ? undefined : POLL_MS);
  const { data, error } = session;
  useEffect(() => setSettled(!!data && !isLive(data) && data.sealed), [data]);
  // Whoever watches a session end stays on the live page, which then says why it ended.
  const watching = useRef(false);
  if (!data) return error ? <ErrorNotice error={error} /> : <Loading />;
  watching.current = !replay && (watching.current || isLive(data));
  if (!watching.current) return <Replay session={data} />;
  return <Live session={data} onChange={session.set} approvals={approvals} />;
}

interface PageProps {
  route: Route;
  running: Loaded<Session[]>;
  approvals: Loaded<Approval[]>;
  pending: Loaded<Session[]>;
}

function Page({ route, running, approvals, pending }: PageProps) {
  const [section = '', name, view] = route.path;
  const needs = SECTIONS.find((known) => known.name === section)?.needs;
  if (needs && !may(needs))
    return <Empty title="Not for this key">Sign in with a key whose role may see this page.</Empty>;
  if (section === '') return <Wall running={running} />;
  if (section === 'approvals') return <Approvals approvals={approvals} />;
  if (section === 'review') return <Queue pending={pending} />;
  if (section === 'history') return <History />;
  if (section === 'identities') return <Identities name={name} />;
  if (section === 'audit') return <Audit />;
  if (section === 'sessions' && name) {
    const replay = view === 'replay' || route.query.has('at');
    return <SessionPage key={name} id={name} replay={replay} approvals={approvals} />;
  }
  return <Empty title="No such page">Check the link, or pick a section above.</Empty>;
}

export function Console({ signedIn }: { signedIn: Key }) {
  const route = useRoute();
  const [section = '', name] = route.path;
  // These two go on in a hidden tab, whose title is how it calls the operator.
  const running = useGet<Session[]>(
    'v1/sessions?status=RUNNING&limit=1000',
    POLL_MS,
    may('control'),
  );
  const approvals = useGet<Approval[]>(may('approve') ? 'v1/approvals' : null, POLL_MS, true);
  const queuePath = `v1/sessions?review=pending&limit=${QUEUE_LIMIT}`;
  const pending = useGet<Session[]>(may('review') ? queuePath : null, QUEUE_POLL_MS);
  const handoffs = running.data?.filter((session) => session.attention?.handoff).length ?? 0;
  const waiting = {
    '': may('control') ? handoffs : 0,
    approvals: approvals.data?.length ?? 0,
    review: pending.data?.length ?? 0,
  };

  const count = waiting[''] + waiting.approvals;
  const label = SECTIONS.find((known) => known.name === section)?.label ?? name;
  useEffect(() => {
    document.title = `${count ? `(${count}) ` : ''}${label ? `${label} · ` : ''}Vitrine`;
    return () => (document.title = 'Vitrine');
  }, [count, label]);

  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [route.path.join('/')]);

  return (
    <>
      <Navigation signedIn={signedIn} current={section} waiting={waiting} />
      <main ref={main} tabIndex={-1}>
        <ErrorNotice error={running.error} />
        <Page {...{ route, running, approvals, pending }} />
      </main>
    </>
  );
}
