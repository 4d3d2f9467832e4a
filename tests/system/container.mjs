// The image under podman and Docker, started by the very commands of docs/containers.md.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { snippet } from '../support/docs.mjs';
import * as system from './support.mjs';

const { FOLDER, TOP, sealed, startSession } = system;
const guest = await system.boot({
  disks: ['tar', 'ext4'].map((kind) => `${FOLDER}/image/image.${kind}`),
});
const documented = (heading, changes) =>
  snippet('containers.md', heading, { 'sudo ': '', ...changes });
const SHIPPED = 'orchestrator/deploy/container';
for (const name of fs.readdirSync(TOP + SHIPPED))
  await guest.copyIn(`${TOP}${SHIPPED}/${name}`, `${SHIPPED}/${name}`);
await guest.must(documented('Loading the AppArmor profile'));
await guest.must('mount --mkdir /dev/vdd /var/lib/containers/storage');

async function start(t, options = '') {
  t.after(() => guest.must('podman rm --force --time 0 vitrine'));
  await guest.must(documented('Running with podman', { ' -d ': ` -d ${options} ` }));
  return system.reachServer(guest, 'podman exec vitrine');
}

/** Looks at a renderer from outside the container. */
async function assertSandboxedJob(server, policy) {
  const session = await startSession(server, 'reader', policy);
  await system.browse(session);
  const pids = await guest.must('pgrep -x vitrine-server; pgrep -nf [-]-type=renderer');
  const [outer, inner] = pids.split('\n').map((pid) => `/proc/${pid}`);
  const status = await guest.must(`cat ${outer}/status ${outer}/attr/apparmor/current`);
  assert.match(status, /^Uid:\t10001\t[^]*^CapBnd:\t0+$[^]*^Seccomp:\t2$[^]*container \(enforce/m);
  const namespaces = await guest.must(`readlink {${outer},${inner}}/ns/{user,mnt,net,pid}`);
  assert.equal(new Set(namespaces.split('\n')).size, 8);
  assert.doesNotMatch(await guest.must(`cat ${inner}/mountinfo`), / \/var\/lib\/vitrine /);
  await system.finish(server, session);
}

test("podman's documented command gives a sandboxed browser of each engine", async (t) => {
  const server = await start(t);
  for (const engine of ['shell', 'full']) await assertSandboxedJob(server, { browser: { engine } });
  assert.doesNotMatch(await guest.must('podman exec vitrine vitrine doctor'), /^(warning|failed)/m);
  const { id } = await startSession(server, 'stopped');
  await guest.must('podman stop vitrine; podman start vitrine');
  await guest.until(system.HEALTHY);
  assert.equal((await server.get(id)).endReason, 'serverStopped');
  await server.assertVerifies(id);
});

test('the walls of a sandbox hold inside the container', async (t) => {
  await start(t);
  const doctor = 'podman exec vitrine vitrine doctor --containment --report /tmp/report.json';
  assert.match(await guest.must(doctor), /^ok +namespaces +the probe is refused each/m);
});

for (const [option, remedy] of [
  [`seccomp=${SHIPPED}/seccomp.json`, /seccomp=seccomp.json/],
  ['apparmor=vitrine-container', /AppArmor profile containers-default.*vitrine-container/],
  ['unmask=ALL', /unmask=ALL/],
])
  test(`without ${option}, the server stops and names the remedy`, async () => {
    const changes = { [`--security-opt ${option}`]: '', ' -d ': ' --rm --timeout 60 ' };
    const { status, all } = await guest.run(documented('Running with podman', changes));
    assert.equal(status, 1, all);
    assert.match(all, remedy);
  });

const AS_A_KUBELET = '--cgroup-conf memory.oom.group=1';

test('where a container is killed whole, a browser that fills it ends alone', async (t) => {
  const server = await start(t, `${AS_A_KUBELET} --memory 1g`);
  const bystander = await startSession(server, 'bystander');
  const hog = await startSession(server, 'hog');
  await system.exhaustMemory(hog);
  assert.equal((await sealed(server, hog)).endReason, 'browserCrashed');
  assert.match(await guest.must('podman logs vitrine 2>&1'), /killed the largest browser/);
  await server.assertVerifies(hog.id);
  await system.browse(bystander);
  await system.finish(server, bystander);
  // What is no browser is left to the kernel, which shows that it does kill them all.
  await guest.run(`podman exec vitrine perl -e 'push @kept, "x" x 1e7 while 1'`);
  await guest.until('! pgrep -x vitrine-server');
});

test('in a pod, doctor names a missing memory limit and a silent name server', async () => {
  const asPod = `${AS_A_KUBELET} --env KUBERNETES_SERVICE_HOST=127.0.0.1 --dns 127.0.0.53`;
  const line = documented('Running with podman', { ' -d ': ` --rm ${asPod} ` });
  const { stdout } = await guest.run(`${line.trim()} doctor`);
  assert.match(stdout, /^warning +memory kills .*memory limit.*singleProcessOOMKill/m);
  assert.match(stdout, /^failed +dns .*127\.0\.0\.53 does not answer.*network policy/m);
});

test('the Compose file gives a sandboxed browser under Docker', async () => {
  const plugin = '.docker/cli-plugins/docker-compose';
  await guest.copyIn(`${FOLDER}/compose/bin/docker-compose`, plugin);
  await guest.must(`chmod +x ${plugin}; systemctl start docker
    docker load </dev/vdc; docker tag localhost/vitrine vitrine`);
  await guest.must(documented('Running with Compose'));
  await assertSandboxedJob(await system.reachServer(guest, 'docker exec vitrine-vitrine-1'));
});
