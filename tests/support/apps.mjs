// Applications that other people wrote, each on a loopback port with data of its own. `make test`
// installs Gitea and JupyterLab from conda-forge, and DokuWiki from Debian.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { install } from './needs.mjs';
import { mustRun, startProcess, tempFolder, until } from './server.mjs';

const pathWithApps = async () => `${await install('apps')}:${process.env.PATH}`;

/** The applications for the longest tests, which would make CI too slow on all three. */
export const LONG_TEST_APPS = (process.env.APPS ?? 'Gitea').split(',');

export const USER = 'agent';
export const PASSWORD = 'Marker-pw-7c41&ä+%2F';

async function freePort() {
  const probe = net.createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** `url(path)` is the address for a browser, and `direct(path)` the one for the test itself. */
async function newApp(host) {
  const port = await freePort();
  return {
    port,
    folder: tempFolder(),
    url: (route = '/') => `http://${host}:${port}${route}`,
    direct: (route = '/') => `http://127.0.0.1:${port}${route}`,
  };
}

async function serve(app, command, args, env, readyPath) {
  let output = '';
  const child = startProcess(command, args, { cwd: app.files ?? app.folder, env, stdio: 'pipe' });
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (data) => (output = (output + data).slice(-4000))).unref();
  child.unref();
  app.pid = child.pid;
  app.stop = () => void child.kill('SIGKILL'); // JupyterLab can hang in its own shutdown
  const answers = async () => {
    assert.equal(child.exitCode, null, `${command} stopped: ${output}`);
    return (await fetch(app.direct(readyPath)).catch(() => undefined))?.ok;
  };
  await until(answers, command, 120000);
  return app;
}

/**
 * Has the user USER, whose repository `demo` has a README and one issue. `api` acts as that
 * user, and `command` runs Gitea's command line. `assets` is the URL of a site that passes its files on.
 */
export async function startGitea({ assets } = {}) {
  const PATH = await pathWithApps();
  const app = await newApp('gitea.test');
  const settings = path.join(app.folder, 'app.ini');
  fs.writeFileSync(
    settings,
    `RUN_USER = ${os.userInfo().username}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = ${process.getuid() === 0}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${app.port}
ROOT_URL = ${app.url()}
LOCAL_ROOT_URL = ${app.direct()}
DISABLE_SSH = true
OFFLINE_MODE = true
STATIC_URL_PREFIX = ${assets ?? ''}
[oauth2_client]
ENABLE_AUTO_REGISTRATION = true
ACCOUNT_LINKING = auto
OPENID_CONNECT_SCOPES = email profile
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`,
  );
  const env = { PATH, HOME: app.folder, USER: os.userInfo().username, GITEA_WORK_DIR: app.folder };
  const gitea = (...args) => mustRun('gitea', ['--config', settings, ...args], { env });
  app.command = gitea;
  await gitea('migrate');
  await gitea(
    ...['admin', 'user', 'create', '--username', USER, '--password', PASSWORD],
    ...['--email', `${USER}@gitea.test`, '--must-change-password=false'],
  );
  await serve(app, 'gitea', ['--config', settings, 'web'], env, '/api/healthz');
  app.api = async (method, route, body) => {
    const response = await fetch(app.direct(`/api/v1${route}`), {
      method,
      headers: {
        authorization: `Basic ${Buffer.from(`${USER}:${PASSWORD}`).toString('base64')}`,
        'content-type': 'application/json',
      },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${route}: ${text}`);
    return text && JSON.parse(text);
  };
  await app.api('POST', '/user/repos', { name: 'demo', auto_init: true, default_branch: 'main' });
  await app.api('POST', `/repos/${USER}/demo/issues`, { title: 'The first issue' });
  return app;
}

/** Its login form takes PASSWORD. `files` is the folder that it shows. */
export async function startJupyter() {
  const PATH = await pathWithApps();
  const app = await newApp('jupyter.test');
  app.files = path.join(app.folder, 'files');
  fs.mkdirSync(app.files);
  const args = [
    ...['--no-browser', '--allow-root', '--ip=127.0.0.1', `--port=${app.port}`],
    ...['--ServerApp.port_retries=0', '--ServerApp.allow_remote_access=True'],
    `--ServerApp.root_dir=${app.files}`,
    // Without these JupyterLab asks its makers for news, updates and extensions.
    '--LabApp.news_url=',
    '--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate',
    '--LabApp.extension_manager=readonly',
  ];
  const env = { PATH, HOME: app.folder, SHELL: '/bin/bash', JUPYTER_TOKEN: PASSWORD };
  return serve(app, 'jupyter-lab', args, env, '/api');
}

/** Only USER may read and edit. `data` is the folder with its `pages` and `media`. */
export async function startDokuWiki() {
  const app = await newApp('wiki.test');
  app.data = path.join(app.folder, 'data');
  const parts = 'attic cache index locks log media media_attic media_meta meta pages tmp';
  for (const part of parts.split(' ')) fs.mkdirSync(path.join(app.data, part), { recursive: true });
  const hash = await mustRun('php', ['-r', 'echo password_hash(fgets(STDIN), PASSWORD_BCRYPT);'], {
    input: PASSWORD,
  });
  const files = {
    'first.php': `<?php define('DOKU_CONF', '${app.folder}/');`,
    'local.php': `<?php $conf['savedir'] = '${app.data}'; $conf['useacl'] = 1;
      $conf['title'] = 'Wiki'; $conf['updatecheck'] = 0; $conf['dnslookups'] = 0;`,
    'acl.auth.php': '* @ALL 0\n* @user 16\n',
    'users.auth.php': `${USER}:${hash}:${USER}:${USER}@wiki.test:user\n`,
  };
  for (const [name, text] of Object.entries(files))
    fs.writeFileSync(path.join(app.folder, name), text);
  const args = [
    ...['-q', '-d', `auto_prepend_file=${app.folder}/first.php`],
    ...['-d', `session.save_path=${app.data}/tmp`],
    ...['-S', `127.0.0.1:${app.port}`, '-t', '/usr/share/dokuwiki'],
  ];
  return serve(app, 'php', args, { PATH: process.env.PATH }, '/doku.php?do=login');
}

/** Each fills in the application's own login form, with PASSWORD or a placeholder for it. */
export const logIn = {
  async gitea(page, app, password = PASSWORD) {
    await page.goto(app.url('/user/login'));
    await page.getByLabel('Username or Email Address').fill(USER);
    await page.getByLabel('Password', { exact: true }).fill(password);
    await page.getByRole('button', { name: 'Sign In' }).click();
    await page.waitForURL(app.url());
  },
  async jupyter(page, app, password = PASSWORD, next = '/lab') {
    await page.goto(app.url(`/login?next=${next}`));
    await page.locator('#password_input').fill(password);
    await page.locator('#login_submit').click();
    await page.locator('.jp-Launcher').waitFor();
  },
  async wiki(page, app, password = PASSWORD) {
    await page.goto(app.url('/doku.php?do=login'));
    await page.getByLabel('Username').fill(USER);
    await page.getByLabel('Password').fill(password);
    await page.getByRole('button', { name: 'Log In' }).click();
    await page.getByText('Logged in as').waitFor();
  },
};
