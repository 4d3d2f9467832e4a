// The filters of GET /v1/sessions, which the address holds under the API's own names.
import { useLayoutEffect, useRef } from 'preact/hooks';
import { go } from '../router';

const METADATA = 'userMetadata.';

const CHOICES = {
  status: {
    '': 'Any',
    RUNNING: 'Running',
    PENDING: 'Starting',
    COMPLETED: 'Completed',
    TIMED_OUT: 'Timed out',
    ERROR: 'Failed',
  },
  refused: { '': 'Any', true: 'Some', false: 'None' },
  flagged: { '': 'Any', true: 'Some', false: 'None' },
  review: { '': 'Any', pending: 'Waiting', fine: 'Fine', incident: 'Incident' },
};

function filterOf(form: HTMLFormElement) {
  const given = [...new FormData(form)].map(([name, value]) => [name, (value as string).trim()]);
  return Object.fromEntries(
    given.map(([name = '', value = '']) => {
      const [, field, wanted] = (name === 'metadata' && /^(.+?)=(.*)$/.exec(value)) || [];
      return field ? [METADATA + field, wanted] : [name, value];
    }),
  );
}

export function Search({ query, onRepeat }: { query: URLSearchParams; onRepeat: () => void }) {
  const form = useRef<HTMLFormElement>(null);
  // The fields keep what is typed until the address changes.
  useLayoutEffect(() => {
    form.current?.reset();
    for (const select of form.current?.querySelectorAll('select') ?? [])
      select.value = query.get(select.name) ?? '';
  }, [query.toString()]);
  const pairs = [...query]
    .filter(([name]) => name.startsWith(METADATA))
    .map(([name, value]) => `${name.slice(METADATA.length)}=${value}`);
  const text = (label: string, name: string, placeholder?: string) => (
    <label class="field">
      {label}
      <input name={name} defaultValue={query.get(name) ?? ''} placeholder={placeholder} />
    </label>
  );
  const date = (label: string, name: string) => {
    const value = query.get(name) ?? '';
    // A link may hold a time of day too, which a date field would drop.
    return value.includes(':') ? (
      text(label, name)
    ) : (
      <label class="field date">
        {label}
        <input name={name} type="date" defaultValue={value} />
      </label>
    );
  };
  const choice = (label: string, name: keyof typeof CHOICES) => (
    <label class="field">
      {label}
      <select name={name}>
        {Object.entries(CHOICES[name]).map(([value, words]) => (
          <option value={value}>{words}</option>
        ))}
      </select>
    </label>
  );
  return (
    <form
      ref={form}
      class="card search"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        const before = location.hash;
        go(['history'], filterOf(event.currentTarget));
        if (location.hash === before) onRepeat();
      }}
    >
      <div class="words">
        {text('What happened', 'text', 'clicked Pay, an invoice number, a file name or hash')}
      </div>
      {text('Identity', 'identity')}
      {text('Key', 'key')}
      {text('Host reached', 'host', 'example.com')}
      {(pairs.length ? pairs : ['']).map((pair) => (
        <label class="field">
          Metadata
          <input
            name="metadata"
            defaultValue={pair}
            placeholder="name=value"
            pattern=".+=.+"
            title="name=value"
          />
        </label>
      ))}
      {date('From (UTC)', 'since')}
      {date('To (UTC)', 'until')}
      {choice('Status', 'status')}
      {choice('Refusals', 'refused')}
      {choice('Flags', 'flagged')}
      {choice('Review', 'review')}
      <button class="primary">Search</button>
    </form>
  );
}
