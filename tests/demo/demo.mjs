// `make demo`: a server of its own, the shop, the sample agent, and then the evidence.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { Server } from '../support/server.mjs';
import { startShop } from './shop.mjs';

const here = (name) => path.relative('.', fileURLToPath(new URL(name, import.meta.url)));
const out = process.argv[2];
const [bundle, key, video] = ['evidence.zip', 'signing.pub', 'video.mp4'].map((name) =>
  path.join(out, name),
);
fs.mkdirSync(out, { recursive: true });

const shop = await startShop();
const server = await Server.start();

async function vitrine(...args) {
  console.log(`\n$ vitrine ${args.join(' ')}`);
  const { status, all } = await server.cli(args);
  process.stdout.write(all);
  if (status !== 0) throw new Error(`the command ended with status ${status}`);
}

try {
  await vitrine('identity', 'apply', here('policy.json'));
  await vitrine(
    'run',
    '--identity',
    'demo',
    '--export',
    bundle,
    '--',
    'node',
    here('agent.mjs'),
    shop.url('shop.test'),
  );
  const [{ id }] = await server.api('GET', '/v1/sessions');
  fs.copyFileSync(path.join(server.data, 'signing.pub'), key);
  fs.copyFileSync(await server.video(id), video);
  fs.copyFileSync(
    path.join(server.data, 'sessions', id, 'data/report.html'),
    path.join(out, 'report.html'),
  );
  await vitrine('verify', bundle, '--key', key);
  console.log(`\nThe report is at   ${path.resolve(out, 'report.html')}`);
  console.log(
    `The evidence is in ${path.resolve(bundle)}\nThe video is at    ${path.resolve(video)}`,
  );
} finally {
  await server.stop();
}
