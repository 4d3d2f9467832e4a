// Searching 100,000 sessions by their facts and by their words, and erasing one of them.
import fs from 'node:fs';
import { Server, mustRun } from '../support/server.mjs';
import { TASKS } from '../support/tasks.mjs';
import { print, report, time } from './measure.mjs';
import { inSession } from './tasks.mjs';

let server = await Server.start();
await server.identity('real');
const [{ start, run }] = Object.values(TASKS);
const app = await start();
await inSession(server, 'real', (page) => run(page, app, 0));
app.stop();
const [{ id }] = await server.api('GET', '/v1/sessions?text=clicked');
await server.stop();

// Both files are filled with copies of the real session, each of which gets an invoice number.
await mustRun('sqlite3', ['-bail', `${server.data}/catalog.sqlite`], {
  timeout: 600000,
  input: `INSERT INTO sessions (id, identity, key_name, status, created_at, sealed, record_json)
      SELECT 'copy-' || value, 'identity' || (value % 50), 'key' || (value % 20), 'COMPLETED',
        strftime('%Y-%m-%dT%H:%M:%fZ', 1700000000 + value * 300, 'unixepoch'), 1, record_json
      FROM generate_series(1, 100000), sessions WHERE number = 1;
    INSERT OR IGNORE INTO facts SELECT 'host a.test', number FROM sessions;
    INSERT INTO facts SELECT 'metadata 3 job ' || (number % 1000), number FROM sessions;
    INSERT INTO facts SELECT 'refused', number FROM sessions WHERE number % 10 = 0;
    ATTACH '${server.data}/search.sqlite' AS search;
    INSERT INTO logs SELECT sessions.number, sessions.id, moments, 'INV-' || sessions.number || ' ' || text
      FROM (SELECT * FROM logs LIMIT 1), sessions WHERE sessions.number > 1;`,
});
print(
  'the index of words',
  `${Math.round(fs.statSync(`${server.data}/search.sqlite`).size / 1e6)} MB`,
);
server = await Server.start({ data: server.data, args: ['--pool', '0'] });
for (const query of [
  'identity=identity7&since=2024-01-02&until=2024-01-02',
  'host=a.test&refused=true',
  'userMetadata.job=7&host=a.test',
  'status=ERROR',
  'host=a.test&status=ERROR',
  'host=a.test&userMetadata.job=7&refused=true',
  'text=INV-4711',
  'text=INV-471*',
  'text=clicked+button',
  'text=clicked+button&identity=identity7',
  'text=nowhere',
  'text=clicked+navigated', // every session has both words, and no sentence has
])
  await report(`list: ${query}`, 21, () => time(() => server.api('GET', `/v1/sessions?${query}`)));
await report('an erasure', 1, () =>
  time(() => server.api('POST', `/v1/sessions/${id}/erase`, { reason: 'A benchmark' })),
);
await server.stop();
