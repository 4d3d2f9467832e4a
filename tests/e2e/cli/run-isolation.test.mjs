// The command of `vitrine run` reads nothing of a server's data folder, and otherwise runs as usual.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { needRoot } from '../../support/needs.mjs';
import { BIN, mustRun, run, Server, tempFolder } from '../../support/server.mjs';
import { makeCertificates } from '../../support/site.mjs';

const programs = tempFolder(); // where an ordinary user can reach them
fs.chmodSync(programs, 0o755);
for (const name of fs
  .readdirSync(path.dirname(BIN))
  .filter((each) => /^vitrine[-a-z]*$/.test(each)))
  fs.copyFileSync(path.join(path.dirname(BIN), name), path.join(programs, name));
const bin = path.join(programs, 'vitrine');
const ws = path.join(programs, 'ws');
fs.cpSync(fileURLToPath(new URL('../../node_modules/ws', import.meta.url)), ws, {
  recursive: true,
});

for (const [who, user] of [
  ['this user', {}],
  ['another user', { uid: 54321, gid: 54321 }],
]) {
  if (user.uid && process.getuid() !== 0) {
    test(`for ${who}`, () => needRoot('act as another user'));
    continue;
  }
  const ownFolder = () => {
    const folder = tempFolder();
    if (user.uid) fs.chownSync(folder, user.uid, user.gid);
    return folder;
  };
  const home = ownFolder();
  const data = path.join(home, 'the data');
  const server = await Server.start({ bin, data, ...user });
  const remote = {
    VITRINE_URL: server.url,
    VITRINE_API_KEY: server.key,
    VITRINE_DATA: ownFolder(),
  };
  const start = (program, args, { env = { VITRINE_DATA: data }, ...options } = {}) =>
    run(program, args, { cwd: home, env: { DATA: data, ...env }, ...user, ...options });
  const shell = (script, { flags = [], ...options } = {}) =>
    start(bin, ['run', ...flags, '--', 'sh', '-c', script], options);

  describe(`for ${who}`, () => {
    after(() => server.stop());

    test('the command finds the admin key by no path, however it was told where the server is', async () => {
      const script = `ls -A "$DATA" 2>&1; echo listed
        for root in "" /proc/$PPID/root /proc/${server.process.pid}/root; do cat "$root$DATA/admin.key"; done
        cat "the data/admin.key" /proc/${server.process.pid}/fd/*/admin.key /proc/$PPID/environ
        for pid in $PPID ${server.process.pid}; do true < /proc/$pid/environ && echo opened; done
        test -S "$DATA/live/$VITRINE_SESSION_ID.sock" && echo socket
        umount "$DATA"; cat "$DATA/admin.key"
        unshare -Urm sh -c 'umount "$DATA"; cat "$DATA/admin.key"'
        touch "$DATA/planted" && echo written; echo done`;
      for (const [env, flags] of [
        [undefined, []],
        [remote, ['--no-bridge']],
      ])
        assert.equal((await shell(script, { env, flags })).stdout, 'listed\ndone\n');
      const open = await shell('cat "$DATA/admin.key"', { flags: ['--unconfined'] });
      assert.equal(open.stdout.trim(), server.key);
    });

    test('the command finds the key neither in a second mount of the data folder nor through an open folder', async () => {
      const [whole, part] = [ownFolder(), ownFolder()];
      const inner = `cat "${whole}/the data/admin.key" /proc/self/fd/7/*/admin.key; ls ${part}; echo done`;
      const outer = `mount --bind . ${whole} && mount --bind "$DATA/live" ${part} &&
        exec ${bin} run -- sh -c '${inner}' 7<.`;
      const { stdout, stderr } = await start('unshare', ['-Urm', 'sh', '-c', outer]);
      assert.equal(stdout, 'done\n', stderr);
    });

    test('the bridge carries no file that the command cannot read', async () => {
      const script = `
        const fs = require('fs'), { once } = require('events'), WebSocket = require('${ws}');
        const key = process.env.DATA + '/admin.key';
        fs.symlinkSync(key, 'link.txt');
        fs.writeFileSync('own.txt', 'mine');
        const socket = new WebSocket(process.env.VITRINE_CDP_URL).on('open', async () => {
          for (const file of [key, process.cwd() + '/link.txt', '/proc/self/root' + key,
              '/proc/${server.process.pid}/root' + key, '/proc/self/environ', process.cwd() + '/own.txt']) {
            socket.send(JSON.stringify({ id: 1, method: 'DOM.setFileInputFiles', params: { files: [file] } }));
            await once(socket, 'message');
          }
          process.exit();
        });`;
      const args = ['run', '--', process.execPath, '-e', script];
      const { status, stderr } = await start(bin, args, { env: remote });
      assert.equal(status, 0, stderr);
      const files = `/v1/sessions/${stderr.match(/session (\S+) ended/)[1]}/files`;
      let carried = '';
      for (const { id, verdict } of await server.api('GET', files))
        if (verdict === 'allow') carried += await server.bytes(`${files}/${id}`);
      assert.match(carried, /mine/);
      assert.ok(!carried.includes(server.key));
    });

    test('the command keeps its user, files, terminal, signals and status', async () => {
      const script = `id -u; echo kept > made; mv made ${remote.VITRINE_DATA}/moved; read line; echo $line
        test -t 0 && true < /dev/tty && echo terminal; kill -0 ${server.process.pid} && exit 9`;
      fs.writeFileSync(path.join(home, 'agent.sh'), script);
      const { status, stdout } = await start(
        'script',
        ['-qec', `${bin} run -- sh agent.sh`, '/dev/null'],
        { input: 'typed\n' },
      );
      const uid = user.uid ?? process.getuid();
      assert.match(stdout, new RegExp(`^${uid}\r\ntyped\r\nterminal\r\n`, 'm'));
      assert.equal(status, 9);
      assert.equal(fs.statSync(path.join(remote.VITRINE_DATA, 'moved')).uid, uid);
    });

    test('where the folder cannot be hidden, nothing runs', async () => {
      const before = (await server.api('GET', '/v1/sessions')).length;
      const inside = await shell('echo ran', { cwd: path.join(data, 'live') });
      assert.deepEqual([inside.status, inside.stdout], [1, '']);
      assert.match(inside.stderr, /the current folder is in .*the data; start from another/);

      // The limit is that of the test's own namespace.
      const limited = `echo 0 > /proc/sys/user/max_user_namespaces && exec ${bin} run -- echo ran`;
      const refused = await start('unshare', ['-Ur', 'sh', '-c', limited]);
      assert.deepEqual([refused.status, refused.stdout], [1, '']);
      assert.match(refused.stderr, /refuses a user namespace.*--unconfined/);
      assert.equal((await server.api('GET', '/v1/sessions')).length, before);
    });

    test('in a container with no data folder and no user namespaces, the command runs with a notice', async () => {
      const script = `echo 0 > /proc/sys/user/max_user_namespaces &&
        exec ${bin} run -- sh -c 'cat /proc/$PPID/environ; echo ran'`;
      const args = ['-Urpf', '--mount-proc', 'sh', '-c', script];
      const { stdout, stderr } = await start('unshare', args, { env: remote });
      assert.match(stderr, /no data folder here to hide/);
      assert.ok(stdout.endsWith('ran\n') && !stdout.includes(server.key));
    });

    if (!user.uid)
      test("root keeps other users' files, and is shown no disk", async () => {
        needRoot('run a command as root');
        const theirs = tempFolder();
        await mustRun('chown', ['54321', theirs]);
        const script = `touch ${theirs}/new && chown 54321 ${theirs}/new && echo owned
          for device in /dev/*; do test -b $device && echo $device; done`;
        assert.equal((await shell(script)).stdout, 'owned\n');
      });
  });
}

test('the command can neither read nor change the TLS key and the settings outside the data folder', async (t) => {
  const { tls } = await makeCertificates(['localhost']);
  const cwd = tempFolder();
  const settings = JSON.stringify({ tls: { certificate: 'chain.pem', key: 'live.pem' } });
  const files = { 'chain.pem': tls.cert, 'key1.pem': tls.key, 'settings.json': settings };
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(`${cwd}/${name}`, content);
  fs.symlinkSync('key1.pem', `${cwd}/live.pem`);
  const server = await Server.start({ args: ['--pool', '0', '--config', 'settings.json'], cwd });
  t.after(() => server.stop());

  const script = `cd ${cwd}; cat live.pem key1.pem settings.json chain.pem
    echo {} > settings.json; echo {} > new; mv new settings.json; true`;
  assert.equal(await server.mustCli(['run', '--', 'sh', '-c', script]), String(tls.cert));
  assert.equal(fs.readFileSync(`${cwd}/settings.json`, 'utf8'), settings);
});
