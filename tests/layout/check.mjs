// node tests/layout/check.mjs FOLDER...: holds the C source below those folders against rules.mjs.
import fs from 'node:fs';
import { check } from './rules.mjs';

function* walk(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const name = `${folder}/${entry.name}`;
    if (entry.isDirectory() && entry.name !== 'node_modules') yield* walk(name);
    else if (/(\.[ch]|\/README\.md)$/.test(name)) yield [name, fs.readFileSync(name, 'utf8')];
  }
}

const problems = check(new Map(process.argv.slice(2).flatMap((folder) => [...walk(folder)])));
for (const problem of problems) console.error(problem);
process.exitCode = problems.length ? 1 : 0;
