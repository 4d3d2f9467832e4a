// The Criterion suites of tests/orchestrator/store, which `make test-unit` runs on the local backend.
import assert from 'node:assert/strict';
import path from 'node:path';
import test from 'node:test';
import { run } from '../support/server.mjs';
import { CREDENTIALS } from './store.mjs';

const program = path.join(path.dirname(process.env.VITRINE_BIN), 'unit-tests');

for (const store of ['cluster', 'config', 'profile', 'session'])
  test(`the fleet's backend keeps the ${store} contract`, async () => {
    assert.ok(process.env.STORE_PORT, 'without it, the suite would run on the local backend');
    const { stderr } = await run(program, ['--verbose', '--filter', `${store}*_contract/*`], {
      env: { ...process.env, ...CREDENTIALS },
    });
    assert.match(stderr, /Tested: ([1-9]\d*) \| Passing: \1 /);
  });
