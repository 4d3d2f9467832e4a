import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from './hooks';
import { ErrorNotice } from './parts';

interface Props {
  title: string;
  /** The label of the button that confirms. */
  action: string;
  danger?: boolean;
  /** Gets the fields among the children. If it fails, the dialog stays and shows why. */
  onConfirm: (fields: FormData) => Promise<unknown>;
  /** Called after success, Cancel or Escape; stop rendering the dialog then. */
  onClose: () => void;
  children?: ComponentChildren;
}

/** A modal question, open for as long as it is rendered. */
export function Confirm({ title, action, danger, onConfirm, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const { busy, error, run } = useAction();
  const close = () => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), []);

  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={onClose}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          const fields = new FormData(event.currentTarget);
          run(() => onConfirm(fields).then(close));
        }}
      >
        <h2 id={heading}>{title}</h2>
        {children}
        <ErrorNotice error={error} />
        <div class="row end">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button class={danger ? 'danger' : 'primary'} aria-disabled={busy}>
            {action}
          </button>
        </div>
      </form>
    </dialog>
  );
}
