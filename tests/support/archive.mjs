// Reads archives with other people's tools: unzip and warcio.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import zlib from 'node:zlib';
import { CDXIndexer, WARCParser } from 'warcio';
import { mustRun, tempFile, tempFolder } from './server.mjs';

async function unzip(file) {
  const folder = tempFolder();
  await mustRun('unzip', ['-q', file, '-d', folder]);
  return folder;
}

/** `records` are the WARC file's, each {type, uri, warc, http, body}. */
export async function readArchive(server, id) {
  const file = tempFile('archive.wacz', await server.bytes(`/v1/sessions/${id}/archive`));
  const folder = await unzip(file);
  const records = [];
  for await (const record of new WARCParser(fs.createReadStream(`${folder}/archive/data.warc.gz`)))
    records.push({
      type: record.warcType,
      uri: record.warcTargetURI ?? '',
      warc: record.warcHeaders.headers,
      http: record.httpHeaders,
      body: Buffer.from(await record.readFully()),
    });
  const digestOf = (record) => record.warc.get('WARC-Payload-Digest');
  const original = (revisit) =>
    records.find((each) => each.type === 'response' && digestOf(each) === digestOf(revisit));
  for (const record of records) if (record.type === 'revisit') record.body = original(record).body;
  const find = (types, route) =>
    records.filter(({ type, uri }) => types.includes(type) && new URL(uri).pathname === route);
  return {
    file,
    folder,
    records,
    requests: (route) => find(['request'], route),
    responses: (route) => find(['response', 'revisit'], route),
    resources: (kind) => records.filter(({ uri }) => uri.startsWith(`urn:vitrine:${kind}:`)),
  };
}

export async function assertIndexIsWarcios({ folder }) {
  const indexer = new CDXIndexer({ format: 'cdxj' });
  const reader = fs.createReadStream(`${folder}/archive/data.warc.gz`);
  const theirs = [];
  for await (const entry of indexer.iterIndex([{ filename: 'data.warc.gz', reader }]))
    theirs.push(indexer.serializeCDXJ(entry).trimEnd());
  const ours = fs.readFileSync(`${folder}/indexes/index.cdxj`, 'utf8').split('\n').slice(0, -1);
  const parsed = (line) => [
    line.slice(0, line.indexOf(' {"')),
    JSON.parse(line.slice(line.indexOf(' {"'))),
  ];
  assert.ok(ours.length);
  assert.deepEqual(ours.map(parsed), theirs.sort().map(parsed));
}

/** Every byte of a bundle, with the archive in it unpacked and inflated too, as Latin-1. */
export async function unpackedBytes(bundle) {
  const pieces = [];
  const add = async (folder) => {
    for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
      const file = path.join(folder, entry.name);
      if (entry.isDirectory()) await add(file);
      else if (file.endsWith('.wacz')) await add(await unzip(file));
      else if (file.endsWith('.gz')) pieces.push(zlib.gunzipSync(fs.readFileSync(file)));
      else pieces.push(fs.readFileSync(file));
    }
  };
  await add(await unzip(bundle));
  return Buffer.concat(pieces).toString('latin1');
}

/** `core` has only letters and digits, which no escaping changes; base64 is searched at each alignment. */
export function assertAbsent(bytes, core) {
  const inBase64 = [0, 1, 2].map((shift) => btoa(core.slice(shift)).slice(0, -4));
  for (const form of [core, ...inBase64]) {
    const at = bytes.indexOf(form);
    assert.equal(at, -1, `${core} is in: ${bytes.slice(Math.max(at - 150, 0), at + 60)}`);
  }
}
