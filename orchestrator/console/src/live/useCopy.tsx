import { useState } from 'preact/hooks';
import { post, sessionPath } from '../api';
import { copyText } from '../ui/clipboard';
import { plural } from '../ui/format';

/** `copy` puts the page's selection on the reader's clipboard, and `outcome` says how that went. */
export function useCopy(sessionId: string) {
  const [last, setLast] = useState<{ message: string; text?: string }>();
  async function fetchText() {
    const { text } = await post<{ text: string }>(sessionPath(sessionId, '/control'), {
      action: 'copy',
    });
    if (await copyText(text))
      return { message: `Copied ${plural([...text].length, 'character')}.` };
    return {
      message: 'Your browser keeps its clipboard from this page, so copy the text here:',
      text,
    };
  }
  const copy = () => void fetchText().then(setLast, ({ message }: Error) => setLast({ message }));
  const outcome = (
    <div class="copied" role="status">
      {last?.message}
      {last?.text && <textarea readOnly aria-label="Copied text" value={last.text} />}
    </div>
  );
  return { copy, outcome };
}
