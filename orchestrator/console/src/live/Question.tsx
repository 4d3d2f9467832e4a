import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

interface Props {
  heading: string;
  /** Without it, the reader can only look. */
  onAnswer?: (fields: FormData | null) => void;
  accept?: string;
  canCancel?: boolean;
  children: ComponentChildren;
}

/** A question that covers the live picture. Cancel and Escape answer it with null. */
export function Question({ heading, onAnswer, accept = 'OK', canCancel = true, children }: Props) {
  const form = useRef<HTMLFormElement>(null);
  // Not a button: a key that was meant for the page must not answer.
  useLayoutEffect(() => {
    if (onAnswer) (form.current?.querySelector('input') ?? form.current)?.focus();
  }, [!onAnswer]);
  // On the click, because a sandboxed frame may submit no form.
  const submit = (event: Event) => {
    event.preventDefault();
    if (form.current?.reportValidity()) onAnswer?.(new FormData(form.current));
  };
  return (
    <div class="screen-cover dimmed">
      <form
        ref={form}
        class="page-dialog card stack"
        role="alertdialog"
        aria-label={heading}
        tabIndex={-1}
        onKeyDown={(event) => event.key === 'Escape' && onAnswer?.(null)}
      >
        <h2>{heading}</h2>
        {children}
        {onAnswer ? (
          <div class="row end">
            {canCancel && (
              <button type="button" onClick={() => onAnswer(null)}>
                Cancel
              </button>
            )}
            <button class="primary" onClick={submit}>
              {accept}
            </button>
          </div>
        ) : (
          <p class="soft">Whoever has control can answer.</p>
        )}
      </form>
    </div>
  );
}
