import { myName } from '../api';
import type { Act, Control } from './control';
import { PageDialog } from './PageDialog';
import { PagePrompt } from './PagePrompt';
import { Screen } from './Screen';
import { AddressBar, TabStrip } from './Toolbar';
import './live.css';

interface Props {
  sessionId: string;
  control: Control;
  /** Rejects on failure. */
  perform: (act: Act) => Promise<void>;
  /** Shows a failure on the page. */
  run: (work: () => Promise<unknown>) => void;
  onClose: (reason: string) => void;
  isConfined?: boolean;
}

/** A session's browser: its tabs, its address, the live picture and whatever the page asks. */
export function Browser({ sessionId, control, perform, run, onClose, isConfined }: Props) {
  const { tabs, dialog, prompt, holder } = control;
  const driving = holder === myName();
  const act = (wanted: Act) => run(() => perform(wanted));
  return (
    <section class={driving ? 'browser driving' : 'browser'} aria-label="The session's browser">
      <TabStrip {...{ tabs, driving, act, isConfined }} />
      <AddressBar {...{ tabs, driving, act, isConfined }} />
      <Screen {...{ sessionId, driving, run, onClose }}>
        {dialog ? (
          <PageDialog key={JSON.stringify(dialog)} {...{ dialog, driving, act }} />
        ) : (
          prompt && <PagePrompt key={prompt.id} {...{ sessionId, prompt, perform }} />
        )}
      </Screen>
    </section>
  );
}
