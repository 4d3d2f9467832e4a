// Runs in the host's hidden tab, on an empty page of one origin: see storage_tab.h.
//
// The origin's storage is handled as a map of entries, each under the JSON text of its address:
// ["item", name] in localStorage, ["database", name] for a schema, and ["record", database, store,
// key]. Values are encoded as in Playwright's state files, with more kinds.
/* global dropDatabase */
/* eslint no-unused-vars: ["error", { "varsIgnorePattern": "^run$" }] */
async function run(origin, operation, input) {
  const LIMIT = 32 << 20; // characters of JSON
  const OPAQUE = '{"opaque":true}'; // stands for an entry that cannot leave its context
  const ARRAYS = {
    i8: Int8Array,
    ui8: Uint8Array,
    ui8c: Uint8ClampedArray,
    i16: Int16Array,
    ui16: Uint16Array,
    i32: Int32Array,
    ui32: Uint32Array,
    f32: Float32Array,
    f64: Float64Array,
    bi64: BigInt64Array,
    bui64: BigUint64Array,
    view: DataView,
  };
  const CONSTANTS = { undefined, null: null, NaN, Infinity, '-Infinity': -Infinity, '-0': -0 };
  const skipped = new Set();
  const text = JSON.stringify;

  function toBase64(buffer, offset = 0, length = buffer.byteLength) {
    let binary = '';
    for (let at = 0; at < length; at += 8192)
      binary += String.fromCharCode(
        ...new Uint8Array(buffer, offset + at, Math.min(8192, length - at)),
      );
    return btoa(binary);
  }

  function fromBase64(code) {
    const binary = atob(code);
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    return bytes.buffer;
  }

  async function inTurn(items, convert) {
    const results = [];
    for (const item of items) results.push(await convert(item));
    return results;
  }

  async function encode(value, seen = new Map()) {
    if (typeof value === 'string') return value;
    const constant = Object.keys(CONSTANTS).find((name) => Object.is(CONSTANTS[name], value));
    if (constant) return { v: constant };
    if (typeof value === 'bigint') return { bi: String(value) };
    if (typeof value !== 'object') return value;
    if (value instanceof Date) return { d: value.toJSON() ?? '' };
    if (value instanceof RegExp) return { r: { p: value.source, f: value.flags } };
    if (value instanceof Error) return { e: { n: value.name, m: value.message, s: value.stack } };
    if (value instanceof ArrayBuffer) return { ab: { b: toBase64(value) } };
    const k = Object.keys(ARRAYS).find((kind) => value instanceof ARRAYS[kind]);
    if (k) return { ta: { b: toBase64(value.buffer, value.byteOffset, value.byteLength), k } };
    if (value instanceof Blob && value.size < LIMIT) {
      const { type, name, lastModified } = value;
      return { blob: { b: toBase64(await value.arrayBuffer()), type, name, lastModified } };
    }
    if (value.extractable && value[Symbol.toStringTag] === 'CryptoKey') {
      const { name, hash, namedCurve } = value.algorithm;
      const jwk = await crypto.subtle.exportKey('jwk', value);
      return { key: { jwk, algorithm: { name, hash, namedCurve }, usages: value.usages } };
    }
    if (seen.has(value)) return { ref: seen.get(value) };
    const id = seen.set(value, seen.size + 1).size;
    const inner = (item) => encode(item, seen);
    const pair = async ([k, v]) => ({ k: await inner(k), v: await inner(v) });
    if (Array.isArray(value)) return { a: await inTurn(value, inner), id };
    if (value instanceof Set) return { set: await inTurn(value, inner), id };
    if (value instanceof Map) return { map: await inTurn(value, pair), id };
    if (Object.getPrototypeOf(value) === Object.prototype)
      return { o: await inTurn(Object.entries(value), pair), id };
    throw new TypeError(`a ${value.constructor.name} that cannot be copied`);
  }

  async function decode(code, seen = new Map()) {
    if (typeof code !== 'object' || !code) return code;
    if ('ref' in code) return seen.get(code.ref);
    if ('v' in code) return CONSTANTS[code.v];
    if ('bi' in code) return BigInt(code.bi);
    if ('d' in code) return new Date(code.d);
    if ('u' in code) return code.u; // IndexedDB cannot hold a URL object
    if (code.r) return new RegExp(code.r.p, code.r.f);
    if (code.e) return Object.assign(new Error(code.e.m), { name: code.e.n, stack: code.e.s });
    if (code.ab) return fromBase64(code.ab.b);
    if (code.ta) return new ARRAYS[code.ta.k](fromBase64(code.ta.b));
    if (code.blob) {
      const [parts, { name }] = [[fromBase64(code.blob.b)], code.blob];
      return name === undefined ? new Blob(parts, code.blob) : new File(parts, name, code.blob);
    }
    if (code.key)
      return crypto.subtle.importKey(
        'jwk',
        code.key.jwk,
        code.key.algorithm,
        true,
        code.key.usages,
      );
    const value = code.a ? [] : code.set ? new Set() : code.map ? new Map() : {};
    const inner = (item) => decode(item, seen);
    seen.set(code.id, value);
    for (const item of code.a ?? []) value.push(await inner(item));
    for (const item of code.set ?? []) value.add(await inner(item));
    for (const { k, v } of code.map ?? []) value.set(await inner(k), await inner(v));
    for (const { k, v } of code.o ?? [])
      Object.defineProperty(value, k, { value: await inner(v), enumerable: true, writable: true });
    return value;
  }

  const settled = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = request.oncomplete = () => resolve(request.result);
      request.onerror = request.onabort = (event) => reject(event.target.error);
    });

  function describeStore(store) {
    const { name, keyPath, autoIncrement } = store;
    const indexes = [...store.indexNames].map((name) => {
      const { keyPath, unique, multiEntry } = store.index(name);
      return { name, keyPath, unique, multiEntry };
    });
    return { name, keyPath, autoIncrement, indexes };
  }

  /** One transaction reads it all, so that the records fit each other. Null if they pass `room`. */
  async function readDatabase(name, room) {
    const database = await settled(indexedDB.open(name));
    const names = [...database.objectStoreNames];
    const transaction = names.length && database.transaction(names);
    const stores = names.map((store) => transaction.objectStore(store));
    const schema = text({ version: database.version, stores: stores.map(describeStore) });
    const contents = await Promise.all(
      stores.map((store) => Promise.all([store.getAllKeys(), store.getAll()].map(settled))),
    ).finally(() => database.close());
    const entries = [[text(['database', name]), schema]];
    for (const [index, [keys, values]] of contents.entries()) {
      for (const [row, key] of keys.entries()) {
        const address = text(['record', name, names[index], await encode(key)]);
        const value = await encode(values[row]).then(text, () => OPAQUE);
        entries.push([address, value]);
        if ((room.left -= address.length + value.length) < 0) return null;
      }
    }
    return entries;
  }

  async function readAll() {
    const entries = new Map();
    for (let index = 0; index < localStorage.length; index++) {
      const name = localStorage.key(index);
      entries.set(text(['item', name]), text(localStorage.getItem(name)));
    }
    let left = LIMIT;
    for (const { name } of await indexedDB.databases()) {
      const room = { left };
      const read = await readDatabase(name, room);
      if (read) left = room.left;
      for (const entry of read ?? [[text(['database', name]), OPAQUE]]) entries.set(...entry);
    }
    return entries;
  }

  /** The host deletes it, because a page's own request waits for every tab that has it open. */
  async function drop(name) {
    const exists = async () => (await indexedDB.databases()).some((each) => each.name === name);
    if (await exists()) dropDatabase(name);
    while (await exists()) await new Promise((resolve) => setTimeout(resolve, 5));
  }

  /** With a schema, it makes the database anew. A record without `value` is deleted. */
  async function writeDatabase(name, schema, records) {
    if (schema) await drop(name);
    const opening = indexedDB.open(name, schema?.version);
    let failure;
    opening.onupgradeneeded = () => {
      try {
        for (const store of schema.stores) {
          const made = opening.result.createObjectStore(store.name, store);
          for (const index of store.indexes) made.createIndex(index.name, index.keyPath, index);
        }
      } catch (error) {
        failure = error;
        opening.transaction.abort();
      }
    };
    const database = await settled(opening).catch((error) => Promise.reject(failure ?? error));
    const transaction =
      records.length && database.transaction([...database.objectStoreNames], 'readwrite');
    database.close(); // once the transaction is over
    /* Deleting goes first, so that a unique index does not meet a record that is on its way out. */
    for (const { store, key } of schema ? [] : records) transaction.objectStore(store).delete(key);
    for (const record of records.filter((each) => 'value' in each)) {
      const store = transaction.objectStore(record.store);
      store.put(record.value, store.keyPath === null ? record.key : undefined);
    }
    if (transaction) await settled(transaction);
  }

  /** An entry whose value is undefined is deleted. */
  async function write(entries) {
    const databases = new Map();
    for (const [address, value] of entries) {
      const [kind, name, store, key] = JSON.parse(address);
      if (value === OPAQUE) {
        skip(address);
      } else if (kind === 'item') {
        if (value) localStorage.setItem(name, JSON.parse(value));
        else localStorage.removeItem(name);
      } else if (kind === 'database' && !value) {
        await drop(name);
      } else {
        const database = databases.get(name) ?? databases.set(name, { records: [] }).get(name);
        const content = kind === 'record' && value && { value: await decode(JSON.parse(value)) };
        if (kind === 'database') database.schema = JSON.parse(value);
        else database.records.push({ store, key: await decode(key), ...content });
      }
    }
    for (const [name, { schema, records }] of databases) await writeDatabase(name, schema, records);
  }

  function skip(address) {
    const [kind, name] = JSON.parse(address);
    skipped.add(
      kind === 'database'
        ? `the database "${name}" is past the limit of 32 MiB for an origin`
        : `the database "${name}" has a value that cannot be copied, such as a non-extractable key or a file over 32 MiB`,
    );
  }

  /** Two FNV-style lanes. It only has to notice a change; crypto.subtle needs https. */
  function digest(value) {
    if (value === undefined) return undefined;
    let [a, b] = [0x811c9dc5, value.length];
    for (let at = 0; at < value.length; at++) {
      a = Math.imul(a ^ value.charCodeAt(at), 0x01000193);
      b = Math.imul((b ^ (b >>> 15)) + value.charCodeAt(at), 0x5bd1e995);
    }
    return `${a.toString(36)} ${b.toString(36)}`;
  }

  const digests = (entries) => text([...entries].map(([at, value]) => [at, digest(value)]));
  const toMap = (pairs) => new Map(JSON.parse(pairs ?? '[]'));
  const pack = (entries) => `[${[...entries].map(([at, value]) => `[${at},${value}]`)}]`;
  const unpack = (packed) => new Map(JSON.parse(packed).map((entry) => entry.map((v) => text(v))));
  /** The address of the item or the database that an entry belongs to. */
  function ownerOf(address) {
    const [kind, name] = JSON.parse(address);
    return kind === 'record' ? text(['database', name]) : address;
  }

  /** When a context last changed an entry, as nearly as events say: see change_times.h. */
  function timeOf(times, address) {
    const [kind, name, store] = JSON.parse(address);
    const units = {
      item: [`item ${name}`, 'items'],
      database: [`database ${name}`, 'schemas', 'databases'],
      record: [`store ${name} ${store}`, 'databases'],
    };
    return Math.max(...units[kind].map((unit) => times[unit.toWellFormed()] ?? 0));
  }

  const operations = {
    /** {entries}, unless they are still those of `baseline`. */
    async read({ baseline }) {
      const entries = await readAll();
      const before = toMap(baseline);
      const same = ([address, value]) => before.get(address) === digest(value);
      return entries.size === before.size && [...entries].every(same)
        ? {}
        : { entries: pack(entries) };
    },

    /** Adds the items and databases that are missing. What a client has put there stays. */
    async fill({ entries }) {
      const [given, own] = [unpack(entries), await readAll()];
      await write([...given].filter(([address]) => !own.has(ownerOf(address))));
      return { baseline: digests([...given].filter(([, value]) => value !== OPAQUE)) };
    },

    /**
     * Takes in what another context has changed since `baseline`, except where this one changed it
     * later. `merged` has the digest and the true time of each entry that an earlier merge wrote.
     */
    async merge(input) {
      const [given, own] = [unpack(input.entries), await readAll()];
      const [baseline, merged] = [toMap(input.baseline), toMap(input.merged)];
      const changed = (entries, at) => digest(entries.get(at)) !== baseline.get(at);
      function ownIsLater(at) {
        const [written, time] = merged.get(at) ?? [];
        const ownTime = written === (digest(own.get(at)) ?? '') ? time : timeOf(input.ownTimes, at);
        return ownTime > timeOf(input.times, at);
      }
      const [changes, replaced] = [new Map(), new Set()];
      for (const at of new Set([...given.keys(), ...baseline.keys()])) {
        const owner = ownerOf(at);
        if (!changed(given, at)) continue;
        if (given.get(owner) === OPAQUE || own.get(owner) === OPAQUE) skip(owner);
        else if (at.startsWith('["item"')) {
          if (!ownIsLater(at)) changes.set(at, given.get(at));
        } else if (given.get(owner) !== own.get(owner)) {
          /* Records of two schemas do not mix, so one database wins whole. */
          if (!changed(own, owner) || !ownIsLater(owner)) replaced.add(owner);
        } else if (at !== owner && given.has(owner) && !(changed(own, at) && ownIsLater(at))) {
          changes.set(at, given.get(at));
        }
      }
      for (const owner of replaced) changes.set(owner, undefined);
      for (const [at, value] of given) if (replaced.has(ownerOf(at))) changes.set(at, value);
      await write(changes);
      for (const [at, value] of changes)
        merged.set(at, [digest(value) ?? '', timeOf(input.times, at)]);
      return { baseline: digests(given), merged: text([...merged].slice(-100000)) };
    },

    /** From one of the `origins` of a Playwright state file. */
    async import({ entries }) {
      const { localStorage: items, indexedDB: databases } = JSON.parse(entries);
      const withPath = (each) => ({ ...each, keyPath: each.keyPathArray ?? each.keyPath });
      const member = (record, name) =>
        `${name}Encoded` in record ? decode(record[`${name}Encoded`]) : record[name];
      for (const { name, value } of items ?? []) localStorage.setItem(name, value);
      for (const { name, version, stores } of databases ?? []) {
        const records = [];
        for (const store of stores)
          for (const record of store.records ?? [])
            records.push({
              store: store.name,
              key: await member(record, 'key'),
              value: await member(record, 'value'),
            });
        const described = stores.map((store) => ({
          ...withPath(store),
          indexes: (store.indexes ?? []).map(withPath),
        }));
        await writeDatabase(name, { version, stores: described }, records);
      }
      return {};
    },
  };

  try {
    if (location.origin !== origin) return { error: 'the browser would not open the origin' };
    const result = await operations[operation](input);
    return { ...result, skipped: [...skipped][0] };
  } catch (error) {
    return { error: error?.message || String(error) };
  }
}
