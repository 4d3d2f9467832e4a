import { useMemo } from 'preact/hooks';
import { setQuery, useRoute } from '../router';
import type { Row } from './useLog';

export type Kinds = Record<string, { label: string; test: (row: Row) => boolean }>;

/** A kind that covers entries by the first part of their type: `tab` takes `tab.open`. */
export function ofTypes(label: string, ...types: string[]) {
  const pattern = new RegExp(`^(${types.join('|')})(\\.|$)`);
  return { label, test: (row: Row) => pattern.test(row.entry.type) };
}

/** The rows that pass a filter which is kept in the address, and the fields that set it. */
export function useFilter(
  rows: Row[],
  kinds: Kinds,
  routineLabel: string,
  isRoutine: (row: Row) => boolean,
) {
  const { query } = useRoute();
  const [kind, text, all] = [query.get('kind') ?? '', query.get('text') ?? '', query.has('all')];
  const shown = useMemo(() => {
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    const isOfKind = kinds[kind]?.test ?? (() => true);
    return rows.filter(
      (row) =>
        (all || !isRoutine(row)) &&
        isOfKind(row) &&
        words.every((word) => row.words.includes(word)),
    );
  }, [rows, kind, text, all]);

  const fields = (
    <div class="row log-filters">
      <input
        type="search"
        aria-label="Filter by text"
        placeholder="Filter"
        value={text}
        onInput={(event) => setQuery({ text: event.currentTarget.value })}
      />
      <select
        aria-label="Kind"
        value={kind}
        onChange={(event) => setQuery({ kind: event.currentTarget.value })}
      >
        <option value="">All kinds</option>
        {Object.entries(kinds).map(([value, { label }]) => (
          <option value={value}>{label}</option>
        ))}
      </select>
      <label>
        <input type="checkbox" checked={all} onChange={() => setQuery({ all: all ? null : 1 })} />
        {routineLabel}
      </label>
    </div>
  );
  return { shown, fields };
}
