// What the default monitor adds to a real task.
import { Server } from '../support/server.mjs';
import { timeTasks } from './tasks.mjs';

const server = await Server.start({ args: ['--pool', '1'] });
await server.identity('off', { monitor: { dataFlow: 'off', hiddenText: 'off', unusual: 'off' } });
await server.identity('default');
await timeTasks(server, 'monitor', { default: 1.05 });
await server.stop();
