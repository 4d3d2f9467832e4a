// The package and `make install`, used as on a machine that has neither the checkout nor Node.
// The tests follow one installation through its life, so their order matters.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { readProc, statusOf } from '../support/processes.mjs';
import { mustRun, run, startProcess, tempFolder, until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';

assert.match(readProc('self', 'mounts'), /upperdir=\/run\/layers\/var,/, 'use `make test-install`');

const [build, deb] = process.argv.slice(2);
const checkout = fileURLToPath(new URL('../..', import.meta.url));
const PATH = '/usr/local/bin:/usr/bin';
const CONSOLE = 'http://127.0.0.1:9444/';
const ORDINARY_USER = '54321';
const site = await startSite({ '/': '<title>Installed</title>' });

const tools = tempFolder();
fs.chmodSync(tools, 0o755);
fs.cpSync(process.execPath, `${tools}/bin/node`);
// A Node from outside the system, such as conda-forge's, finds its libraries at ../lib.
const libraries = await mustRun('ldd', [process.execPath]);
for (const [, name, file] of libraries.matchAll(/(\S+) => (\S*\/\.\.\/lib\/\S+)/g))
  fs.cpSync(fs.realpathSync(file), `${tools}/lib/${name}`);
for (const name of ['install/agent.mjs', 'install/complete.zsh'])
  fs.copyFileSync(`${checkout}/tests/${name}`, `${tools}/${path.basename(name)}`);
const playwright = 'node_modules/playwright-core';
fs.cpSync(`${checkout}/tests/${playwright}`, `${tools}/${playwright}`, { recursive: true });
await mustRun('chmod', ['-R', 'a+rX', tools]);
for (const folder of PATH.split(':'))
  for (const name of ['node', 'nodejs']) fs.rmSync(`${folder}/${name}`, { force: true });
process.chdir(tools);

const dpkg = (...args) => mustRun('dpkg', args, { env: { PATH: `${PATH}:/usr/sbin:/sbin` } });
const make = (...args) =>
  run('make', ['-C', checkout, `BUILD=${path.relative(checkout, build)}`, ...args], {
    env: { INSTALL_PACKAGES: 'true', MAKEFLAGS: '', PREFIX: '/usr/local', DESTDIR: '' },
  });
async function mustMake(...args) {
  const { status, all } = await make(...args);
  assert.equal(status, 0, all);
}

// A Vitrine that is really installed here goes from this view alone.
await dpkg('--purge', 'vitrine');
await mustMake('uninstall');
for (const folder of ['/var/lib/vitrine', '/etc/vitrine'])
  fs.rmSync(folder, { recursive: true, force: true });

/** Runs commands as `user`, in a new home, with an empty environment and the checkout covered. */
async function account(user) {
  const home = tempFolder();
  await mustRun('chown', [`${user}:${user}`, home]);
  const line = (words) => [
    ...['--mount', 'sh', '-c', 'mount -n -t tmpfs tmpfs "$0" && exec "$@"', checkout, 'setpriv'],
    ...[`--reuid=${user}`, `--regid=${user}`, '--clear-groups', '--no-new-privs'],
    ...(user === 'root' ? [] : ['--bounding-set=-all']),
    ...['env', '-i', `PATH=${PATH}`, `HOME=${home}`, 'TERM=dumb', 'LANG=C.UTF-8', ...words],
  ];
  return {
    home,
    run: (words) => run('unshare', line(words), { cwd: home }),
    must: (words, input) => mustRun('unshare', line(words), { cwd: home, input }),
    async serve(words) {
      const server = startProcess('unshare', line(words), { cwd: home });
      const exited = once(server, 'exit');
      let output = '';
      for (const stream of [server.stdout, server.stderr])
        stream.on('data', (data) => (output += data)).unref();
      server.unref();
      await until(() => {
        assert.equal(server.exitCode, null, output);
        return output.includes('is listening');
      }, 'the server');
      assert.doesNotMatch(statusOf(server.pid, 'Uid'), /\b0\b/);
      const stop = (signal = 'SIGTERM') => {
        server.ref();
        server.kill(signal);
        return exited;
      };
      return { pid: server.pid, stop };
    },
  };
}

async function mainJob(who) {
  assert.equal((await who.run(['sh', '-c', 'command -v node || command -v nodejs'])).stdout, '');
  assert.equal(await who.must(['ls', '-A', checkout]), '');
  const policy = { name: 'reader', egress: { allow: [`127.0.0.1:${site.port}`] } };
  await who.must(['vitrine', 'identity', 'apply', '-'], JSON.stringify(policy));
  const agent = [`${tools}/bin/node`, `${tools}/agent.mjs`, site.url('127.0.0.1')];
  const flags = ['--identity', 'reader', '--export', 'evidence.zip'];
  assert.match(await who.must(['vitrine', 'run', ...flags, '--', ...agent]), /^Installed$/m);
  assert.match(await who.must(['vitrine', 'verify', 'evidence.zip']), /^OK .* identity reader/);
  assert.match(await who.must(['unzip', '-l', 'evidence.zip']), /[1-9]\d{2,} .*video\.mp4/);
  const page = await (await fetch(CONSOLE, { headers: { connection: 'close' } })).text();
  assert.match(page, /<title>Vitrine/);
}

const root = await account('root');
const unit = (key) =>
  fs
    .readFileSync('/usr/lib/systemd/system/vitrine.service', 'utf8')
    .match(new RegExp(`^${key}=(.*)$`, 'm'))[1];
const startService = async () => (await account(unit('User'))).serve(unit('ExecStart').split(' '));
let service;

test('the package installs, and its service is enabled and starts as its own user', async () => {
  await dpkg('--install', deb);
  assert.deepEqual((await dpkg('--listfiles', 'vitrine')).match(/^.*bin\/.*$/gm), [
    '/usr/bin/vitrine',
  ]);
  assert.ok(fs.existsSync('/etc/systemd/system/multi-user.target.wants/vitrine.service'));
  assert.equal(
    await mustRun('stat', ['-c', '%U:%G %a', '/etc/vitrine', '/var/lib/vitrine']),
    'root:vitrine 750\nvitrine:vitrine 700\n',
  );
  if (fs.existsSync('/etc/apparmor.d/vitrine'))
    await mustRun('apparmor_parser', ['-QK', '/etc/apparmor.d/vitrine']);
  service = await startService();
});

test('after an upgrade under the running server, root does the main job with no setting', async () => {
  await dpkg('--install', deb);
  assert.match(fs.readlinkSync(`/proc/${service.pid}/exe`), /\(deleted\)$/);
  await mainJob(root);
});

test('other users, and a build in the checkout, do not get the key of the service', async () => {
  const user = await account(ORDINARY_USER);
  assert.match((await user.run(['vitrine', 'session', 'list'])).stderr, /no key/);
  const env = { HOME: root.home, XDG_DATA_HOME: '' };
  assert.match((await run(`${build}/vitrine`, ['session', 'list'], { env })).stderr, /no key/);
});

test("a session outlives the unit's signal for a restart, and a stop seals it", async () => {
  const session = async (...args) =>
    JSON.parse(await root.must(['vitrine', 'session', ...args, '--json']));
  const { id } = await session('create', '--identity', 'reader');
  await service.stop(unit('RestartKillSignal'));
  service = await startService();
  await until(async () => (await session('show', id)).status === 'RUNNING', 'the session');
  assert.deepEqual(await service.stop('SIGINT'), [0, null]); // SIGTERM would wait for it
  assert.match(await root.must(['vitrine', 'verify', `/var/lib/vitrine/sessions/${id}`]), /^OK/);
});

test('the man page has every command of --help, and no warning', async () => {
  const man = await root.run(['env', 'MANWIDTH=200', 'man', '--warnings', 'vitrine']);
  assert.equal(man.stderr, '');
  const names = (await root.must(['vitrine', '--help'])).match(/(?<=^ {2})\w+( [a-z-]+)?(?= )/gm);
  assert.ok(names.includes('session log'));
  for (const name of names) assert.ok(man.stdout.includes(`vitrine ${name}`), name);
  assert.match(man.stdout, /-o, --output FILE\s+the ZIP to write/);
});

const COMPLETE_IN_BASH = `. /usr/share/bash-completion/bash_completion; __load_completion vitrine
  COMP_LINE=$0 COMP_POINT=\${#0} COMP_WORDS=($0); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
  _vitrine vitrine; printf '%s\\n' "\${COMPREPLY[@]}" | sort -u`;
const shells = {
  bash: (line) => root.must(['bash', '-c', COMPLETE_IN_BASH, line]),
  fish: async (line) =>
    (await root.must(['fish', '-c', 'complete -C $argv[1]', line])).replace(/\t.*/g, ''),
  zsh: async (line) =>
    (await root.must(['zsh', `${tools}/complete.zsh`, line])).trim().split(' ').at(-1),
};
for (const [shell, complete] of Object.entries(shells))
  test(`${shell} completes commands, flags and files`, async () => {
    for (const [line, expected] of [
      ['vitrine sess', 'session'],
      ['vitrine session cr', 'create'],
      ['vitrine serve --pool 1 --max', '--max-sessions'],
      ['vitrine verify evid', 'evidence.zip'],
      ['vitrine export -o evid', 'evidence.zip'],
      ['vitrine run --identity reader -- whoam', 'whoami'],
    ])
      assert.equal((await complete(line)).trim().replace(/=$/, ''), expected, line);
  });

test('purging takes the programs and the settings, and keeps the evidence', async () => {
  const sealed = fs.readdirSync('/var/lib/vitrine/sessions');
  assert.match(await dpkg('--purge', 'vitrine'), /are kept/);
  for (const gone of ['/usr/libexec/vitrine', '/etc/vitrine', '/etc/apparmor.d/vitrine'])
    assert.ok(!fs.existsSync(gone), gone);
  assert.equal(sealed.length, 2);
  assert.deepEqual(fs.readdirSync('/var/lib/vitrine/sessions'), sealed);
});

test('after `make install`, an ordinary user runs a server and does the main job', async () => {
  await mustMake('install');
  const user = await account(ORDINARY_USER);
  const server = await user.serve(['vitrine', 'serve', '--pool', '0']);
  await mainJob(user);
  assert.deepEqual(await server.stop(), [0, null]);
});

test('DESTDIR and PREFIX are kept to, and `make uninstall` leaves no file', async () => {
  const stage = `${tempFolder()}/a stage`;
  const place = [`DESTDIR=${stage}`, 'PREFIX=/opt/vitrine'];
  await mustMake('install', ...place);
  assert.deepEqual(fs.readdirSync(stage), ['opt']);
  assert.match(await mustRun(`${stage}/opt/vitrine/bin/vitrine`, ['--version']), /^vitrine /);
  assert.match(
    fs.readFileSync(`${stage}/opt/vitrine/lib/systemd/system/vitrine.service`, 'utf8'),
    /^ExecStart=\/opt\/vitrine\/bin\/vitrine serve/m,
  );
  await mustMake('uninstall', ...place);
  assert.equal(await mustRun('find', [stage, '!', '-type', 'd']), '');
  assert.match((await make('install', place[0], 'PREFIX=here')).stderr, /must be a full path/);
});
