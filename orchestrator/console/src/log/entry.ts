// An entry of an action log or of the audit log, and the classes that recorder/log/narrate.c sorts it into.

export interface Entry {
  seq: number;
  time: string;
  ms?: number;
  actor: string;
  key?: string;
  type: string;
  /** What the archive has for it; see recorder/archive/notes.h. */
  content?: { sent?: string; script?: string };
  [field: string]: unknown;
}

const oneOf = (value: unknown, ...choices: string[]) => choices.includes(value as string);

export const isRefusal = (entry: Entry) =>
  entry.refused !== undefined || oneOf(entry.verdict, 'deny', 'block', 'end', 'withhold');

export const isHuman = (entry: Entry) => entry.actor === 'operator';

/** Protocol traffic, which a reader of the story does not need. */
export function isRoutine(entry: Entry): boolean {
  if (isRefusal(entry) || entry.content?.script !== undefined) return false;
  if (entry.type === 'tool') return entry.intent === undefined;
  if (entry.type === 'request') {
    const failedPage = entry.resource === 'Document' && Number(entry.status) >= 400;
    if (oneOf(entry.method, 'GET', 'HEAD', 'OPTIONS') && !failedPage) return entry.status !== 101;
  }
  return (
    entry.frame === 'child' ||
    oneOf(entry.type, 'command', 'egress', 'cookie', 'client.connect', 'client.disconnect') ||
    oneOf(entry.type, 'download.start', 'upload.start', 'title', 'standby', 'wake')
  );
}

/** A position in the video, as 1:05 or 1:01:05, and with `tenths` as 1:05.3. */
export function position(ms: number, tenths = false): string {
  const part = (unit: number, of: number) => Math.floor(ms / unit) % of;
  const two = (value: number) => String(value).padStart(2, '0');
  const [hours, minutes] = [part(3600000, Infinity), part(60000, 60)];
  const start = hours ? `${hours}:${two(minutes)}` : minutes;
  return `${start}:${two(part(1000, 60))}${tenths ? `.${part(100, 10)}` : ''}`;
}

export const countEntries = (count: number) =>
  `${count.toLocaleString('en')} ${count === 1 ? 'entry' : 'entries'}`;

export const hasContent = ({ content }: Entry) => Boolean(content?.sent ?? content?.script);
