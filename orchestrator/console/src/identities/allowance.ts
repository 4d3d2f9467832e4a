// The entry of a policy that would have allowed what a log says was refused.
import type { Entry } from '../log/entry';
import type { Policy } from './policy';

export interface Allowance {
  /** Where it goes, as the end of a sentence. */
  place: string;
  value: unknown;
  add: (policy: Policy) => void;
}

/** A page chose the path, and must not bring a wildcard of its own into the rule. */
const segmentOf = (segment: string) => (/[*{}<>[\]]|^:|^\d+$/.test(segment) ? '{id}' : segment);

function forHost(host: string, port: number): Allowance | undefined {
  if (!/^[\w.:-]+$/.test(host)) return undefined;
  const value = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  const add = (policy: Policy) => ((policy.egress ??= {}).allow ??= []).push(value);
  return { place: 'to egress.allow', value, add };
}

function forRule(index: number, rule: object): Allowance {
  const value = { ...rule, action: 'allow' };
  const add = (policy: Policy) => (policy.requests ??= []).splice(index, 0, value);
  return { place: `before requests[${index}]`, value, add };
}

function forRequest(index: number, method: string, address: string) {
  const [, origin, path] = /^(\w+:\/\/[\w.:[\]-]+)(\/[^?#]*)/.exec(address) ?? [];
  if (!origin || !path) return undefined;
  return forRule(index, {
    methods: [method],
    url: origin + path.split('/').map(segmentOf).join('/'),
  });
}

function forFile(section: 'downloads' | 'uploads', name: string): Allowance | undefined {
  const value = /\.([a-z0-9]+)$/.exec(name.toLowerCase())?.[1];
  if (!value) return undefined;
  const add = (policy: Policy) => {
    const rules = (policy[section] ??= {});
    if (rules.allow === false) policy[section] = { ...rules, allow: true, types: [value] };
    else rules.types?.push(value);
  };
  return { place: `to ${section}.types`, value, add };
}

/** Undefined where no single entry would do, as for a host in egress.deny. */
export function allowanceFor(entry: Entry): Allowance | undefined {
  const text = (field: string) => (typeof entry[field] === 'string' ? entry[field] : '');
  const index = Number(/^requests\[(\d+)\]$/.exec(text('rule'))?.[1] ?? NaN);
  if (entry.type === 'request' && index >= 0) return forRequest(index, text('method'), text('url'));
  if (entry.type === 'egress' && entry.verdict === 'deny') {
    const host = forHost(text('host'), Number(entry.port));
    if (host && index >= 0 && text('remedy').includes('WebSocket'))
      return forRule(index, { url: `wss://${String(host.value)}/*` });
    return text('rule').startsWith('egress.allow:') ? host : undefined;
  }
  const isFile = entry.type === 'download' || entry.type === 'upload';
  if (isFile && /name's type|\.allow is false/.test(text('reason')))
    return forFile(entry.type === 'download' ? 'downloads' : 'uploads', text('name'));
  return undefined;
}
