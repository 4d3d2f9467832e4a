// Searches by time in lists that are in the order of time.

interface Timed {
  ms: number;
}

export interface Span {
  ms: number;
  endMs: number;
}

const IDLE_MS = 4000;
const AFTERMATH_MS = 1500;
const LEAD_IN_MS = 500;

/** The index of the last item that `isReached` holds for, or -1. It must hold for a prefix. */
export function lastReached<T>(items: readonly T[], isReached: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isReached(items[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The long stretches between acts, less the time to see each act's result and the next one coming. */
export function idleSpans(acts: readonly Timed[]): Span[] {
  const spans: Span[] = [];
  let lastMs = 0;
  for (const { ms } of acts) {
    if (ms - lastMs > IDLE_MS) spans.push({ ms: lastMs + AFTERMATH_MS, endMs: ms - LEAD_IN_MS });
    lastMs = ms;
  }
  return spans;
}

export function spanAt(spans: readonly Span[], ms: number): Span | undefined {
  const span = spans[lastReached(spans, (each) => each.ms <= ms)];
  return span && ms < span.endMs ? span : undefined;
}
