import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { get, hasStatus } from '../api';

export interface Loaded<T> {
  /** The last good answer; it stays when a later attempt fails. */
  data?: T;
  error?: Error;
  reload: () => void;
  /** Shows a newer answer that came another way. A load that is under way is dropped. */
  set: (data: T) => void;
}

/**
 * Runs `load`, and again whenever `inputs` change. With `everyMs` it repeats that long after each
 * answer, except while the tab is hidden; with `whileHidden`, then too. It stops at a 403 or 404.
 */
export function useLoad<T>(
  load: (signal: AbortSignal) => Promise<T>,
  inputs: unknown[],
  everyMs?: number,
  whileHidden = false,
): Loaded<T> {
  const subject = useMemo(() => ({}), inputs);
  const [state, setState] = useState<{ subject?: object; data?: T; error?: Error }>({});
  const [round, setRound] = useState(0);
  const running = useRef<AbortController>();

  useEffect(() => {
    const controller = (running.current = new AbortController());
    const { signal } = controller;
    let timer: number | undefined;
    const repeat = () => {
      if (whileHidden || !document.hidden) void run();
      else document.addEventListener('visibilitychange', repeat, { once: true, signal });
    };
    const run = async () => {
      const result = await load(signal).then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (signal.aborted) return;
      setState((old) => ({ ...(old.subject === subject && old), subject, ...result }));
      const isFinal = hasStatus(result.error, 403) || hasStatus(result.error, 404);
      if (everyMs && !isFinal) timer = setTimeout(repeat, everyMs);
    };
    void run();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [subject, round, everyMs]);

  const reload = () => {
    running.current?.abort();
    setRound((count) => count + 1);
  };
  const set = (data: T) => {
    setState({ subject, data });
    reload();
  };
  const { data, error } = state.subject === subject ? state : ({} as typeof state);
  return { data, error, reload, set };
}

/** `useLoad` for the JSON at `path`. With null, nothing is fetched. */
export function useGet<T>(path: string | null, everyMs?: number, whileHidden?: boolean): Loaded<T> {
  const load = (signal: AbortSignal) =>
    path === null ? new Promise<T>(() => {}) : get<T>(path, signal);
  return useLoad(load, [path], everyMs, whileHidden);
}

/**
 * For a button's work: `run(work)` keeps `busy` true meanwhile, and holds a failure in `error` for as
 * long as `subject` stays the same. It does nothing while it is busy. So its button can have
 * `aria-disabled` in the place of `disabled`, which would drop the focus. `start` runs the work even then.
 */
export function useAction(subject?: unknown) {
  const [state, setState] = useState<{ busy: boolean; error?: Error; subject?: unknown }>({
    busy: false,
  });
  const start = (work: () => Promise<unknown>) => {
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error: Error) => setState({ busy: false, error, subject }),
    );
  };
  const run = (work: () => Promise<unknown>) => void (state.busy || start(work));
  const error = state.subject === subject ? state.error : undefined;
  return { busy: state.busy, error, run, start };
}

/** The time in milliseconds, renewed each second. */
export function useNow() {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now;
}
