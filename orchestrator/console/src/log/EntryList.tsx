// A list of any length, of which only the rows in view exist.
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Actor, rowClass, Sentence } from './Sentence';
import type { Row } from './useLog';

const ROW_PX = matchMedia('(pointer: coarse)').matches ? 40 : 30;
const SPARE_ROWS = 8;

interface Props {
  label: string;
  rows: Row[];
  /** An index, or -1. That row is kept in view until the reader scrolls. */
  current: number;
  /** When this changes, the current row is kept in view again. */
  recall: unknown;
  when: (row: Row) => ComponentChildren;
  onPick: (row: Row) => void;
  /** Shown while there are no rows. */
  children: ComponentChildren;
}

export function EntryList({ label, rows, current, recall, when, onPick, children }: Props) {
  const id = useId();
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const [height, setHeight] = useState(0);
  const [following, setFollowing] = useState(true);
  const lastTop = useRef(0);

  const measure = () => {
    setTop((lastTop.current = box.current?.scrollTop ?? 0));
    setHeight(box.current?.clientHeight ?? 0);
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const isInView = (from: number) =>
    current * ROW_PX >= from && (current + 1) * ROW_PX <= from + height;
  useLayoutEffect(() => setFollowing(true), [recall]);
  useLayoutEffect(() => {
    const list = box.current;
    // A scroll whose event is still to come is the reader's, and wins.
    const untouched = list?.scrollTop === lastTop.current;
    if (following && untouched && !isInView(list.scrollTop))
      list.scrollTop = current * ROW_PX - height / 3;
    if (untouched) measure();
  }, [current, following, height, recall]);

  const onScroll = () => {
    const list = box.current;
    const shrank = list && lastTop.current > list.scrollHeight - list.clientHeight + 1;
    if (list?.scrollTop !== lastTop.current && !shrank) setFollowing(false);
    if (shrank && following) list.scrollTop = current * ROW_PX - height / 3;
    measure();
  };

  const onKeyDown = (event: KeyboardEvent) => {
    const page = Math.floor(height / ROW_PX);
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const step = steps[event.key];
    const row = step && rows[Math.max(0, Math.min(current + step, rows.length - 1))];
    if (!row) return;
    event.preventDefault();
    onPick(row);
  };

  const count = Math.ceil(height / ROW_PX) + 2 * SPARE_ROWS;
  const first = Math.max(0, Math.min(Math.floor(top / ROW_PX) - SPARE_ROWS, rows.length - count));
  return (
    <div class="entry-list">
      <div
        ref={box}
        role="listbox"
        tabIndex={0}
        aria-label={label}
        aria-activedescendant={current < 0 ? undefined : `${id}-${current}`}
        onScroll={onScroll}
        onKeyDown={onKeyDown}
      >
        <div
          role="presentation"
          style={{ height: rows.length * ROW_PX, paddingTop: first * ROW_PX }}
        >
          {rows.slice(first, first + count).map((row, offset) => (
            <div
              key={row.entry.seq}
              id={`${id}-${first + offset}`}
              role="option"
              class={rowClass(row)}
              style={{ height: ROW_PX }}
              aria-selected={first + offset === current}
              aria-posinset={first + offset + 1}
              aria-setsize={rows.length}
              onClick={() => onPick(row)}
            >
              <span class="when">{when(row)}</span>
              <Actor row={row} />
              <Sentence row={row} />
            </div>
          ))}
        </div>
      </div>
      {!rows.length && <div class="nothing soft">{children}</div>}
      {!following && current >= 0 && !isInView(top) && (
        <button class="recall" onClick={() => setFollowing(true)}>
          Back to the current entry
        </button>
      )}
    </div>
  );
}
