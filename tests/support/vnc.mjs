// A VNC viewer of the plainest kind: raw pixels, and any input.
import { once } from 'node:events';
import WebSocket from 'ws';
import { until } from './server.mjs';
import { nameOf } from './video.mjs';

export const KEYS = {
  Enter: 0xff0d,
  Tab: 0xff09,
  Backspace: 0xff08,
  Control: 0xffe3,
  acute: 0xfe51,
};

export class Viewer {
  updates = 0;
  #unread = Buffer.alloc(0);
  #wake = () => {};

  static async connect(server, id, key = server.key) {
    const viewer = new Viewer();
    const socket = (viewer.socket = new WebSocket(
      `ws://127.0.0.1:${server.port}/v1/sessions/${id}/vnc`,
      { headers: { authorization: `Bearer ${key}` } },
    ));
    viewer.closed = new Promise((resolve) =>
      socket.on('close', (code, reason) => resolve({ code, reason: String(reason) })),
    );
    socket.on('message', (data) => {
      viewer.#unread = Buffer.concat([viewer.#unread, data]);
      viewer.#wake();
    });
    await once(socket, 'open');
    socket.send(await viewer.#read(12));
    await viewer.#read((await viewer.#read(1))[0]);
    socket.send(Buffer.from([1]));
    await viewer.#read(4);
    socket.send(Buffer.from([1]));
    const init = await viewer.#read(24);
    await viewer.#read(init.readUInt32BE(20));
    Object.assign(viewer, { width: init.readUInt16BE(0), height: init.readUInt16BE(2) });
    viewer.pixels = Buffer.alloc(viewer.width * viewer.height * 4);
    viewer.ask(false);
    await viewer.#update();
    viewer.#follow();
    return viewer;
  }

  async #read(count) {
    while (this.#unread.length < count) await new Promise((resolve) => (this.#wake = resolve));
    const bytes = this.#unread.subarray(0, count);
    this.#unread = this.#unread.subarray(count);
    return bytes;
  }

  async #update() {
    for (let left = (await this.#read(4)).readUInt16BE(2); left; left--) {
      const head = await this.#read(12);
      const [x, y, width, height] = [0, 2, 4, 6].map((at) => head.readUInt16BE(at));
      for (let row = y; row < y + height; row++)
        (await this.#read(width * 4)).copy(this.pixels, (row * this.width + x) * 4);
    }
    this.updates++;
    this.onUpdate?.();
  }

  async #follow() {
    for (;;) {
      this.ask(true);
      await this.#update();
    }
  }

  #send(bytes, ...shorts) {
    this.socket.send(Buffer.from([...bytes, ...shorts.flatMap((each) => [each >> 8, each & 255])]));
  }

  ask = (onlyChanges) => this.#send([3, Number(onlyChanges)], 0, 0, this.width, this.height);
  pointer = (x, y, mask = 0) => this.#send([5, mask], x, y);
  key = (keysym, down) => this.#send([4, Number(down)], 0, keysym >>> 16, keysym & 0xffff);

  /** Masks: 1 left, 4 right, 16 the wheel down. */
  click(x, y, mask = 1) {
    for (const each of [0, mask, 0]) this.pointer(x, y, each);
  }

  /** Holds the keys down in turn, then lets them go. Each is a name in KEYS, a character or a keysym. */
  press(...keys) {
    const ofCode = (code) => (code < 256 ? code : 0x1000000 + code);
    const keysyms = keys.map((key) =>
      typeof key === 'number' ? key : (KEYS[key] ?? ofCode(key.codePointAt(0))),
    );
    for (const keysym of keysyms) this.key(keysym, true);
    for (const keysym of keysyms.reverse()) this.key(keysym, false);
  }

  type(text) {
    for (const character of text) this.press(character);
  }

  copy(text) {
    this.#send([6, 0], 0, 0, text.length);
    this.socket.send(Buffer.from(text, 'latin1'));
  }

  /** The console's way to paste. */
  insert(text, length = Buffer.byteLength(text)) {
    this.#send([86, 0], 0, length >>> 16, length & 0xffff);
    this.socket.send(Buffer.from(text));
  }

  colour(x = this.width >> 1, y = this.height >> 1) {
    return nameOf(this.pixels.subarray((y * this.width + x) * 4));
  }

  sees = (colour) => until(() => this.colour() === colour, `a ${colour} picture`);
}
