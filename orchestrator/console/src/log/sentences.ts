// Words an entry with the server's table, by the rules of recorder/log/narrate.c.
import type { Entry } from './entry';

export interface Wording {
  sentences: { type?: string; field?: string; value?: string; template: string }[];
  endings: Record<string, string>;
}

/** A value may come from a page, so it is kept apart from the template's own words. */
export interface Part {
  text: string;
  isValue: boolean;
}

const valueAt = (values: unknown, path: string) =>
  path.split('.').reduce((at, key) => (at as Record<string, unknown> | null)?.[key], values);

const isEmptyList = (value: unknown) => Array.isArray(value) && value.length === 0;

const asText = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));

const inWords = (value: unknown) =>
  Array.isArray(value)
    ? value.map((item: unknown) => asText(valueAt(item, 'name') ?? item)).join(', ')
    : asText(value);

export function narrate(entry: Entry, { sentences, endings }: Wording): Part[] {
  const sentence = sentences.find(({ type, field, value }) => {
    if (!type || type !== entry.type || !field) return !type || type === entry.type;
    const found = valueAt(entry, field);
    return value ? found === value : found !== undefined && !isEmptyList(found);
  });
  const parts: Part[] = [];
  let optionStart = 0;
  let optionIsWhole = true;
  for (const token of sentence?.template.match(/\{.*?\}|[[\]]|[^[\]{]+/g) ?? []) {
    if (token === '[') {
      optionStart = parts.length;
      optionIsWhole = true;
    } else if (token === ']') {
      if (!optionIsWhole) parts.length = optionStart;
    } else if (token.startsWith('{') && token.includes(':')) {
      const [path = '', plural = ''] = token.slice(1, -1).split(':');
      if (valueAt(entry, path) !== 1) parts.push({ text: plural, isValue: false });
    } else if (token.startsWith('{')) {
      const value =
        token === '{ending}'
          ? (endings[entry.reason as string] ?? entry.reason)
          : valueAt(entry, token.slice(1, -1));
      if (value === undefined || value === null || value === '' || isEmptyList(value))
        optionIsWhole = false;
      else parts.push({ text: inWords(value), isValue: true });
    } else {
      parts.push({ text: token, isValue: false });
    }
  }
  return parts;
}
