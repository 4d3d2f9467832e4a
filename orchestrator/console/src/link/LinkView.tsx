// The page of a link: one session's live view, for someone who has no key.
import { useEffect, useState } from 'preact/hooks';
import { hasStatus, post, presentLink, sessionPath } from '../api';
import { Browser } from '../live/Browser';
import type { Act, Control } from '../live/control';
import { useAction, useGet } from '../ui/hooks';
import { Empty, ErrorNotice, Loading, Untrusted } from '../ui/parts';
import './link.css';

/** The token's form is in server/access/link_token.h. */
function readToken() {
  const token = location.hash.slice(1).replace(/[^\w.-].*/s, '');
  const [, sessionId = 'none', id, access] = token.split('.');
  const name = `link:${id}`;
  presentLink(token.startsWith('link.') ? token : 'link.', name);
  addEventListener('hashchange', () => location.reload());
  return { sessionId, name, mayControl: access === 'control' };
}

export function LinkView() {
  const [{ sessionId, name, mayControl }] = useState(readToken);
  const path = sessionPath(sessionId, '/control');
  const [ending, setEnding] = useState<Error>();
  const polled = useGet<Control>(ending ? null : path, 500);
  const { error, start: run } = useAction();
  const perform = (act: Act) => post<Control>(path, act).then(polled.set);
  useEffect(() => {
    if (![401, 404].some((status) => hasStatus(polled.error, status))) return;
    setEnding(polled.error);
    parent.postMessage('browserbase-disconnected', '*');
  }, [polled.error]);

  const control = polled.data;
  const mine = control?.holder === name;
  // The second half of a double click would hand back, and so answer a handoff.
  const toggle = ({ detail }: MouseEvent) =>
    detail > 1 || run(() => perform({ action: mine ? 'release' : 'take' }));
  return (
    <main class="link stack">
      {ending && (
        <Empty title="This view has ended">
          <Untrusted text={ending.message} />
        </Empty>
      )}
      {!ending && !control && !polled.error && <Loading />}
      {control && mayControl && (
        <header class="row">
          <p>
            <Untrusted
              text={control.handoff?.reason ?? 'This browser is being recorded.'}
              limit={300}
            />
          </p>
          <button class="primary" onClick={toggle}>
            {mine ? 'Done' : 'Take control'}
          </button>
        </header>
      )}
      {!ending && <ErrorNotice error={error ?? polled.error} />}
      {control && (
        <Browser {...{ sessionId, control, perform, run }} onClose={polled.reload} isConfined />
      )}
    </main>
  );
}
