import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Untrusted } from '../ui/parts';
import { countEntries } from './entry';
import { Sentence } from './Sentence';
import { type Log, MAX_ROWS, type Row } from './useLog';

const MAX_FIELD_CHARACTERS = 256 * 1024;

const Fields = ({ row }: { row: Row }) => (
  <dl class="facts mono">
    {Object.entries(row.entry).flatMap(([name, value]) => [
      <dt>
        <Untrusted text={name} limit={40} />
      </dt>,
      <dd>
        <Untrusted
          text={typeof value === 'string' ? value : JSON.stringify(value, null, 2)}
          limit={MAX_FIELD_CHARACTERS}
        />
      </dd>,
    ])}
  </dl>
);

interface Props {
  log: Log;
  /** How many rows pass the filter. */
  shown: number;
  row?: Row;
  /** Further buttons. */
  children?: ComponentChildren;
}

/** The foot of a list: the current entry in full, its raw fields on demand, and the count. */
export function EntryDetail({ log, shown, row, children }: Props) {
  const [raw, setRaw] = useState(false);
  const total = log.rows.length;
  return (
    <>
      <section
        class={raw ? 'entry-detail raw' : 'entry-detail'}
        aria-label="Current entry"
        tabIndex={0}
      >
        {row ? (
          <Sentence row={row} whole />
        ) : (
          <span class="soft">Pick an entry to read it whole.</span>
        )}
        {row && raw && <Fields row={row} />}
      </section>
      <footer class="entry-foot row">
        <span class="soft">
          {shown < total && `${shown.toLocaleString('en')} of `}
          {total === MAX_ROWS && 'the last '}
          {countEntries(total)}
          {!log.complete && ' so far'}
        </span>
        {children}
        <button class="quiet" aria-pressed={raw} onClick={() => setRaw(!raw)}>
          Raw fields
        </button>
      </footer>
    </>
  );
}
