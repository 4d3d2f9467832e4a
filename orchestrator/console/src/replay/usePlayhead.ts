import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Playhead } from './playhead';

/** What `read` gives now. The component is drawn again only when that changes, not at each frame. */
export function usePlayhead<T>(playhead: Playhead, read: () => T): T {
  const [, redraw] = useState({});
  const value = read();
  const latest = useRef({ read, value });
  latest.current = { read, value };
  useLayoutEffect(
    () =>
      playhead.subscribe(() => {
        if (latest.current.read() !== latest.current.value) redraw({});
      }),
    [playhead],
  );
  return value;
}
