// The compiler's defences, read from the built programs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { BIN, mustRun, run, tempFile } from '../../support/server.mjs';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const landingPad = { x64: /endbr64/, arm64: /bti|paciasp/ }[process.arch];
const programs = fs.readdirSync(path.dirname(BIN)).filter((name) => /^vitrine[-a-z]*$/.test(name));

test('every program is built with the hardening flags', async () => {
  assert.ok(programs.includes('vitrine-host'));
  for (const name of programs) {
    const file = path.join(path.dirname(BIN), name);
    const elf = await mustRun('readelf', ['-W', '--segments', '--dynamic', '--syms', file]);
    for (const mark of [/FLAGS_1.*NOW PIE/, /GNU_RELRO/, /GNU_STACK.* RW /, /__stack_chk_fail/])
      assert.match(elf, mark, `${name} lacks ${mark}`);
    assert.match(elf, /printf_chk|__asan_init/, `${name} is not fortified`);
    if (landingPad)
      assert.match(await mustRun('objdump', ['--disassemble=main', file]), landingPad, name);
  }
});

test("a user's CFLAGS keep FORTIFY and format security", async () => {
  const compile = (source) => {
    const rule = `probe:; @$(CC) $(HARDENING) $(CFLAGS) -S -o - ${tempFile('probe.c', source)}`;
    const env = { MAKEFLAGS: '' };
    return run('make', ['-C', root, '--eval', rule, 'probe', 'CFLAGS=-g'], { env });
  };
  const printing = (list) => `#include <stdio.h>\nvoid say(char *text) { printf(${list}); }`;
  assert.match((await compile(printing('"%s!", text'))).stdout, /__printf_chk/);
  assert.match((await compile(printing('text'))).stderr, /-Werror=format-security/);
});
