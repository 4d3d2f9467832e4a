// Routes live in the hash, so that the console works below any path prefix.
import { useEffect, useState } from 'preact/hooks';

export interface Route {
  /** `#/sessions/ID` is ['sessions', 'ID']. */
  path: string[];
  query: URLSearchParams;
}

type Query = Record<string, string | number | null | undefined>;

function decode(part: string) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function currentRoute(): Route {
  const [, path = '', query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path.split('/').filter(Boolean).map(decode), query: new URLSearchParams(query) };
}

/** `href(['sessions', id], {at: 5})` is `#/sessions/ID?at=5`. Empty values are left out. */
export function href(path: string[], query: Query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? '') !== '');
  const search = new URLSearchParams(given.map(([name, value]) => [name, `${value}`])).toString();
  return `#/${path.map(encodeURIComponent).join('/')}${search && '?'}${search}`;
}

export function go(path: string[], query?: Query) {
  location.hash = href(path, query);
}

/** Changes some of the query's parameters, without a new entry in the browser's history. */
export function setQuery(changes: Query) {
  const { path, query } = currentRoute();
  history.replaceState(null, '', href(path, { ...Object.fromEntries(query), ...changes }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = () => setRoute(currentRoute());
    update();
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return route;
}
