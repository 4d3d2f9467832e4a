// Reads a log as it arrives, from JSON Lines or from the event stream that follows it live.
import { send } from '../api';
import type { Entry } from './entry';

const EVENT_PREFIX = 'data: ';
const SLICE_MS = 8;

const breathe = () => new Promise((resolve) => setTimeout(resolve));

function parse(line: string, seq: number): Entry {
  try {
    const entry = JSON.parse(line) as Entry;
    if (typeof entry.type === 'string') return { ...entry, seq };
  } catch {
    // Shown as damage, below.
  }
  return { seq, time: '', actor: 'system', type: 'This line of the log is damaged', line };
}

/**
 * Calls `onEntry` for each line after the first `after`, until the log ends. The server bounds a
 * line's length. An entry's `seq` is its line, whatever a damaged log says.
 */
export async function readLog(
  path: string,
  { after, follow, signal }: { after: number; follow: boolean; signal: AbortSignal },
  onEntry: (entry: Entry) => void,
) {
  const headers = follow ? { accept: 'text/event-stream' } : undefined;
  const { body } = await send('GET', `${path}?after=${after}`, { headers, signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  let sliceEnd = performance.now() + SLICE_MS;
  for (let piece; (piece = (await reader?.read())?.value) !== undefined;) {
    const lines = (rest + piece).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) {
      if (follow && !line.startsWith(EVENT_PREFIX)) continue;
      signal.throwIfAborted();
      onEntry(parse(follow ? line.slice(EVENT_PREFIX.length) : line, ++after));
      if (performance.now() < sliceEnd) continue;
      await breathe();
      sliceEnd = performance.now() + SLICE_MS;
    }
  }
}
