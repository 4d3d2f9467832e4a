// Checks minisign's prehashed signatures, as recorder/log/minisign.c does.
import * as ed25519 from '@noble/ed25519';
import { blake2b } from '@noble/hashes/blake2.js';
import { sha512 } from '@noble/hashes/sha2.js';
import { bytesToHex, concatBytes, utf8ToBytes } from '@noble/hashes/utils.js';

ed25519.hashes.sha512 = sha512;
const TRUSTED = 'trusted comment: ';

/** Public keys by their ids. */
export type Keys = Map<string, Uint8Array>;

const unbase64 = (text: string) => Uint8Array.from(atob(text), (each) => each.charCodeAt(0));
const idOf = (record: Uint8Array) => bytesToHex(record.slice(2, 10).reverse()).toUpperCase();

/** Finds every key in the text of one or more signing.pub files. */
export function readKeys(text: string): Keys {
  const records = (text.match(/\bRW[A-Za-z0-9+/]{54}(?![A-Za-z0-9+/])/g) ?? []).map(unbase64);
  return new Map(records.map((record) => [idOf(record), record.slice(10)]));
}

/** Returns the signer's id, or throws what is wrong. */
export function checkSignature(signature: string, content: Uint8Array, keys: Keys) {
  const [, first, comment, second] =
    new RegExp(
      `^untrusted comment: .*\n(RU[\\w+/]{97}=)\n${TRUSTED}(.*)\n([\\w+/]{86}==)\n?$`,
    ).exec(signature) ?? [];
  if (!first || !second) throw new Error('the signature file was changed or is damaged');
  const record = unbase64(first);
  const key = keys.get(idOf(record));
  if (!key)
    throw new Error(
      `is signed by the key ${idOf(record)}, which you have not given; get it from the server's operator`,
    );
  const signs = (bytes: Uint8Array, message: Uint8Array) =>
    ed25519.verify(bytes, message, key, { zip215: false });
  const ofContent = record.slice(10);
  if (
    !signs(ofContent, blake2b(content)) ||
    !signs(unbase64(second), concatBytes(ofContent, utf8ToBytes(comment ?? '')))
  )
    throw new Error('the signature does not match: it, or the signed file, was changed');
  return idOf(record);
}
