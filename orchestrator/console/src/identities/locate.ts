// Finds the line of a policy's text that the server's message is about.

/** The offset of each key and list item, by its path as the server writes it: `requests[0].url`. */
function offsetsByPath(text: string): Map<string, number> {
  const offsets = new Map<string, number>();
  const open: { path: string; items?: number }[] = [];
  let path = '';
  let previous = '';
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}[\],:]|[^\s"{}[\],:]+/g)) {
    const parent = open.at(-1);
    if (token === '}' || token === ']') {
      open.pop();
    } else if (parent && ['{', '[', ','].includes(previous)) {
      path =
        parent.items === undefined
          ? `${parent.path}${parent.path && '.'}${token.slice(1, -1)}`
          : `${parent.path}[${parent.items++}]`;
      offsets.set(path, index);
    }
    if (token === '{') open.push({ path });
    if (token === '[') open.push({ path, items: 0 });
    previous = token;
  }
  return offsets;
}

/** Counts from 1. A message that names no place is about the whole policy, and gets line 1. */
export function lineOf(message: string, text: string): number {
  const stated = /^line (\d+), column/.exec(message);
  if (stated) return Math.max(1, Math.min(Number(stated[1]), text.split('\n').length));
  const place = message.startsWith('the policy is named') ? 'name:' : message;
  let found = 0;
  for (const [path, offset] of offsetsByPath(text))
    if (place.startsWith(path) && /[:.[]/.test(place.charAt(path.length))) found = offset;
  return text.slice(0, found).split('\n').length;
}
