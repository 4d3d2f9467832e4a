import assert from 'node:assert/strict';
import test from 'node:test';
import { check, MAX_MODULES } from './rules.mjs';

const SOUND = {
  'low/README.md': 'The bottom.\n\nMay include: nothing else.\n',
  'low/a.h': 'void a_run(void);\n',
  'low/a.c': '#include "low/a.h"\nstatic void step(void) {\n}\nvoid a_run(void) {\n}\n',
  'low/b.h': '#include "low/a.h"\n',
  'high/README.md': 'The top.\n\nMay include: `other`,\n`low/**`.\n',
  'high/c.h': '#include "low/b.h"\n',
};
const problems = (changes) => check(new Map(Object.entries({ ...SOUND, ...changes }))).join('\n');

test('a sound tree has no problems', () => assert.equal(problems({}), ''));

test('an include that the list does not allow is refused', () => {
  const found = problems({ 'high/README.md': 'The top.\n\nMay include: `lower/**`.\n' });
  assert.match(found, /^high\/c.h includes low\/b.h, which high\/README.md does not allow$/);
});

test('a folder without a list is refused', () => {
  assert.match(problems({ 'low/README.md': 'The bottom.\n' }), /low\/README.md needs/);
});

test('a cycle is refused, also one that goes through a .c file', () => {
  assert.match(problems({ 'low/a.c': '#include "low/b.h"\n' }), /low\/a -> low\/b -> low\/a/);
});

test('two folders cannot allow each other', () => {
  const found = problems({
    'low/README.md': 'May include: `high`.\n',
    'low/d.h': '#include "high/c.h"\n',
  });
  assert.match(found, /folders include each other: high -> low -> high/);
});

test('a function that another module declares is refused', () => {
  const found = problems({ 'low/b.c': 'struct a *a_new(int one,\n    int two) {\n}\n' });
  assert.match(found, /low\/b.c: a_new is not declared/);
});

test('a folder may be full, but not more', () => {
  const modules = (count) =>
    Object.fromEntries(Array.from({ length: count }, (_, i) => [`high/m${i}.h`, '']));
  assert.equal(problems(modules(MAX_MODULES - 1)), '');
  assert.match(problems(modules(MAX_MODULES)), /high has 23 modules/);
});
