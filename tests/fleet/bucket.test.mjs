// The S3 client and its documents, against SeaweedFS and against faults that a relay makes.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import https from 'node:https';
import { describe, test } from 'node:test';
import { mustRun, tempFile, tempFolder } from '../support/server.mjs';
import { decrypt } from './documents.mjs';
import { newPlace, refusal, startDriver, startRelay } from './relay.mjs';
import { BUCKETS, s3, versionsIn } from './store.mjs';

const PART = 16 << 20;
const hash = (name, data, form) => createHash(name).update(data).digest(form);
const keysOf = (entries) => entries.map((entry) => entry.key).sort();

async function throughRelay(t, fault, options) {
  const relay = await startRelay(t, fault);
  return { relay, driver: startDriver(t, { endpoint: relay.url, ...options }) };
}

async function fetchFile(driver, stored) {
  const path = tempFile('fetched', '');
  await driver.must('getFile', { stored, path });
  return fs.readFileSync(path);
}

const storeFile = (driver, key, content) =>
  driver.must('putFile', { key, path: tempFile('sent', content) });

describe('the bucket', { concurrency: 3 }, () => {
  test('a request to a silent store times out, and the write is not repeated', async (t) => {
    const { relay, driver } = await throughRelay(t, () => new Promise(() => {}));
    await driver.fails('put', { key: 'a', text: 'x' }, 'unavailable', /took too long/);
    assert.equal(relay.seen.length, 1);
  });

  test('listings go past 1,000 keys', async (t) => {
    const { relay, driver } = await throughRelay(t);
    const keys = Array.from({ length: 1010 }, (_, i) => `many/${1000 + i}`);
    const waiting = [...keys, 'manyother'];
    const write = async (writer) => {
      for (let key; (key = waiting.pop());)
        await writer.must('put', { key, text: key === keys[0] ? 'abc' : '' });
    };
    await Promise.all([0, 1, 2, 3].map(() => write(startDriver(t, { place: driver.place }))));
    const entries = await driver.must('list', { key: 'many/' });
    assert.deepEqual(keysOf(entries), keys);
    assert.equal(relay.seen.length, 2);
    assert.equal(entries[0].size, 3);
    assert.equal(entries[0].etag, (await driver.must('get', { key: keys[0] })).etag);
    assert.deepEqual(
      keysOf(await driver.must('list', { key: 'many/', after: keys[4] })),
      keys.slice(5),
    );
    assert.equal(relay.connections, 1);
  });

  for (const bucket of Object.values(BUCKETS)) {
    test(`conditional writes work in the ${bucket} bucket, and the check leaves nothing`, async (t) => {
      const place = newPlace(bucket);
      const drivers = [0, 1, 2, 3].map(() => startDriver(t, { place }));
      for (const { lock } of await Promise.all(drivers.map((each) => each.must('check'))))
        assert.equal(lock, bucket === BUCKETS.locked);
      assert.deepEqual(await versionsIn(place), []);

      const [driver] = drivers;
      const key = 'a b/c+d:e=f&<g>%2F?#';
      await driver.fails('get', { key }, 'not found');
      await driver.fails('put', { key, text: 'none', etag: '"1234"' }, 'conflict');
      const etag = await driver.must('put', { key, text: 'one', etag: '' });
      await driver.fails('put', { key, text: 'again', etag: '' }, 'conflict');
      assert.deepEqual(await driver.must('get', { key, etag }), { text: '', etag });
      const next = await driver.must('put', { key, text: 'two', etag });
      await driver.fails('put', { key, text: 'late', etag }, 'conflict');
      assert.deepEqual(await driver.must('get', { key, etag }), { text: 'two', etag: next });
      assert.deepEqual(keysOf(await driver.must('list', { key: 'a b/' })), [key]);
      await driver.must('purge', { key: 'a b/' });
      await driver.fails('get', { key }, 'not found');
      await driver.must('put', { key, text: 'anew', etag: '' });
      await driver.must('put', { key, text: 'x'.repeat(7000) });
      await driver.fails('purge', { key: '' }, 'invalid');
    });

    test(`files come back whole from the ${bucket} bucket, large ones in parts`, async (t) => {
      const { relay, driver } = await throughRelay(t, undefined, { place: newPlace(bucket) });
      for (const size of [0, 70000, PART + 1]) {
        const content = randomBytes(size);
        const stored = await storeFile(driver, `file-${size}`, content);
        assert.equal(stored.sha256, hash('sha256', content, 'hex'));
        assert.equal('version' in stored, bucket === BUCKETS.locked);
        assert.ok(content.equals(await fetchFile(driver, stored)));
      }
      const parts = relay.seen.filter(({ url }) => url.includes('partNumber'));
      assert.deepEqual(
        parts.map(({ body }) => body.length),
        [PART, 1],
      );
      for (const { method, headers, body } of relay.seen) {
        assert.equal(headers['x-amz-content-sha256'], hash('sha256', body, 'hex'));
        if (method !== 'GET') assert.equal(headers['content-md5'], hash('md5', body, 'base64'));
      }
      await driver.fails('get', { key: 'file-70000' }, 'too large');
    });

    test(`a purge follows pages of versions in the ${bucket} bucket`, async (t) => {
      const { relay, driver } = await throughRelay(t, undefined, { place: newPlace(bucket) });
      const keys = ['p/a', 'p/b', 'p/c'];
      const fill = async (texts) => {
        for (const text of texts) for (const key of keys) await driver.must('put', { key, text });
      };
      relay.fault = ({ url }) =>
        url.endsWith('versions=') ? s3('GET', url.replace('prefix=', 'max-keys=2&prefix=')) : null;
      await driver.must('put', { key: 'pa', text: 'beside it' });
      await fill(['1', '2', '3']);
      await driver.must('purge', { key: 'p/', olderOnly: true });
      assert.deepEqual(await versionsIn(driver.place), [...keys, 'pa']);
      assert.equal((await driver.must('get', { key: 'p/b' })).text, '3');
      await fill(['4']);
      await driver.must('purge', { key: 'p/' });
      assert.deepEqual(await versionsIn(driver.place), ['pa']);
      assert.ok(relay.seen.some(({ url }) => url.includes('key-marker')));
    });

    test(`racing writers lose no change in the ${bucket} bucket`, async (t) => {
      const place = newPlace(bucket);
      const write = async (name) => {
        const driver = startDriver(t, { place });
        const tally = { done: 0, unknown: 0 };
        while (tally.done < 8) {
          const { error, message } = await driver.call('count', { key: 'race', name });
          assert.ok(!error || error === 'unavailable', message);
          tally[error ? 'unknown' : 'done']++;
        }
        return { name, ...tally };
      };
      const tallies = await Promise.all(['a', 'b', 'c'].map(write));
      const counts = await startDriver(t, { place }).must('read', { key: 'race' });
      for (const { name, done, unknown } of tallies)
        assert.ok(counts[name] >= done && counts[name] <= done + unknown, JSON.stringify(counts));
    });
  }

  test('an upload in parts that fails behind a status of 200 is abandoned', async (t) => {
    const { relay, driver } = await throughRelay(t, ({ method, url }) => {
      if (method === 'POST' && url.includes('uploadId')) return refusal(200, 'InternalError');
    });
    const path = tempFile('large', Buffer.alloc(PART + 1));
    await driver.fails('putFile', { key: 'large', path }, 'unavailable', /200 InternalError/);
    const { method, url } = relay.seen.at(-1);
    assert.equal(method, 'DELETE');
    assert.match(url, /large\?uploadId=./);
    const uploads = await s3('GET', `/${BUCKETS.plain}?uploads=`);
    assert.equal(uploads.status, 200);
    assert.ok(!uploads.body.includes(driver.place.split('/')[1]));
    await driver.fails('get', { key: 'large' }, 'not found');
  });

  test('encrypted files come back whole, at the edges of a chunk and of a part', async (t) => {
    const driver = startDriver(t);
    const fillsPart = PART - 40 - 256 * 16;
    for (const size of [0, 65535, 65536, fillsPart, fillsPart + 1, PART + 70000]) {
      const [key, content] = [`file${size}`, randomBytes(size)];
      const path = tempFile('sent', content);
      const stored = await driver.must('putFile', { key, path, encrypted: true });
      assert.deepEqual([stored.size, stored.sha256], [size, hash('sha256', content, 'hex')]);
      assert.ok(content.equals(await fetchFile(driver, stored)), key);
      const { body } = await s3('GET', `/${driver.place}/${key}`);
      assert.ok(content.equals(await decrypt('00'.repeat(32), key, body)), key);
    }
  });

  test('damaged bytes are refused in both directions', async (t) => {
    const { relay, driver } = await throughRelay(t);
    const stored = await storeFile(driver, 'file', 'the real thing');
    const path = tempFile('fetched', '');
    for (const body of ['the fake thing', 'the real', 'the real thing and more', '']) {
      await s3('PUT', `/${driver.place}/file`, { body });
      await driver.fails('getFile', { stored, path }, 'invalid', /not what was stored/);
      assert.equal(fs.statSync(path).size, 0);
    }
    relay.fault = (request, pass) => pass({ ...request, body: Buffer.from('abd') });
    await driver.fails('put', { key: 'bent', text: 'abc' }, 'unavailable', /damaged on the way/);
    relay.fault = null;
    await driver.fails('get', { key: 'bent' }, 'not found');
  });

  test('a download that is cut off starts over', async (t) => {
    const { relay, driver } = await throughRelay(t);
    const content = randomBytes(200000);
    const stored = await storeFile(driver, 'file', content);
    relay.fault = () => {
      relay.fault = null;
      const headers = { 'content-length': content.length, connection: 'close' };
      return { status: 200, headers, body: content.subarray(0, 90000) };
    };
    assert.ok(content.equals(await fetchFile(driver, stored)));
    assert.equal(relay.seen.length, 3);
  });

  test('a held version outlasts overwriting and purging until it is released', async (t) => {
    const driver = startDriver(t, { place: newPlace(BUCKETS.locked) });
    await driver.must('check');
    const stored = await storeFile(driver, 's/file', 'evidence');
    await driver.must('hold', { stored });
    await storeFile(driver, 's/file', 'other');
    await driver.fails('purge', { key: 's/' }, 'denied', /legal hold/);
    assert.equal(String(await fetchFile(driver, stored)), 'evidence');
    assert.equal((await driver.must('get', { key: 's/file' })).text, 'other');

    await driver.must('hold', { stored, held: false });
    await driver.must('purge', { key: 's/', olderOnly: true });
    assert.deepEqual(await versionsIn(driver.place), ['s/file']);
    await driver.fails('getFile', { stored, path: tempFile('gone', '') }, 'not found');
    assert.equal((await driver.must('get', { key: 's/file' })).text, 'other');

    await s3('DELETE', `/${driver.place}/s/file`);
    assert.deepEqual(await driver.must('list', { key: 's/' }), []);
    assert.equal((await versionsIn(driver.place)).length, 2);
    await driver.must('purge', { key: 's/' });
    assert.deepEqual(await versionsIn(driver.place), []);
  });

  test('a change whose answer is lost applies once', async (t) => {
    const { relay, driver } = await throughRelay(t);
    let count = 0;
    for (const answer of ['drop', refusal(500, 'InternalError'), 'drop']) {
      relay.fault = async (request, pass) => {
        if (request.method !== 'PUT') return null;
        relay.fault = null;
        assert.equal((await pass(request)).status, 200);
        return answer;
      };
      assert.deepEqual(await driver.must('count', { key: 'doc' }), { count: ++count });
      assert.equal(relay.fault, null);
    }
    assert.deepEqual(await driver.must('read', { key: 'doc' }), { count });
  });

  test('a write that landed at its first try is not reported as a conflict', async (t) => {
    const { relay, driver } = await throughRelay(t);
    for (const [key, answer] of Object.entries({ a: 'drop', b: refusal(503, 'SlowDown') })) {
      await driver.fails('get', { key }, 'not found');
      relay.fault = async (request, pass) => ((relay.fault = null), await pass(request), answer);
      await driver.fails('put', { key, text: 'x', etag: '' }, 'unavailable', /may have landed/);
    }
  });

  test('a document that is changed, moved or rolled back is refused', async (t) => {
    const driver = startDriver(t);
    const plant = (key, body) => s3('PUT', `/${driver.place}/${key}`, { body });
    await driver.must('count', { key: 'doc' });
    const { text: first } = await driver.must('get', { key: 'doc' });
    await driver.must('count', { key: 'doc' });
    const { text: second } = await driver.must('get', { key: 'doc' });
    for (const forged of [second.replace('"count":2', '"count":9'), '', '[]', second.slice(9)]) {
      await plant('doc', forged);
      await driver.fails('read', { key: 'doc' }, 'invalid', /damaged/);
      await driver.fails('count', { key: 'doc' }, 'invalid', /damaged/);
    }
    await plant('doc', first);
    await driver.fails('read', { key: 'doc' }, 'invalid', /earlier revision/);
    await plant('doc', second);
    assert.deepEqual(await driver.must('read', { key: 'doc' }), { count: 2 });
    await plant('elsewhere', second);
    const other = startDriver(t, { place: driver.place });
    await other.fails('read', { key: 'elsewhere' }, 'invalid', /damaged/);
  });

  test('refusals name the code and the remedy, and never the token', async (t) => {
    const env = { AWS_SESSION_TOKEN: 'token-of-the-test' };
    const { relay, driver } = await throughRelay(t, undefined, { env });
    const echo = `<Message>${env.AWS_SESSION_TOKEN}</Message><Region>eu-west-3</Region>`;
    for (const [status, code, kind, remedy, tries = 1] of [
      [404, 'NoSuchBucket', 'denied', /create it/],
      [403, 'AccessDenied', 'denied', /s3:PutObject/],
      [403, 'RequestTimeTooSkewed', 'denied', /clock/],
      [400, 'ExpiredToken', 'denied', /AWS_SESSION_TOKEN/],
      [400, 'AuthorizationHeaderMalformed', 'denied', /AWS_REGION to eu-west-3/],
      [301, 'PermanentRedirect', 'denied', /AWS_REGION to eu-west-3/],
      [409, 'ConditionalRequestConflict', 'conflict', /another write/],
      [404, 'NoSuchKey', 'conflict', /no such object/],
      [503, 'SlowDown', 'unavailable', /later/, 3],
    ]) {
      Object.assign(relay, { seen: [], fault: () => refusal(status, code, echo) });
      const message = await driver.fails('put', { key: 'a', etag: '"1"' }, kind, remedy);
      assert.ok(message.includes(code) && !message.includes(env.AWS_SESSION_TOKEN), message);
      assert.equal(relay.seen.length, tries, code);
    }
    const { headers } = relay.seen[0];
    assert.equal(headers['x-amz-security-token'], env.AWS_SESSION_TOKEN);
    assert.match(headers.authorization, /SignedHeaders=\S*if-match;\S*x-amz-security-token/);

    relay.fault = () => refusal(403, 'AccessDenied');
    await driver.fails('get', { key: 'a' }, 'denied', /s3:ListBucket/);
    relay.fault = () => ({ status: 404, body: '<html>Not here</html>' });
    await driver.fails('get', { key: 'a' }, 'denied', /no answer of S3/);
    relay.fault = () => ({ status: 200, body: '<html>Welcome</html>' });
    await driver.fails('list', { key: 'a' }, 'unavailable', /no answer of S3/);
    await driver.fails('put', { key: 'a' }, 'unavailable', /no answer of S3/);
    relay.fault = () => ({ status: 200, body: Buffer.alloc((4 << 20) + 1, ' ') });
    await driver.fails('list', { key: 'a' }, 'unavailable', /over 4 MiB/);
    const endless =
      '<IsTruncated>true</IsTruncated><NextContinuationToken>x</NextContinuationToken>';
    relay.fault = () => ({ status: 200, body: `<ListBucketResult>${endless}</ListBucketResult>` });
    await driver.fails('list', { key: 'a' }, 'unavailable', /listing/);
    await driver.fails('purge', { key: 'a' }, 'unavailable');
  });

  test("the start-up check removes what an interrupted check left, by the store's clock", async (t) => {
    const { relay, driver } = await throughRelay(t);
    await driver.must('put', { key: 'checks/left', text: 'first' });
    await driver.must('check');
    assert.deepEqual(await versionsIn(driver.place), ['checks/left']);
    relay.fault = async (request, pass) => {
      const answer = await pass(request);
      answer.headers.date = new Date(Date.now() + 3600000).toUTCString();
      return answer;
    };
    await driver.must('check');
    assert.deepEqual(await versionsIn(driver.place), []);
  });

  test('a private authority counts only through AWS_CA_BUNDLE', async (t) => {
    const [key, cert] = ['key', 'cert'].map((name) => `${tempFolder()}/${name}`);
    const flags =
      'req -x509 -newkey ed25519 -nodes -subj /CN=store -addext subjectAltName=IP:127.0.0.1';
    await mustRun('openssl', [...flags.split(' '), '-keyout', key, '-out', cert]);
    const tls = { key: fs.readFileSync(key), cert: fs.readFileSync(cert) };
    const { port } = await startRelay(t, null, (serve) => https.createServer(tls, serve));
    const endpoint = `https://127.0.0.1:${port}`;
    await startDriver(t, { endpoint }).fails('check', {}, 'unavailable', /AWS_CA_BUNDLE/);
    await startDriver(t, { endpoint, env: { AWS_CA_BUNDLE: cert } }).must('check');
  });
});
