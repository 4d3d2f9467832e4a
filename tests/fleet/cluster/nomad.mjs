// A Nomad server and one client, and the shipped job on them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { allProcesses, descendants, isAlive } from '../../support/processes.mjs';
import { BIN, Server, mustRun, run, tempFile, tempFolder, until } from '../../support/server.mjs';
import { CREDENTIALS } from '../store.mjs';
import { DEPLOY, TOP, startDaemon, statusOf } from './support.mjs';

const API = 'http://127.0.0.1:4646/v1';
const ask = async (route) => (await fetch(API + route)).json();
export const nomad = (...args) => mustRun('nomad', args, { cwd: TOP });

const job = (variables) => [
  ...Object.entries(variables).map(([name, value]) => `-var=${name}=${value}`),
  `${DEPLOY}/nomad/vitrine.nomad.hcl`,
];

const SERVER = `server {
  enabled = true
  bootstrap_expect = 1
  heartbeat_grace = "5m"
}`;
const CLIENT = `ports { http = 4656 }
client {
  enabled = true
  servers = ["127.0.0.1:4647"]
  network_interface = "lo"
  preferred_address_family = "ipv4"
  min_dynamic_port = 31000
  max_dynamic_port = 32000
  cpu_total_compute = 10000
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist" = "raw_exec"
  }
}`;

function startAgent(name, role, ...files) {
  const data = tempFolder();
  const config = `name = "${name}"
    data_dir = "${data}"
    bind_addr = "127.0.0.1"
    disable_update_check = true
    advertise {
      http = "127.0.0.1"
      rpc = "127.0.0.1"
      serf = "127.0.0.1"
    }
    consul {
      auto_advertise = false
      server_auto_join = false
      client_auto_join = false
    }
    ${role}\n`;
  const flags = [...files, tempFile('agent.hcl', config)].map((file) => `-config=${file}`);
  return Object.assign(startDaemon('nomad', ['agent', ...flags]), { data });
}

/** The client comes second, since one that finds no keyring waits 20 s to try again. */
async function startNomad() {
  const started = (agent, probe, what) =>
    until(() => (assert.equal(agent.exitCode, null, agent.output()), probe()), what, 90000);
  const server = startAgent('server', SERVER);
  const hasKeyring = async () =>
    (await statusOf(`${API}/operator/keyring/keys`)) === 200 &&
    (await ask('/operator/keyring/keys')).length;
  await started(server, hasKeyring, 'the server');
  const client = startAgent('client', CLIENT, `${DEPLOY}/nomad/client.hcl`);
  await started(client, async () => (await ask('/nodes'))[0]?.Status === 'ready', 'the client');
  return client;
}

async function storeSecrets() {
  const keys = `${tempFolder()}/keys`;
  await mustRun(BIN, ['fleet', 'secrets', keys]);
  await nomad(
    ...['var', 'put', 'nomad/jobs/vitrine/node'],
    ...[`server_key=@${keys}/server.key`, `admin_key=@${keys}/admin.key`],
    ...Object.entries(CREDENTIALS).map(
      ([name, value]) => `${name.toLowerCase()}=@${tempFile('value', `${value}\n`)}`,
    ),
  );
  await nomad('var', 'put', 'nomad/jobs/vitrine/balancer', `fleet_certificate=@${keys}/fleet.crt`);
  return keys;
}

/** Sends `signal` to a node's server and all that it started, as a dying machine would. */
export function signalAll(node, signal) {
  const all = allProcesses();
  const own = all.filter(({ command }) => command.includes(`--data ${node.data} `));
  assert.ok(own.length, `${node.name} is not running`);
  const pids = own.flatMap(({ pid }) => [pid, ...descendants(pid, all).map((child) => child.pid)]);
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
  return pids;
}

export async function killAll(node) {
  const pids = signalAll(node, 'SIGKILL');
  await until(() => !pids.some(isAlive), `the end of ${node.name}`);
}

/** `variables` are the job's. `front` and each of `nodes()` are Servers with the admin key. */
export async function startCluster(variables) {
  const client = await startNomad();
  const keys = await storeSecrets();
  const key = fs.readFileSync(`${keys}/admin.key`, 'utf8').trim();
  const front = Object.assign(new Server(), { url: 'http://127.0.0.1:9400', key });
  const logsOf = (id) => {
    const folder = `${client.data}/alloc/${id}/alloc/logs`;
    const files = fs.existsSync(folder) ? fs.readdirSync(folder) : [];
    return files
      .filter((file) => !file.startsWith('.'))
      .map((file) => fs.readFileSync(`${folder}/${file}`, 'utf8'))
      .join('');
  };
  const describe = ({ Tags: [name], AllocID: allocation, Address, Port }) =>
    Object.assign(new Server(), {
      ...{ name, allocation, key, url: `http://${Address}:${Port}` },
      folder: `${client.data}/alloc/${allocation}`,
      data: `${client.data}/alloc/${allocation}/alloc/data/vitrine`,
    });
  const cluster = {
    front,
    publicKey: `${keys}/signing.pub`,
    allocation: (id) => ask(`/allocation/${id}`),
    deployment: () => ask('/job/vitrine/deployment'),

    submit: (changes) => nomad('job', 'run', '-detach', ...job(Object.assign(variables, changes))),
    plan: async (changes) =>
      (await run('nomad', ['job', 'plan', ...job({ ...variables, ...changes })], { cwd: TOP })).all,

    async nodes() {
      const nodes = (await ask('/service/vitrine-node')).map(describe);
      return nodes.sort((a, b) => a.name.localeCompare(b.name));
    },

    /** What the tasks of a group have printed, those that have ended included. */
    async logs(group) {
      const all = await ask('/job/vitrine/allocations');
      const own = all.filter(({ TaskGroup }) => TaskGroup === group);
      return own.map(({ ID }) => logsOf(ID)).join('');
    },

    /** Waits until `count` nodes have room, and HAProxy has been given each. */
    async ready(count = 3) {
      const probe = async () => {
        const nodes = await cluster.nodes();
        const [balancer] = await ask('/service/vitrine');
        if (nodes.length !== count || !balancer) return false;
        const file = `${client.data}/alloc/${balancer.AllocID}/haproxy/local/haproxy.cfg`;
        for (const { url } of [...nodes, front])
          if ((await statusOf(`${url}/readyz`)) !== 200) return false;
        const config = fs.readFileSync(file, 'utf8');
        return nodes.every(({ url }) => config.includes(`${new URL(url).host}\n`)) && nodes;
      };
      return until(probe, `${count} ready nodes`, 120000);
    },

    /** The environment of the running HAProxy. */
    balancerEnvironment() {
      const { pid } = allProcesses().find(({ command }) => /haproxy -W -db/.test(command));
      return fs.readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0');
    },

    clientLog: client.output,
  };
  return cluster;
}
