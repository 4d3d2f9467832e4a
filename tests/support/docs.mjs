// The examples in the documentation, so that tests can run the very text that people copy.
import assert from 'node:assert/strict';
import fs from 'node:fs';

/** The first block of code below `heading` in docs/`page`, with each key of `changes` replaced. */
export function snippet(page, heading, changes = {}) {
  const text = fs.readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8');
  let code = text.split(`# ${heading}\n`)[1]?.match(/^```\w+\n([^]*?)^```$/m)?.[1];
  assert.ok(code, `${page} has no code below "${heading}"`);
  for (const [from, to] of Object.entries(changes)) {
    assert.ok(code.includes(from), `"${heading}" in ${page} lacks ${from}`);
    code = code.replaceAll(from, to);
  }
  return code;
}
