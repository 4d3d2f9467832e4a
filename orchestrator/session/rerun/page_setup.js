// Runs in the page's own world before its scripts. See page_setup.h. It leaves `crypto` alone.
({ seed, document: documentName, clockOffsetMs, socketHost }) => {
  const wrap = (owner, name, handler) => (owner[name] = new Proxy(owner[name], handler));

  // A frame may start before or after the host has counted its page, so it goes by its path. A
  // worker has no `location` yet, and reading that crashes its process.
  const isFrame = globalThis.top && globalThis.top !== globalThis;
  const name = `${seed} ${isFrame ? location.pathname : documentName}`;
  const state = Uint32Array.of(1, 2, 3, 4);

  // The generator is sfc32.
  function next() {
    const sum = (state[0] + state[1] + state[3]++) >>> 0;
    state[0] = state[1] ^ (state[1] >>> 9);
    state[1] = state[2] + (state[2] << 3);
    state[2] = ((state[2] << 21) | (state[2] >>> 11)) + sum;
    return sum;
  }

  for (let i = 0; i < name.length + 16; i++) {
    state[i % 3] ^= name.charCodeAt(i);
    next();
  }
  wrap(Math, 'random', { apply: () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53 });

  if (clockOffsetMs !== undefined) {
    const RealDate = Date;
    // It may run twice in one document, and must then not set the clock back twice.
    const realNow = () => Math.floor(performance.timeOrigin + performance.now());
    const now = () => realNow() + clockOffsetMs;
    wrap(Date, 'now', { apply: now });
    wrap(globalThis, 'Date', {
      apply: () => new RealDate(now()).toString(),
      construct: (target, given, type) =>
        Reflect.construct(target, given.length ? given : [now()], type),
    });
    Date.prototype.constructor = Date;
  }

  if (socketHost && globalThis.WebSocket) {
    wrap(globalThis, 'WebSocket', {
      construct(target, [address, ...rest], type) {
        const url = new URL(address, location.href).href.replace(/^http/, 'ws');
        const plain = url.replace(/^wss:\/\//, `ws://${socketHost}/`);
        const socket = Reflect.construct(target, [plain, ...rest], type);
        return Object.defineProperty(socket, 'url', { value: url, configurable: true });
      },
    });
  }
};
