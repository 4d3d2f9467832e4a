import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Untrusted } from '../ui/parts';
import type { Act, Dialog } from './control';

const HEADINGS = {
  alert: 'The page says',
  confirm: 'The page asks you to confirm',
  prompt: 'The page asks for text',
  beforeunload: 'Leave this page? Changes may not be saved.',
};

/** A page's own dialog, which the browser leaves out of the picture. */
export function PageDialog(props: { dialog: Dialog; driving: boolean; act: (act: Act) => void }) {
  const {
    dialog: { kind, message, defaultText },
    driving,
    act,
  } = props;
  const [text, setText] = useState(defaultText ?? '');
  const form = useRef<HTMLFormElement>(null);
  const answer = (accept: boolean) =>
    driving &&
    act({ action: 'dialog', accept, text: accept && kind === 'prompt' ? text : undefined });
  // Not a button: a key that was meant for the page must not answer.
  useLayoutEffect(() => {
    if (driving) (form.current?.querySelector('input') ?? form.current)?.focus();
  }, [driving]);

  return (
    <div class="screen-cover dimmed">
      <form
        ref={form}
        class="page-dialog card stack"
        role="alertdialog"
        aria-label={HEADINGS[kind]}
        tabIndex={-1}
        onKeyDown={(event) => event.key === 'Escape' && answer(false)}
        onSubmit={(event) => {
          event.preventDefault();
          answer(true);
        }}
      >
        <h2>{HEADINGS[kind]}</h2>
        {message && (
          <p class="page-message">
            <Untrusted text={message} />
          </p>
        )}
        {driving && kind === 'prompt' && (
          <input
            aria-label="Answer"
            autocomplete="off"
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        )}
        {driving ? (
          <div class="row end">
            {kind !== 'alert' && (
              <button type="button" onClick={() => answer(false)}>
                Cancel
              </button>
            )}
            <button class="primary">{kind === 'beforeunload' ? 'Leave' : 'OK'}</button>
          </div>
        ) : (
          <p class="soft">Whoever has control can answer.</p>
        )}
      </form>
    </div>
  );
}
