import { Untrusted } from '../ui/parts';
import type { Act, Dialog } from './control';
import { Question } from './Question';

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
  const answer = (fields: FormData | null) =>
    act({ action: 'dialog', accept: !!fields, text: (fields?.get('text') as string) ?? undefined });
  return (
    <Question
      heading={HEADINGS[kind]}
      onAnswer={driving ? answer : undefined}
      accept={kind === 'beforeunload' ? 'Leave' : 'OK'}
      canCancel={kind !== 'alert'}
    >
      {message && (
        <p class="page-message">
          <Untrusted text={message} />
        </p>
      )}
      {driving && kind === 'prompt' && (
        <input name="text" aria-label="Answer" autocomplete="off" defaultValue={defaultText} />
      )}
    </Question>
  );
}
