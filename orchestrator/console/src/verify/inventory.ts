// Reads each file of a ZIP once, in pieces, as recorder/evidence/inventory.c does.
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, concatBytes } from '@noble/hashes/utils.js';
import { BlobReader, type FileEntry, ZipReader } from '@zip.js/zip.js/lib/zip-core-custom.js';
import { Chain } from './chain';

const MAX_FILES = 1_000_000;
const TEXT_LIMIT = 16 << 20;
const READ_WHOLE =
  /(^|\/)((tag)?manifest-sha256\.txt|data\/session\.json|index\.json)$|\.(minisig|tsr)$/;

export interface Item {
  fault?: string;
  sha256?: string;
  content?: Uint8Array;
  chain?: Chain;
}

async function read(entry: FileEntry): Promise<Item> {
  const hash = sha256.create();
  const chain = /(^|\/)data\/actions\.jsonl$/.test(entry.filename) ? new Chain() : undefined;
  const pieces: Uint8Array[] | undefined = READ_WHOLE.test(entry.filename) ? [] : undefined;
  if (pieces && entry.uncompressedSize > TEXT_LIMIT) return { fault: 'is over 16 MiB' };
  const write = (piece: Uint8Array) => {
    hash.update(piece);
    chain?.feed(piece);
    pieces?.push(piece);
  };
  try {
    await entry.getData(new WritableStream({ write }));
  } catch (error) {
    return { fault: `was changed or damaged inside the archive (${(error as Error).message})` };
  }
  return { sha256: bytesToHex(hash.digest()), content: pieces && concatBytes(...pieces), chain };
}

/** The strict reader refuses a ZIP on which tools would differ, such as one with a name twice. */
export async function readZip(zip: Blob, onProgress: (done: number, all: number) => void) {
  const reader = new ZipReader(new BlobReader(zip), { strictness: 'strict', useWebWorkers: false });
  const entries = await reader.getEntries().catch(({ message }: Error) => {
    throw new Error(
      `This is not a whole, unambiguous ZIP file (${message}). Ask for the original export.`,
    );
  });
  if (entries.length > MAX_FILES)
    throw new Error('It holds over a million files. Export fewer sessions.');
  const items = new Map<string, Item>();
  for (const entry of entries) {
    if (entry.directory) continue;
    const isLink = ((entry.externalFileAttributes >>> 16) & 0o170000) === 0o120000;
    items.set(
      entry.filename.replace(/^(\.\/)+/, ''),
      isLink ? { fault: 'is a link, not a file' } : await read(entry),
    );
    onProgress(items.size, entries.length);
  }
  return items;
}
