import './history.css';
import { useState } from 'preact/hooks';
import { may, send, type Session } from '../api';
import { href, useRoute } from '../router';
import { plural } from '../ui/format';
import { useAction, useGet } from '../ui/hooks';
import { Empty, ErrorNotice, Loading, PageHead } from '../ui/parts';
import { Search } from './Search';
import { SessionTable } from './SessionTable';

const PAGE = 50;
const KEEP_BLOB_MS = 60000;

async function saveBundle(ids: string[], query: Record<string, string>) {
  const bundle = await (await send('POST', 'v1/exports', { body: { ids, query } })).blob();
  const link = document.createElement('a');
  link.href = URL.createObjectURL(bundle);
  link.download = `${ids.length > 1 ? 'vitrine-sessions' : ids[0]}.zip`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_BLOB_MS);
}

export function History() {
  const { query } = useRoute();
  const { before, limit, ...filter } = Object.fromEntries(query);
  const size = Number(limit) || PAGE;
  const asked = new URLSearchParams(query);
  asked.set('limit', `${size + 1}`); // One more tells whether there is another page.
  const { data, error, reload } = useGet<Session[]>(`v1/sessions?${asked}`);
  const [selected, setSelected] = useState<string[]>([]);
  const exporting = useAction();
  // A session may have been erased since it was ticked.
  const ticked = selected.filter((id) => !data?.some((each) => each.id === id && each.erased));
  const exportTicked = () =>
    ticked.length &&
    exporting.run(() => saveBundle(ticked, filter).then(() => setSelected([]), refuse));
  const refuse = (failure: Error) => {
    reload();
    throw failure;
  };
  const isFiltered = Object.keys(filter).length > 0;
  const page = (id?: string) => href(['history'], { ...filter, limit, before: id });

  return (
    <>
      <PageHead title="History" note="Every session that this key may see, newest first.">
        {isFiltered && (
          <a class="button quiet" href={href(['history'])}>
            Clear filters
          </a>
        )}
        {ticked.length > 0 && (
          <button class="quiet" onClick={() => setSelected([])}>
            Untick all
          </button>
        )}
        {may('export') && (
          <button aria-disabled={!ticked.length || exporting.busy} onClick={exportTicked}>
            Export {ticked.length ? plural(ticked.length, 'session') : 'selected'}
          </button>
        )}
      </PageHead>
      <div class="stack">
        <Search query={query} onRepeat={reload} />
        <ErrorNotice error={error ?? exporting.error} />
        {!data && !error && <Loading />}
        {data?.length === 0 &&
          (isFiltered || before ? (
            <Empty title="No session fits">
              Names must match whole. Words, hosts and refusals are found once a session is sealed.
            </Empty>
          ) : (
            <Empty title="No sessions yet" command="vitrine run -- node agent.mjs">
              Each session leaves a video and a log here. Run an agent that connects to the address
              in VITRINE_CDP_URL:
            </Empty>
          ))}
        {!!data?.length && (
          <SessionTable sessions={data.slice(0, size)} selected={ticked} onSelect={setSelected} />
        )}
        <nav class="row end" aria-label="Pages">
          {before && (
            <a class="button" href={page()}>
              Newest
            </a>
          )}
          {data?.[size] && (
            <a class="button" href={page(data[size - 1]?.id)} onClick={() => scrollTo(0, 0)}>
              Older
            </a>
          )}
        </nav>
      </div>
    </>
  );
}
