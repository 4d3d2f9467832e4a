import { useEffect, useMemo, useState } from 'preact/hooks';
import { get, send } from '../api';
import { type Entry, isHuman, isRefusal, isRoutine } from './entry';
import { narrate, type Wording } from './sentences';
import { readLog } from './stream';

/** Browsers cannot scroll through many more rows than this. Earlier ones are let go. */
export const MAX_ROWS = 500000;
const SHOW_EVERY_MS = 150;
const RETRY_MS = 2000;

export interface Row {
  entry: Entry;
  wording: Wording;
  /** Never less than that of the row before. */
  ms: number;
  refusal: boolean;
  flag: boolean;
  human: boolean;
  routine: boolean;
  /** The sentence, the type and the key in lower case, to search in. */
  words: string;
}

export interface Log {
  rows: Row[];
  /** All that the server had has arrived. */
  complete: boolean;
  error?: Error;
}

interface Options {
  /** Goes on as the log grows, and tries again after a failure. */
  follow?: boolean;
  /** Keeps only this many rows, the newest that are not routine. */
  latest?: number;
  /** When this changes, what was added since is fetched. */
  revision?: unknown;
  /** The path of the archive's notes, which join the entries that they are about. */
  notes?: string;
}

function toRow(entry: Entry, wording: Wording, ms: number): Row {
  const texts = narrate(entry, wording).map(({ text }) => text);
  return {
    entry,
    wording,
    ms,
    refusal: isRefusal(entry),
    flag: entry.type === 'flag',
    human: isHuman(entry),
    routine: isRoutine(entry),
    words: `${texts.join('')} ${entry.type} ${entry.key ?? ''}`.toLowerCase(),
  };
}

async function readNotes(path: string, signal: AbortSignal) {
  const lines = (await (await send('GET', path, { signal })).text()).split('\n').slice(0, -1);
  const notes = lines.map((line) => JSON.parse(line) as Entry['content'] & { seq: number });
  return new Map(notes.map((note) => [note.seq, note]));
}

export function useLog(path: string, options: Options = {}): Log {
  const { follow = false, latest, revision, notes } = options;
  const read = useMemo(() => ({ rows: [] as Row[], seq: 0, ms: 0 }), [path, notes]);
  const [log, setLog] = useState<Log>({ rows: [], complete: false });

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let showing: number | undefined;
    let retry: number | undefined;

    const show = (complete: boolean, error?: Error) => {
      clearTimeout(showing);
      showing = undefined;
      read.rows.splice(0, read.rows.length - (latest ?? MAX_ROWS));
      if (!signal.aborted) setLog({ rows: [...read.rows], complete, error });
    };
    const load = async () => {
      const wording = await get<Wording>('v1/sentences', signal);
      // The log is still worth showing if the archive is damaged, which the check of the seal reports.
      const contents = notes ? await readNotes(notes, signal).catch(() => undefined) : undefined;
      if (retry) show(false);
      await readLog(path, { after: read.seq, follow, signal }, (entry) => {
        if (contents?.has(entry.seq)) entry.content = contents.get(entry.seq);
        read.seq = entry.seq;
        read.ms = Math.max(read.ms, Number(entry.ms) || 0);
        if (latest && isRoutine(entry)) return;
        showing ??= setTimeout(show, read.rows.length && SHOW_EVERY_MS, false);
        read.rows.push(toRow(entry, wording, read.ms));
      });
    };
    const attempt = () =>
      void load().then(
        () => show(true),
        (error: Error) => {
          const cutOff = error instanceof TypeError;
          show(false, cutOff ? new Error('The connection broke before the log ended.') : error);
          if (follow && !signal.aborted) retry = setTimeout(attempt, RETRY_MS);
        },
      );
    attempt();
    return () => {
      controller.abort();
      clearTimeout(retry);
    };
  }, [read, follow, revision]);

  return log;
}
