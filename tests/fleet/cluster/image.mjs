// What can be said of the Dockerfile without a container engine. `make test-system` builds it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { mustRun, run, tempFolder } from '../../support/server.mjs';
import { DEPLOY, TOP } from './support.mjs';

const read = (file) => fs.readFileSync(file, 'utf8');
const dockerfile = read(`${DEPLOY}/Dockerfile`).replace(/^#.*\n|\\\n/gm, '');
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const words = (lines) => lines.flatMap((line) => line.trim().split(/\s+/));
const packages = words(captures(dockerfile, /--no-install-recommends ([^&\n]+)/g));

test('Debian has each package that it installs', async () => {
  const names = packages.filter((name) => !name.endsWith('.deb'));
  assert.ok(names.includes('tini'));
  const known = captures(await mustRun('apt-cache', ['show', ...names]), /^Package: (.*)/gm);
  for (const name of names) assert.ok(known.includes(name), `${name}; is apt's list up to date?`);
});

test('it installs all that the package recommends', () => {
  const [recommended] = captures(read(`${DEPLOY}/debian/control`), /^Recommends: (.*(?:\n .*)*)/gm);
  for (const name of recommended.replace('${browser:Recommends}', 'chromium').split(/,\s+/))
    assert.ok(packages.includes(name), name);
});

test('make has a plan for its goals, from the files that .dockerignore lets through', async () => {
  const context = tempFolder();
  const kept = captures(read(`${TOP}/.dockerignore`), /^!(.*)/gm);
  const filter = (file) => !/\/node_modules$|\.key$/.test(file);
  for (const name of kept) fs.cpSync(TOP + name, `${context}/${name}`, { recursive: true, filter });
  for (const source of captures(dockerfile, /^COPY (?!--from)(\S+)/gm))
    assert.ok(fs.existsSync(`${context}/${source}`), source);
  // -q runs nothing. It exits with 1 when there is work to do, and 2 when a rule or file is missing.
  const goals = captures(dockerfile, /(?:RUN|&&) make (\S+)/g);
  assert.ok(goals.includes('deb'));
  for (const goal of goals) {
    const plan = await run('make', ['-q', '-k', goal], { cwd: context });
    assert.deepEqual([plan.status, plan.stderr], [1, ''], goal);
  }
  fs.rmSync(`${context}/LICENSE`);
  assert.equal((await run('make', ['-q', '-k', 'deb'], { cwd: context })).status, 2);
});

test('the manifests run each image as the user that it has', () => {
  const [balancer, node] = captures(dockerfile, /^USER (\d+)/gm);
  const userIn = (file) => captures(read(`${DEPLOY}/kubernetes/${file}`), /runAsUser: (\d+)/g)[0];
  assert.deepEqual([userIn('balancer.yaml'), userIn('nodes.yaml')], [balancer, node]);
});
