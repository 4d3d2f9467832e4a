// The Kubernetes manifests, as a real API server judges them. There is no kubelet, so no pod runs.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { run, tempFile, tempFolder, until } from '../../support/server.mjs';
import { DEPLOY, startDaemon } from './support.mjs';

const SHIPPED = `${DEPLOY}/kubernetes`;
const folder = tempFolder();
const token = randomBytes(16).toString('hex');
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
const signing = tempFile('accounts.key', privateKey.export({ type: 'pkcs1', format: 'pem' }));
const daemons = [
  `etcd --data-dir=${folder}/etcd --listen-peer-urls=http://127.0.0.1:2380
   --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379`,
  `kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1
   --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --secure-port=6443
   --cert-dir=${folder} --service-account-key-file=${signing}
   --service-account-signing-key-file=${signing} --service-account-issuer=https://127.0.0.1:6443
   --service-cluster-ip-range=127.1.0.0/24 --authorization-mode=RBAC
   --token-auth-file=${tempFile('tokens', `${token},admin,1,system:masters\n`)}`,
]
  .map((line) => line.split(/\s+/))
  .map(([command, ...args]) => startDaemon(command, args));
after(() => daemons.forEach((daemon) => daemon.kill('SIGKILL')));

const access = `--server=https://127.0.0.1:6443 --token=${token}
  --certificate-authority=${folder}/apiserver.crt --warnings-as-errors`.split(/\s+/);
const kubectl = (args, input) => run('kubectl', [...access, ...args], { input });
const dryRun = (...args) => kubectl(['apply', '--dry-run=server', '--validate=strict', ...args]);

await until(
  async () => {
    for (const daemon of daemons) assert.equal(daemon.exitCode, null, daemon.output());
    return (await kubectl(['get', '--raw=/readyz'])).status === 0;
  },
  'the API server',
  120000,
);
const apply = (folder) => kubectl(['apply', '--validate=strict', '-k', folder]);
const applied = await apply(SHIPPED);
const stored = await kubectl(['get', '-k', SHIPPED, '-o', 'json']);
const find = (kind, name) =>
  JSON.parse(stored.stdout).items.find(
    (item) => item.kind === kind && item.metadata.name.startsWith(name),
  );

test('the API server stores every manifest without a warning', async (t) => {
  assert.equal(applied.status, 0, applied.stderr);
  assert.equal(stored.status, 0, stored.stderr);
  const { serverVersion } = JSON.parse((await kubectl(['version', '-o', 'json'])).stdout);
  t.diagnostic(`${JSON.parse(stored.stdout).items.length} objects, ${serverVersion.gitVersion}`);
});

for (const [right, wrong, complaint] of [
  ['readinessProbe:', 'readynessProbe:', /readynessProbe/],
  ['hostUsers: false', 'hostUsers: true', /`hostUsers` must be false/],
  ['minReplicas: 3', 'minReplicas: 300', /maxReplicas/],
]) {
  test(`it refuses them with ${wrong}`, async () => {
    const copy = tempFolder();
    fs.cpSync(SHIPPED, copy, { recursive: true });
    const text = fs.readFileSync(`${copy}/nodes.yaml`, 'utf8');
    fs.writeFileSync(`${copy}/nodes.yaml`, text.replace(right, wrong));
    const result = await dryRun('-k', copy);
    assert.notEqual(result.status, 0);
    assert.match(result.stderr, complaint);
  });
}

test('but for its three exceptions, each pod meets the strictest Pod Security level', async () => {
  await kubectl(['create', 'namespace', 'strict']);
  await kubectl(['label', 'namespace', 'strict', 'pod-security.kubernetes.io/warn=restricted']);
  const judge = ({ apiVersion, kind, spec }) => {
    const object = { apiVersion, kind, metadata: { name: 'judged', namespace: 'strict' }, spec };
    return kubectl(['create', '--dry-run=server', '-f', '-'], JSON.stringify(object));
  };
  assert.equal((await judge(find('Deployment', 'vitrine-balancer'))).stderr, '');
  const nodes = find('StatefulSet', 'vitrine');
  assert.match((await judge(nodes)).stderr, /would violate PodSecurity/);
  const [{ securityContext }] = nodes.spec.template.spec.containers;
  securityContext.seccompProfile = securityContext.appArmorProfile = { type: 'RuntimeDefault' };
  securityContext.procMount = 'Default';
  assert.equal((await judge(nodes)).stderr, '');
});

