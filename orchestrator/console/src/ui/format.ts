const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: 'medium',
  timeStyle: 'medium',
});

/** An RFC 3339 time in the reader's zone. */
export function formatTime(time: string) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? time : DATE_AND_TIME.format(date);
}

/** "8 s", "3 min 20 s", "2 h 5 min". */
export function formatDuration(ms: number) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function formatSize(bytes: number) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  const step = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${step ? (bytes / 1000 ** step).toFixed(1) : bytes} ${units[step]}`;
}

export const plural = (count: number, noun: string) =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** Control characters other than tab and line ends, and those that hide or reorder text. */
const UNSEEN = /(?![\t\n\r])[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff]/gu;

/** Text from a page, cut to `limit` characters, with what could disguise it spelled out. */
export function tame(text: string, limit = 2000) {
  const kept = text.length > limit ? `${text.slice(0, limit)}…` : text;
  const spell = (unseen: string) => unseen.charCodeAt(0).toString(16).toUpperCase();
  return kept.replace(UNSEEN, (unseen) => `[U+${spell(unseen).padStart(4, '0')}]`);
}
