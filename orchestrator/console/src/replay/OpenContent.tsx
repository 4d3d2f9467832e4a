import { useEffect, useRef, useState } from 'preact/hooks';
import { send, sessionPath } from '../api';
import { type Entry, hasContent } from '../log/entry';
import { useLoad } from '../ui/hooks';
import { ErrorNotice, Untrusted } from '../ui/parts';

const MAX_CHARACTERS = 256 * 1024;

interface DialogProps {
  path: string;
  title: string;
  onClose: () => void;
}

/** The content came from a page or an agent, so it is only ever shown as text. */
function ContentDialog({ path, title, onClose }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const load = async (signal: AbortSignal) => (await send('GET', path, { signal })).text();
  const { data, error } = useLoad(load, [path]);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class="content" aria-label={title} onClose={onClose}>
      <form method="dialog" class="stack">
        <h2>{title}</h2>
        <ErrorNotice error={error} />
        <pre class="mono" tabIndex={0}>
          {data === undefined ? 'Loading…' : <Untrusted text={data} limit={MAX_CHARACTERS} />}
        </pre>
        <button>Close</button>
      </form>
    </dialog>
  );
}

/** A button for the whole of what an entry sent or ran, if the archive has that. */
export function OpenContent({ id, entry }: { id: string; entry?: Entry }) {
  const [isOpen, setOpen] = useState(false);
  if (!entry || !hasContent(entry)) return null;
  const isScript = entry.content?.script !== undefined;
  return (
    <>
      <button class="quiet" onClick={() => setOpen(true)}>
        {isScript ? 'Open the script' : 'Open what was sent'}
      </button>
      {isOpen && (
        <ContentDialog
          path={sessionPath(id, `/archive?format=entry&seq=${entry.seq}`)}
          title={`${isScript ? 'The script of' : 'Sent in'} entry ${entry.seq}`}
          onClose={() => setOpen(false)}
        />
      )}
    </>
  );
}
