import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { Keyboard } from './keyboard';
import { followTouches } from './touch';
import { useCopy } from './useCopy';
import { sendText, useViewer } from './viewer';

interface Props {
  sessionId: string;
  /** Whether mouse and keyboard go to the page. */
  driving: boolean;
  /** Does an act, and shows its failure. */
  run: (work: () => Promise<unknown>) => void;
  onClose: (reason: string) => void;
  /** A dialog, which covers the picture and has the focus meanwhile. */
  children?: ComponentChildren;
}

/**
 * The live picture. Keys go to an unseen text field, which Tab passes by: Enter on the picture or a
 * click leads into it, and Shift+Esc out of it.
 */
export function Screen({ sessionId, driving, run, onClose, children }: Props) {
  const picture = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const { viewer, socket, lost } = useViewer(sessionId, picture, onClose);
  const active = driving && !!viewer;
  const covered = !!children;
  const { copy, outcome } = useCopy(sessionId);
  const keyboard = useMemo(
    () => new Keyboard((keysym, down) => viewer?.sendKey(keysym, null, down), copy),
    [viewer],
  );
  const type = (text: string) => {
    if (text && socket) run(() => new Promise((done) => done(sendText(socket, text))));
  };
  const enter = () => field.current?.focus({ preventScroll: true });

  useLayoutEffect(() => {
    if (!viewer) return;
    const canvas = picture.current?.querySelector('canvas');
    if (canvas) picture.current?.style.setProperty('--shape', `${canvas.width / canvas.height}`);
    viewer.viewOnly = !driving;
    if (driving && !covered && !(document.activeElement instanceof HTMLInputElement)) enter();
  }, [viewer, driving, covered]);

  useLayoutEffect(() => {
    const canvas = picture.current?.querySelector('canvas');
    return active && canvas && picture.current ? followTouches(picture.current, canvas) : undefined;
  }, [viewer, active]);

  // A finger's press must not bring up the on-screen keyboard, which has a button of its own.
  const onPress = (event: MouseEvent) => {
    if (!active || !event.isTrusted) return;
    enter();
    keyboard.follow(event);
  };
  const typeField = (from: HTMLTextAreaElement) => {
    type(from.value);
    from.value = '';
  };

  return (
    <>
      <div class={active ? 'screen driving' : 'screen'}>
        <div
          ref={picture}
          class="picture"
          role={active ? 'button' : 'img'}
          aria-label={active ? 'Live picture: press Enter to type in the page' : 'Live picture'}
          tabIndex={active && !covered ? 0 : undefined}
          onMouseDownCapture={onPress}
          onKeyDown={(event) => {
            if (event.key !== 'Enter' && event.key !== ' ') return;
            event.preventDefault();
            enter();
          }}
        />
        {active && (
          <textarea
            placeholder=" "
            ref={field}
            aria-label="Keyboard of the page"
            aria-describedby="screen-hint"
            tabIndex={-1}
            autocomplete="off"
            autocapitalize="off"
            autocorrect="off"
            spellcheck={false}
            onKeyDown={(event) => {
              if (event.key !== 'Escape' || !event.shiftKey) return keyboard.press(event);
              event.preventDefault();
              picture.current?.focus();
            }}
            onBeforeInput={keyboard.edit}
            onKeyUp={keyboard.follow}
            onBlur={keyboard.leave}
            onPaste={(event) => {
              event.preventDefault();
              type(event.clipboardData?.getData('text/plain') ?? '');
            }}
            onInput={(event) => event.isComposing || typeField(event.currentTarget)}
            // Preact finds no `oncompositionend` on elements, and keeps the name's case for the event.
            {...{ oncompositionend: () => field.current && typeField(field.current) }}
          />
        )}
        {!viewer && (
          <p class="screen-cover soft" role="status">
            {lost ? 'The picture was cut off. Connecting again…' : 'Connecting…'}
          </p>
        )}
        {children}
      </div>
      <div class="screen-hint row soft">
        <p id="screen-hint">
          {!driving && 'View only'}
          {driving && (
            <>
              <span class="for-mouse">
                Mouse and keyboard go to the page. <kbd>Shift</kbd> + <kbd>Esc</kbd> moves the focus
                out of the picture.
              </span>
              <span class="for-touch">Swipe to scroll, hold to drag, pinch to zoom.</span>
            </>
          )}
        </p>
        {active && (
          <>
            <button class="for-touch" onClick={enter}>
              Keyboard
            </button>
            <button onClick={copy}>Copy text</button>
            {outcome}
          </>
        )}
      </div>
    </>
  );
}
