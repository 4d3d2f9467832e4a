// Small extensions for tests, and a way into their service workers.
import fs from 'node:fs';
import path from 'node:path';
import { tempFolder, until } from './server.mjs';

/** A folder called `name`, with a service worker that does nothing. */
export function makeExtension(name, manifest = {}, files = {}) {
  const folder = path.join(tempFolder(), name);
  const whole = {
    manifest_version: 3,
    name: `The ${name}`,
    version: '1.2',
    background: { service_worker: 'worker.js' },
    host_permissions: ['<all_urls>'],
    ...manifest,
  };
  const all = { 'manifest.json': JSON.stringify(whole), 'worker.js': '', ...files };
  for (const [file, content] of Object.entries(all)) {
    fs.mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
    fs.writeFileSync(path.join(folder, file), content);
  }
  return folder;
}

export const findWorker = (client, id) =>
  until(async () => {
    const { targetInfos } = await client.send('Target.getTargets');
    return targetInfos.find(({ url }) => url === `chrome-extension://${id}/worker.js`);
  }, 'the service worker');

/** Gives a function that runs another in the first driven extension. A throw comes back as text. */
export async function enterExtension(client) {
  const { extensions } = await client.send('Extensions.getExtensions');
  const { targetId } = await findWorker(client, extensions[0].id);
  const { sessionId } = await client.send('Target.attachToTarget', { targetId, flatten: true });
  return async (work, ...args) => {
    const expression = `(async () => (${work})(...${JSON.stringify(args)}))().catch(String)`;
    const params = { expression, awaitPromise: true, returnByValue: true };
    return (await client.send('Runtime.evaluate', params, sessionId)).result.value;
  };
}
