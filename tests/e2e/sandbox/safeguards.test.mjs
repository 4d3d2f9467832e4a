// A browser that ignores a flag or file on which the policy rests: Debian's, with that name changed
// inside its program.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { makeExtension } from '../../support/extensions.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { BIN, Server, mustRun, run, tempFile, tempFolder } from '../../support/server.mjs';

const PROGRAMS = { shell: 'chromium-headless-shell', full: 'chromium' };
const INSTALLED = '/usr/lib/chromium';
const RULES = { requests: [{ action: 'block', url: 'a.test/admin/*' }] };

const folder = tempFolder();
await mustRun('cp', ['-r', `${INSTALLED}/.`, folder]);
fs.chmodSync(folder, 0o755);
const chromium = {
  shell: path.join(folder, PROGRAMS.shell),
  full: path.join(folder, PROGRAMS.full),
};

/** Replaces the engine's program as an upgrade does, with one that no longer knows `name`. */
function install(engine, name) {
  const program = fs.readFileSync(path.join(INSTALLED, PROGRAMS[engine]));
  assert.ok(program.includes(name));
  for (let at; (at = program.indexOf(`${name}\0`)) >= 0;) program[at + name.length - 1] ^= 1;
  fs.writeFileSync(`${folder}/draft`, program, { mode: 0o755 });
  fs.renameSync(`${folder}/draft`, chromium[engine]);
}

const start = (options) =>
  Server.start({ args: ['--pool', '0'], config: { chromium }, ...options });
const trials = (server) => server.output.match(/keeps the safeguards|are refused/g)?.length ?? 0;

async function assertStarts(server, identity) {
  await server.release((await server.create({ identity })).id);
}

async function assertRefused(server, body, pattern) {
  const answer = await server.request('POST', '/v1/sessions', { body });
  assert.equal(answer.status, 503);
  assert.match(JSON.stringify(answer.body), pattern);
}

function doctor() {
  const config = tempFile('config.json', JSON.stringify({ chromium, data: tempFolder() }));
  return run(BIN, ['doctor', '--config', config]);
}

test('a browser is probed once, and again after an upgrade that lets prefetches through', async (t) => {
  const first = await start();
  await first.identity('ruled', RULES);
  await assertStarts(first, 'default');
  assert.equal(trials(first), 0);
  await Promise.all([1, 2, 3].map(() => assertStarts(first, 'ruled')));
  assert.equal(trials(first), 1);
  await first.stop();

  const server = await start({ data: first.data, args: ['--pool', '1'] });
  t.after(() => server.stop());
  await assertStarts(server, 'ruled');
  assert.equal(trials(server), 0);

  await server.warm();
  install('shell', 'PrefetchSchedulerTesting');
  const refusal = /speculation rules.*chromium\.shell/;
  await assertRefused(server, { identity: 'ruled' }, refusal);
  await assertRefused(server, { browserSettings: { allowedDomains: ['a.test'] } }, refusal);
  assert.equal(trials(server), 1);
  const { id } = await server.create();
  const running = fs.statSync(`/proc/${sessionProcesses(id).browser.pid}/exe`);
  assert.equal(running.ino, fs.statSync(chromium.shell).ino, 'the pool drops the older browser');
});

test('the full engine finds its managed policies in every folder that a build of Chromium reads', async (t) => {
  const server = await start();
  t.after(() => server.stop());
  await server.identity('full', { browser: { engine: 'full' } });
  const { browser } = sessionProcesses((await server.create({ identity: 'full' })).id);
  for (const build of ['chromium', 'opt/chrome', 'opt/chrome_for_testing']) {
    const file = `/proc/${browser.pid}/root/etc/${build}/policies/managed/vitrine.json`;
    assert.ok(JSON.parse(fs.readFileSync(file)).URLBlocklist.includes('file://*'));
  }

  await t.test('where chrome.debugger attaches, extensions that have it are refused', async () => {
    await server.identity('driver', { browser: { engine: 'full' } });
    const extension = makeExtension('tool', { permissions: ['debugger'] });
    await server.mustCli(['extension', 'install', 'driver', extension]);
    await assertStarts(server, 'driver');
    install('full', 'ExtensionDebuggerStrictPolicyRestrictions');
    await assertRefused(server, { identity: 'driver' }, /chrome\.debugger.*chromium\.full/);
    await assertStarts(server, 'full');
    const { status, stdout } = await doctor();
    assert.equal(status, 0);
    assert.match(stdout, /warning +full guards .*chrome\.debugger/);
  });

  await t.test('a browser that ignores its managed policies gets no session', async () => {
    install('full', '/etc/chromium/policies');
    await assertRefused(server, { identity: 'full' }, /does not read the managed policies/);
  });
});
