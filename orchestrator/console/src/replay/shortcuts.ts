import { useLayoutEffect } from 'preact/hooks';
import { lastReached } from '../log/moments';
import type { Row } from '../log/useLog';
import type { Playhead } from './playhead';

/** Keys that work anywhere on the page, except where they already have a meaning. */
export function useShortcuts(actions: Record<string, () => void>) {
  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
      const fields = 'dialog, textarea, select, input:not([type=range], [type=checkbox])';
      const taken = event.key === ' ' ? `${fields}, button, summary, [type=checkbox]` : fields;
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      if ((event.target as Element).closest(taken)) return;
      event.preventDefault();
      action();
    };
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  });
}

/** Jumps to the next of `rows`, or to the one before. */
export function step(playhead: Playhead, rows: Row[], direction: 1 | -1) {
  const index = lastReached(rows, playhead.hasReached);
  const isPast = (rows[index]?.ms ?? 0) < playhead.ms;
  const row = rows[direction < 0 && isPast ? index : index + direction];
  if (row) playhead.jump(row.ms, row.entry.seq);
}
