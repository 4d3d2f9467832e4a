// with-store.mjs ARGUMENTS...: runs node with these, while one SeaweedFS serves all its tests.
import { once } from 'node:events';
import { startProcess } from '../support/server.mjs';
import { startStore } from './store.mjs';

const store = await startStore();
const tests = startProcess(process.execPath, process.argv.slice(2), {
  stdio: 'inherit',
  env: { ...process.env, STORE_PORT: store.port },
});
const [status] = await once(tests, 'exit');
await store.kill();
process.exit(status ?? 1);
