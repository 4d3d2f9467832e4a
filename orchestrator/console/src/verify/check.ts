// Checks a bundle's signatures, hashes and chains, as recorder/evidence/verify.c does.
import type { Item } from './inventory';
import { checkSignature, type Keys } from './minisign';

const FORMAT_VERSION = 1;
const SEAL = 'tagmanifest-sha256.txt';
const MANIFEST = 'manifest-sha256.txt';

export interface SessionFile {
  formatVersion: number;
  id: string;
  identity?: string;
  startedAt?: string;
  log?: { entries: number; head: string };
}

export interface Index {
  exportedAt: string;
  exportedBy: string;
  pageSha256?: string;
  sessions: { id: string; sha256: string }[];
}

export class Check {
  readonly problems: { file: string; problem: string }[] = [];
  readonly sessions: (SessionFile & { signer?: string })[] = [];
  index?: Index;
  private readonly claimed = new Set<string>();

  constructor(
    private readonly items: Map<string, Item>,
    private readonly keys: Keys,
  ) {
    const marked = [...items.keys()].flatMap(
      (path) => /^(|.*\/)(bagit|(tag)?manifest-sha256)\.txt$/.exec(path)?.[1] ?? [],
    );
    const [highest] = marked.sort((a, b) => a.split('/').length - b.split('/').length);
    if (highest === undefined)
      throw new Error('It holds no session. If the export is a ZIP inside it, check that ZIP.');
    const parentOf = (bag: string) => bag.replace(/[^/]*\/$/, '');
    const top = parentOf(highest);
    const bags = new Set(highest ? marked.filter((bag) => parentOf(bag) === top) : ['']);
    for (const bag of bags) this.checkBag(bag, top);
    if (bags.size > 1 || items.has(`${top}index.json`) || items.has(`${top}index.json.minisig`))
      this.checkIndex(top, bags);
    for (const path of items.keys())
      if (!this.claimed.has(path)) this.fail(path, 'was added: the seal does not list it');
  }

  private fail(file: string, problem: string) {
    this.problems.push({ file, problem });
  }

  private claim(path: string) {
    const item = this.items.get(path) ?? { fault: 'is missing' };
    if (item.fault && !this.claimed.has(path)) this.fail(path, item.fault);
    this.claimed.add(path);
    return item.fault ? undefined : item;
  }

  private text(path: string) {
    const content = this.claim(path)?.content;
    return content && new TextDecoder('utf-8', { ignoreBOM: true }).decode(content);
  }

  private json<T>(path: string) {
    const text = this.text(path);
    try {
      return text === undefined ? undefined : (Object(JSON.parse(text)) as T);
    } catch {
      return void this.fail(path, 'is not valid JSON');
    }
  }

  private signerOf(path: string) {
    const [content, signature] = [this.claim(path)?.content, this.text(`${path}.minisig`)];
    try {
      return content && signature !== undefined
        ? checkSignature(signature, content, this.keys)
        : undefined;
    } catch (error) {
      return void this.fail(`${path}.minisig`, (error as Error).message);
    }
  }

  private checkHash(path: string, sha256: string) {
    const item = this.claim(path);
    if (item && item.sha256 !== sha256)
      this.fail(path, 'was changed: its SHA-256 differs from the sealed one');
  }

  private checkLog(path: string, sealed: SessionFile['log']) {
    const chain = this.claim(path)?.chain;
    if (!chain) return;
    if (chain.fault) this.fail(path, chain.fault);
    else if (chain.entries !== sealed?.entries || chain.head !== sealed.head)
      this.fail(path, 'its last entry is not the one that was sealed');
    else if (!chain.hasEnded) this.fail(path, 'does not end with a session.end entry');
  }

  private checkBag(bag: string, top: string) {
    const signer = this.signerOf(bag + SEAL);
    for (const manifest of [SEAL, MANIFEST])
      for (const [, sha256 = '', name = ''] of this.text(bag + manifest)?.matchAll(
        /^(\S+) +(.+)$/gm,
      ) ?? [])
        this.checkHash(bag + name, sha256);
    this.claim(`${bag}bagit.txt`);
    this.claim(`${bag}bag-info.txt`);
    const path = `${bag}data/session.json`;
    const session = this.json<SessionFile>(path);
    if (!session) return;
    if (!(session.formatVersion <= FORMAT_VERSION))
      this.fail(path, 'has a newer format than this page knows; get a newer copy of the page');
    if (bag && bag !== `${top}${session.id}/`)
      this.fail(path, 'names another session than its folder does: the folder was renamed');
    this.checkLog(`${bag}data/actions.jsonl`, session.log);
    const lateTimestamp = `${top}${session.id}.tsr`;
    if (this.items.has(lateTimestamp)) this.signerOf(lateTimestamp);
    this.sessions.push({ ...session, signer });
  }

  /** The index makes a set one thing: no session can be taken out of it, or slipped in. */
  private checkIndex(top: string, bags: Set<string>) {
    this.index = this.signerOf(`${top}index.json`)
      ? this.json<Index>(`${top}index.json`)
      : undefined;
    if (!this.index) return;
    if (this.index.pageSha256) this.checkHash(`${top}index.html`, this.index.pageSha256);
    const unlisted = new Set(bags);
    for (const { id, sha256 } of this.index.sessions) {
      if (unlisted.delete(`${top}${id}/`)) this.checkHash(`${top}${id}/${SEAL}`, sha256);
      else this.fail(id, 'is missing: index.json lists this session');
    }
    for (const bag of unlisted) this.fail(bag, 'was added: index.json does not list this session');
  }
}
