// What the released build wrote; README.md lists it.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { mustRun, tempFolder } from '../support/server.mjs';

export const INPUTS = fileURLToPath(new URL('../inputs/released', import.meta.url));

/** Returns a fresh copy of an archive's `folder`, and what write.mjs has made `known` about it. */
export async function unpack(name) {
  const folder = tempFolder();
  await mustRun('tar', ['-xzf', `${INPUTS}/${name}.tar.gz`, '--no-same-owner', '-C', folder]);
  return { folder, known: JSON.parse(fs.readFileSync(`${folder}/known.json`)) };
}
