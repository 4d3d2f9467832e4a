// Every link in the manual leads somewhere, and every source path that it names exists.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));
const SOURCE_PATH =
  /^(base|cdp|identity|profiles|recorder|orchestrator|tests|docs|\.ci)\/[\w./-]*$/;

const markdownIn = (folder) =>
  fs
    .readdirSync(path.join(root, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => path.join(folder, name));
const pages = [...markdownIn('.'), ...markdownIn('docs')];

const exists = (file) => fs.existsSync(path.join(root, file));
const read = (page) => fs.readFileSync(path.join(root, page), 'utf8');
const withoutCodeBlocks = (text) => text.replace(/^ *```[^]*?^ *```$/gm, '');
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

/** The anchors that GitHub makes from a page's headings. */
const anchorsOf = (page) =>
  captures(withoutCodeBlocks(read(page)), /^#+ (.*)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

const localLinksIn = (text) =>
  captures(withoutCodeBlocks(text), /\]\(([^)\s]+)\)/g).filter((link) => !/^\w+:/.test(link));

function resolves(page, link) {
  const [file, anchor] = link.split('#');
  const target = file ? path.join(path.dirname(page), file) : page;
  if (!exists(target)) return false;
  return !anchor || anchorsOf(target).includes(anchor);
}

const brokenLinks = (page, text) => localLinksIn(text).filter((link) => !resolves(page, link));

/** A word with a wildcard or a part in capitals, such as tests/NAME.mjs, is only a pattern. */
function missingPaths(text) {
  const code = [
    ...captures(withoutCodeBlocks(text), /`([^`]+)`/g),
    ...captures(text, /^```\w*\n([^]*?)^```$/gm),
  ];
  return code
    .flatMap((span) => span.split(/[\s=,"'()]+/))
    .filter((word) => SOURCE_PATH.test(word) && !/\/(?!README)[A-Z]{2}/.test(word))
    .filter((word) => !exists(word));
}

test('a missing page, anchor or source path is noticed', () => {
  const links = '[a](api.md#roles) [b](api.md#nowhere) [c](nowhere.md) [d](#nowhere)';
  assert.deepEqual(brokenLinks('docs/cdp.md', links), ['api.md#nowhere', 'nowhere.md', '#nowhere']);
  const paths =
    '`tests/docs/` `base/nowhere.c` `tests/NAME.mjs`\n```sh\nnode docs/nowhere.mjs\n```';
  assert.deepEqual(missingPaths(paths), ['base/nowhere.c', 'docs/nowhere.mjs']);
});

for (const page of pages) {
  test(`the links of ${page} resolve`, () => assert.deepEqual(brokenLinks(page, read(page)), []));

  // The changelog describes earlier releases, whose files may have moved since.
  if (page !== 'CHANGELOG.md')
    test(`the source paths in ${page} exist`, () => assert.deepEqual(missingPaths(read(page)), []));
}

test('the README links to every page of the manual', () => {
  const linked = localLinksIn(read('README.md'));
  assert.deepEqual(
    markdownIn('docs').filter((page) => !linked.includes(page)),
    [],
  );
});
