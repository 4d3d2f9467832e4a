// The sandbox, looked at from outside.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';
import { bareTab, openPage } from '../../support/clients.mjs';
import { needRoot } from '../../support/needs.mjs';
import { isAlive, readProc, sessionProcesses, statusOf } from '../../support/processes.mjs';
import { BIN, Server, mustRun, run, tempFolder, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';

const site = await startSite();
const server = await Server.start({ env: { SERVER_ONLY: 'not for the browser' } });
after(() => server.stop());

const namespaceOf = (pid, kind) => fs.readlinkSync(`/proc/${pid}/ns/${kind}`);

/** Landlock shows nowhere in /proc. It comes before the filters, and its failure ends the launch. */
function assertHostIsConfined(id) {
  const { host } = sessionProcesses(id);
  const tasks = fs.readdirSync(`/proc/${host.pid}/task`);
  const inherited = Number(statusOf(process.pid, 'Seccomp_filters'));
  for (const task of tasks)
    assert.equal(Number(statusOf(`${host.pid}/task/${task}`, 'Seccomp_filters')), inherited + 2);
}

function copyPrograms(mode) {
  const folder = tempFolder();
  for (const name of fs
    .readdirSync(path.dirname(BIN))
    .filter((name) => name.startsWith('vitrine'))) {
    fs.copyFileSync(path.join(path.dirname(BIN), name), path.join(folder, name));
    fs.chmodSync(path.join(folder, name), mode);
  }
  fs.chmodSync(folder, mode);
  return path.join(folder, 'vitrine');
}

for (const engine of ['shell', 'full']) {
  test(`${engine}: the browser is confined`, async (t) => {
    await server.identity(engine, { browser: { engine } });
    const first = await openPage(t, server, { identity: engine });
    const second = await openPage(t, server, { identity: engine });
    await first.page.goto(site.url('a.test'));
    const { browser, renderers, host, recorder, all } = sessionProcesses(first.id);
    assertHostIsConfined(first.id);
    const neighbour = sessionProcesses(second.id).browser;
    const root = `/proc/${browser.pid}/root`;

    for (const kind of ['user', 'pid', 'mnt', 'net', 'ipc', 'uts', 'cgroup']) {
      assert.notEqual(namespaceOf(browser.pid, kind), namespaceOf(server.process.pid, kind), kind);
      assert.notEqual(namespaceOf(browser.pid, kind), namespaceOf(neighbour.pid, kind), kind);
    }
    assert.deepEqual(readProc(browser.pid, 'net/dev').match(/\w+(?=:)/g), ['lo']);

    for (const { pid, command } of all.filter(({ pid }) => isAlive(pid)))
      assert.doesNotMatch(statusOf(pid, 'Uid') ?? '', /\b0\b/, command);
    for (const { pid } of [browser, host, recorder]) {
      assert.match(statusOf(pid, 'CapEff'), /^0+$/);
      assert.equal(statusOf(pid, 'NoNewPrivs'), '1');
    }
    assert.match(statusOf(browser.pid, 'CapBnd'), /^0+$/);
    assert.equal(statusOf(browser.pid, 'Seccomp'), '2');
    assert.equal(statusOf(recorder.pid, 'Seccomp'), '2');
    assert.doesNotMatch(all.map(({ command }) => command).join(), /--no-sandbox/);
    assert.doesNotMatch(all.map(({ pid }) => readProc(pid, 'environ')).join(), /SERVER_ONLY/);

    const filters = (pid) => Number(statusOf(pid, 'Seccomp_filters'));
    const pidLevels = (pid) => statusOf(pid, 'NSpid').split(/\s+/).length;
    assert.ok(renderers.length > 0);
    for (const { pid } of renderers) {
      await until(
        () => !isAlive(pid) || filters(pid) > filters(browser.pid),
        "Chromium's own filter",
      );
      assert.ok(!isAlive(pid) || pidLevels(pid) > pidLevels(browser.pid));
    }

    assert.deepEqual(
      fs.readdirSync(root).sort(),
      'dev downloads etc lib lib64 proc profile tmp usr var vitrine'.split(' '),
    );
    for (const hidden of [
      server.data,
      BIN,
      '/etc/passwd',
      '/etc/hostname',
      '/usr/bin',
      '/usr/local',
    ])
      assert.ok(!fs.existsSync(root + hidden), hidden);
    const inside = fs.readdirSync(`${root}/proc`).filter((name) => /^\d+$/.test(name));
    const commands = inside.map((pid) => readProc(browser.pid, `root/proc/${pid}/cmdline`));
    assert.equal(
      commands.filter(
        (text) => /^[^\0 ]*chrom/.test(text) && /--headless/.test(text) && !/--type=/.test(text),
      ).length,
      1,
    );
    assert.doesNotMatch(commands.join(), /vitrine-(host|server|recorder)|node/);
    assert.notEqual(
      fs.statSync(`${root}/profile`).dev,
      fs.statSync(`/proc/${neighbour.pid}/root/profile`).dev,
    );

    const writable = readProc(browser.pid, 'mounts')
      .split('\n')
      .map((line) => line.split(' '))
      .filter(
        ([, place, , options]) =>
          options?.startsWith('rw') && !/^\/(proc|dev\/(?!shm))/.test(place),
      );
    assert.deepEqual(writable.map(([, place]) => place).sort(), [
      '/dev/shm',
      '/downloads',
      '/profile',
      '/tmp',
    ]);
    for (const [, , type, options] of writable)
      assert.match(`${type} ${options}`, /^tmpfs .*size=/);

    await server.release(first.id);
    await until(() => !all.some(({ pid }) => isAlive(pid)), 'every process to end');
  });
}

test('as root, a server works from a checkout and a data folder that are closed to the sandbox', async () => {
  needRoot('start a server that changes user');
  const closed = await Server.start({ bin: copyPrograms(0o700), args: ['--pool', '0'] });
  const { id, connectUrl } = await closed.create();
  assert.equal(await (await bareTab(connectUrl)).evaluate('1 + 1'), 2);
  await closed.release(id);
  await closed.assertVerifies(id);
  await closed.stop();
});

test('the sandbox works for an ordinary user', async () => {
  needRoot('act as another user');
  const [uid, data] = [54321, tempFolder()];
  fs.chownSync(data, uid, uid);
  const plain = await Server.start({
    bin: copyPrograms(0o755),
    data,
    uid,
    gid: uid,
    args: ['--pool', '0'],
  });
  const { id, connectUrl } = await plain.create();
  assert.equal(await (await bareTab(connectUrl)).evaluate('1 + 1'), 2);
  assert.match(statusOf(sessionProcesses(id).browser.pid, 'Uid'), /^54321/);
  assertHostIsConfined(id);
  await plain.release(id);
  await plain.assertVerifies(id);
  await plain.stop();
});

test('where the kernel refuses user namespaces, start-up and doctor name the cause and the remedy', async () => {
  const bin = copyPrograms(0o755);
  const refusing = [
    '--unshare-user',
    '--uid',
    '1000',
    '--disable-userns',
    '--dev-bind',
    '/',
    '/',
    bin,
  ];
  for (const args of [['serve', '--listen', '127.0.0.1:0'], ['doctor']]) {
    const { status, all } = await run('bwrap', [...refusing, ...args, '--data', tempFolder()]);
    assert.equal(status, 1);
    assert.match(all, /refuses the user namespaces.*(sysctl|security-opt)/);
    assert.doesNotMatch(all, /listening/);
  }
});

test('where a part of /proc is covered, as in a container, start-up names that', async () => {
  const covering = '--unshare-user --uid 1000 --dev-bind / / --ro-bind /proc/sys /proc/sys';
  const serve = [copyPrograms(0o755), 'serve', '--listen', '127.0.0.1:0', '--data', tempFolder()];
  const { status, all } = await run('bwrap', [...covering.split(' '), ...serve]);
  assert.equal(status, 1);
  assert.match(all, /is covered.*procMount/);
});

test('doctor passes here, and gives the remedy for what is missing', async () => {
  const env = { VITRINE_DATA: tempFolder() };
  const report = JSON.parse(await mustRun(BIN, ['doctor', '--json'], { env }));
  assert.deepEqual(
    report.checks.filter(({ status }) => status !== 'ok'),
    [],
  );
  const bare = await run(BIN, ['doctor'], { env: { ...env, PATH: tempFolder() } });
  assert.equal(bare.status, 1);
  assert.match(bare.stdout, /failed +bubblewrap .*apt-get install bubblewrap/);
  const wrong = await run(BIN, ['doctor'], {
    env: { ...env, VITRINE_CHROMIUM_SHELL: '/nowhere/chrome' },
  });
  assert.match(wrong.stdout, /failed +shell engine .*chromium\.shell names \/nowhere\/chrome/);
});

test('WebGL works, unless the policy turns it off, which puts the GPU process under a seccomp filter', async (t) => {
  const hasWebGl = `document.createElement('canvas').getContext('webgl') !== null`;
  assert.equal(await (await openPage(t, server)).page.evaluate(hasWebGl), true);
  await server.identity('flat', { browser: { webgl: false } });
  const { id, page } = await openPage(t, server, { identity: 'flat' });
  assert.equal(await page.evaluate(hasWebGl), false);
  assert.ok((await page.screenshot()).length > 0);
  const { browser, all } = sessionProcesses(id);
  const filters = ({ pid }) => Number(statusOf(pid, 'Seccomp_filters'));
  const gpu = all.find(({ command }) => command.includes('--type=gpu-process'));
  assert.ok(filters(gpu) > filters(browser));
});

test("mergeMemory offers the browser's pages for merging, and no others", async (t) => {
  assert.ok(
    fs.existsSync('/proc/self/ksm_stat'),
    'This test needs Linux 6.4 or later, built with CONFIG_KSM.',
  );
  const merging = await Server.start({ args: ['--pool', '0'], config: { mergeMemory: true } });
  t.after(() => merging.stop());
  const offers = ({ pid }) => /^VmFlags:.* mg/m.test(readProc(pid, 'smaps'));
  const { host, browser } = sessionProcesses((await merging.create()).id);
  assert.deepEqual([browser, host, merging.process].map(offers), [true, false, false]);
  assert.equal(offers(sessionProcesses((await openPage(t, server)).id).browser), false);
});