test('the grace period covers the drain, and the balancer looks for every node', () => {
  const settings = JSON.parse(find('ConfigMap', 'vitrine-settings').data['config.json']);
  const { serviceName, template } = find('StatefulSet', 'vitrine').spec;
  const needed = settings.drainSeconds + settings.fleet.uploadSeconds;
  assert.ok(template.spec.terminationGracePeriodSeconds > needed);
  const [pattern, count] = find('Deployment', 'vitrine-balancer').spec.template.spec.containers[0]
    .args;
  assert.ok(pattern.startsWith(`vitrine-{}.${serviceName}.`));
  assert.ok(Number(count) >= find('HorizontalPodAutoscaler', 'vitrine').spec.maxReplicas);
});

test('pods may ask NodeLocal DNSCache for names, and reach nothing else that is link-local', () => {
  const { egress } = find('NetworkPolicy', 'vitrine-to-nodes-and-dns').spec;
  const rule = egress.find(({ to }) => to.some((peer) => peer.ipBlock));
  assert.deepEqual(
    rule.to.flatMap((peer) => peer.ipBlock ?? []),
    [{ cidr: '169.254.20.10/32' }],
  );
  assert.deepEqual(
    rule.ports.map(({ protocol, port }) => protocol + port),
    ['UDP53', 'TCP53'],
  );
  assert.ok(
    find('NetworkPolicy', 'vitrine').spec.egress[0].to[0].ipBlock.except.includes('169.254.0.0/16'),
  );
});

test('a node has the memory limit that its guard needs, and the machine reserves all of it', () => {
  const [{ resources }] = find('StatefulSet', 'vitrine').spec.template.spec.containers;
  assert.ok(resources.limits.memory);
  assert.equal(resources.requests.memory, resources.limits.memory);
});

test('the confined variant applies over them, and a pod made from it is admitted', async () => {
  const changed = await apply(`${SHIPPED}-confined`);
  assert.equal(changed.status, 0, changed.stderr);
  const nodes = await kubectl(['get', '-n', 'vitrine', 'statefulset', 'vitrine', '-o', 'json']);
  const { spec } = JSON.parse(nodes.stdout).spec.template;
  const { appArmorProfile, seccompProfile } = spec.containers[0].securityContext;
  assert.equal(seccompProfile.type, 'Localhost');
  const profile = fs.readFileSync(`${DEPLOY}/container/vitrine-container.apparmor`, 'utf8');
  assert.ok(profile.includes(`\nprofile ${appArmorProfile.localhostProfile} `));
  // Controllers would make the account, the claim and the pod.
  await kubectl(['create', '-n', 'vitrine', 'serviceaccount', 'default']);
  spec.volumes.push({ name: 'data', persistentVolumeClaim: { claimName: 'data-vitrine-0' } });
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'vitrine-0' }, spec };
  const created = await kubectl(['create', '-n', 'vitrine', '-f', '-'], JSON.stringify(pod));
  assert.equal(created.status, 0, created.stderr);
});

test("the balancer gets the fleet's certificate, and none of its secrets", () => {
  const { containers, volumes } = find('Deployment', 'vitrine-balancer').spec.template.spec;
  const [{ name, secret }, ...others] = volumes.filter((volume) => volume.secret);
  assert.deepEqual([secret.items, others], [[{ key: 'fleet.crt', path: 'fleet.crt' }], []]);
  const { mountPath } = containers[0].volumeMounts.find((mount) => mount.name === name);
  const { value } = containers[0].env.find((one) => one.name === 'BALANCER_FLEET_CERTIFICATE');
  assert.equal(value, `${mountPath}/fleet.crt`);
});
