// The store checks each signature, and the later libcurl would sign an escaped + as a space.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { laterLibcurl } from '../support/libcurl.mjs';
import { readProc } from '../support/processes.mjs';
import { startDriver, startRelay } from './relay.mjs';

test('with a later libcurl, a listing goes on from a token with a +', async (t) => {
  const libraries = await laterLibcurl();
  const relay = await startRelay(t);
  const driver = startDriver(t, { endpoint: relay.url, env: { LD_LIBRARY_PATH: libraries } });
  // This store's token is the page's last key. Amazon's is base64.
  const keys = Array.from({ length: 1003 }, (_, i) => `many/${1000 + i}+a=b`);
  const waiting = [...keys];
  const write = async (writer) => {
    for (let key; (key = waiting.pop());) await writer.must('put', { key, text: '' });
  };
  await Promise.all([0, 1, 2, 3].map(() => write(startDriver(t, { place: driver.place }))));
  const entries = await driver.must('list', { key: 'many/' });
  assert.deepEqual(entries.map(({ key }) => key).sort(), keys);
  assert.match(relay.seen[1].url, /continuation-token=[^&]*%2B/);
  assert.ok(readProc(driver.pid, 'maps').includes(`${libraries}/libcurl.so`));

  const key = 'odd/a+b c%2B&=~*';
  await driver.must('put', { key, text: 'kept' });
  assert.equal((await driver.must('get', { key })).text, 'kept');
  await driver.must('purge', { key: 'odd/a+b' });
  assert.deepEqual(await driver.must('list', { key: 'odd/' }), []);
});
