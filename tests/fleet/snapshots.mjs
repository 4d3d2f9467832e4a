// Fleets with many sessions, and the snapshots of their catalogs.
import { mustRun, until } from '../support/server.mjs';
import { contentOf } from './documents.mjs';

export const copyId = (number) => `seed-${String(number).padStart(17, '0')}`;

/**
 * Adds the copies `from` to `to` of the uploaded session `id` to the catalog of a node that is
 * stopped. They have no objects in the bucket. A higher number is a second older. Copy N has the
 * identity `identity(N % 50)` and the metadata job=N, and with `words` it has INV-N among the
 * session's words.
 */
export function addCopies(data, id, { from = 1, to, words = true }) {
  const copies = `(SELECT value AS n, printf('seed-%017d', value) AS id,
      number - value * (1000 << 21) AS number,
      strftime('%Y-%m-%dT%H:%M:%fZ', created_at, -value || ' seconds') AS time
    FROM sessions, generate_series(${from}, ${to}) WHERE id = '${id}') AS copy`;
  const text = words ? `moments, 'INV-' || n || ' ' || text` : `'', ''`;
  return mustRun('sqlite3', ['-bail', `${data}/catalog.sqlite`], {
    timeout: 1200000,
    input: `ATTACH '${data}/search.sqlite' AS search;
      PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA search.synchronous = OFF;
      PRAGMA cache_size = -200000; PRAGMA temp_store = MEMORY;
      CREATE TEMP TABLE copy AS SELECT * FROM ${copies} ORDER BY number;
      CREATE TEMP TABLE real AS SELECT * FROM sessions WHERE id = '${id}';
      CREATE TEMP TABLE terms AS SELECT fact FROM facts JOIN real USING (number);
      CREATE TEMP TABLE log AS SELECT * FROM logs WHERE id = '${id}';
      BEGIN;
      INSERT INTO sessions
          (number, id, identity, key_name, status, created_at, sealed, retain_until, record_json)
        SELECT copy.number, copy.id, 'identity' || (n % 50), key_name, status, time, 1, retain_until,
          json_set(record_json, '$.id', copy.id, '$.identity', 'identity' || (n % 50),
            '$.createdAt', time, '$.userMetadata.job', n)
        FROM real CROSS JOIN copy;
      INSERT INTO archive (id, node, instance, own, stored, revision, etag)
        SELECT id, 'seed', '0123456789abcdef', 0, 1, 2, quote(hex(randomblob(16))) FROM copy;
      INSERT INTO facts SELECT fact, number FROM copy CROSS JOIN terms;
      INSERT INTO facts SELECT 'metadata 3 job ' || n, number FROM copy;
      INSERT INTO logs SELECT copy.number, copy.id, ${text} FROM log CROSS JOIN copy;
      COMMIT;
      PRAGMA journal_mode = WAL;`,
  });
}

export async function headOf(fleet) {
  const { status, body } = await fleet.s3('GET', 'snapshot/head.json');
  return status === 200 ? contentOf(fleet, 'snapshot/head.json', JSON.parse(body)) : {};
}

/** Waits for a snapshot other than `old`. */
export const nextSnapshot = (fleet, old, timeoutMs) =>
  until(
    async () => {
      const { current } = await headOf(fleet);
      return current?.name !== old?.name && current;
    },
    'a snapshot',
    timeoutMs,
  );
