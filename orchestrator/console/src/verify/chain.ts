// Follows the chain of an action log, as recorder/log/action_log.c does.
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, concatBytes } from '@noble/hashes/utils.js';

const LINE_LIMIT = 256 * 1024;
const decoder = new TextDecoder();

export class Chain {
  entries = 0;
  head = '0'.repeat(64);
  hasEnded = false;
  private broken?: string;
  private partial: Uint8Array = new Uint8Array();

  get fault() {
    return this.broken ?? (this.partial.length ? 'its last line is cut off' : undefined);
  }

  private follow(line: Uint8Array) {
    const text = decoder.decode(line);
    const number = ++this.entries;
    if (!text.startsWith(`{"seq":${number},`))
      this.broken = `line ${number} is not entry ${number}: entries were removed, added or reordered`;
    else if (!text.endsWith(`,"prev":"${this.head}"}`))
      this.broken = `the chain breaks at line ${number}: it, or the line before it, was changed`;
    this.head = bytesToHex(sha256(line));
    this.hasEnded = /,"type":"([^"]*)/.exec(text)?.[1] === 'session.end';
  }

  feed(piece: Uint8Array) {
    if (this.broken) return;
    let rest: Uint8Array = concatBytes(this.partial, piece);
    for (let end; !this.broken && (end = rest.indexOf(10)) >= 0; rest = rest.subarray(end + 1))
      this.follow(rest.subarray(0, end));
    this.partial = rest;
    if (rest.length > LINE_LIMIT) this.broken ??= `line ${this.entries + 1} is too long`;
  }
}
