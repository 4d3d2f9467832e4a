// SeaweedFS as the S3 store, and a client for looking into it.
import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { run, startProcess, tempFile, tempFolder, until } from '../support/server.mjs';

export const CREDENTIALS = { AWS_ACCESS_KEY_ID: 'tester', AWS_SECRET_ACCESS_KEY: 'loopback-only' };
export const BUCKETS = { plain: 'plain', locked: 'locked' };

/** One signed request. `target` is /BUCKET/KEY?QUERY, with the query already in canonical form. */
export async function s3(
  method,
  target,
  { body, headers = [], port = process.env.STORE_PORT } = {},
) {
  const { stdout } = await run(
    'curl',
    [
      ...['--silent', '--max-time', '20', '--request', method, '--write-out', '%{http_code}'],
      ...['--aws-sigv4', 'aws:amz:us-east-1:s3', '--user', Object.values(CREDENTIALS).join(':')],
      ...['x-amz-content-sha256: UNSIGNED-PAYLOAD', ...headers].flatMap((each) => ['-H', each]),
      ...(body === undefined ? [] : ['--upload-file', tempFile('body', body)]),
      `http://127.0.0.1:${port}${target}`,
    ],
    { encoding: 'buffer' },
  );
  return { status: Number(stdout.subarray(-3)), body: stdout.subarray(0, -3) };
}

/** The key of each version and delete marker below BUCKET/PREFIX, from the first 1,000. */
export async function versionsIn(place) {
  const [bucket, prefix] = place.split('/');
  const { status, body } = await s3('GET', `/${bucket}?prefix=${prefix}%2F&versions=`);
  assert.equal(status, 200);
  const keys = [...String(body).matchAll(/<Key>[^/]*\/([^<]*)<\/Key>/g)].map((match) => match[1]);
  return keys.filter((key) => key && !key.endsWith('/')).sort();
}

/** With a plain bucket, and one with Object Lock. `start` brings it back after `kill`. */
export async function startStore() {
  const folder = tempFolder();
  // SeaweedFS names Unix sockets after its ports, in a folder that network namespaces share.
  const port = 10000 + 10 * randomInt(1000);
  const [accessKey, secretKey] = Object.values(CREDENTIALS);
  const actions = ['Admin', 'Read', 'Write', 'List', 'Tagging'];
  const identities = [{ name: 'tester', credentials: [{ accessKey, secretKey }], actions }];
  const flags = [
    `-dir=${folder} -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none`,
    `-master.port=${port + 1} -master.volumeSizeLimitMB=256 -volume.port=${port + 2}`,
    `-volume.max=100 -volume.preStopSeconds=0 -filer -filer.port=${port + 3}`,
    `-filer.localSocket=${folder}/filer.sock -s3 -s3.port=${port} -s3.port.iceberg=0`,
    `-s3.localSocket=${folder}/s3.sock`,
    `-s3.config=${tempFile('s3.json', JSON.stringify({ identities }))}`,
  ];
  const log = fs.openSync(`${folder}/log`, 'a');
  const isWritable = async (bucket, headers) => {
    await s3('PUT', `/${bucket}`, { port, headers });
    return (await s3('PUT', `/${bucket}/ready`, { port, body: 'x'.repeat(4096) })).status === 200;
  };
  let child;
  const store = {
    port,
    async start() {
      child = startProcess('weed', ['server', ...flags.join(' ').split(' ')], {
        cwd: folder,
        stdio: ['ignore', log, log],
      });
      // For its first 15 s SeaweedFS holds writes back, waiting for more volume servers.
      const lock = ['x-amz-bucket-object-lock-enabled: true'];
      await until(() => isWritable(BUCKETS.plain), 'the store', 120000);
      await until(() => isWritable(BUCKETS.locked, lock), 'the bucket with Object Lock', 120000);
    },
    async kill() {
      child.kill('SIGKILL');
      await once(child, 'exit');
      ['s3', 'master', 'volume', 'filer'].forEach((part, i) =>
        fs.rmSync(`/tmp/seaweedfs-${part}-grpc-${port + 10000 + i}.sock`, { force: true }),
      );
    },
    signal: (name) => child.kill(name),
  };
  await store.start();
  return store;
}
