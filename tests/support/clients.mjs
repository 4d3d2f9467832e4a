// Real clients, and a bare one that can send anything.
import { once } from 'node:events';
import http from 'node:http';
import { chromium } from 'playwright-core';
import WebSocket, { WebSocketServer } from 'ws';

export class BareClient {
  events = [];
  texts = [];
  #waiting = new Map();
  #lastId = 0;

  static async connect(url, options) {
    const client = new BareClient();
    const socket = (client.socket = new WebSocket(url, { maxPayload: 1 << 29, ...options }));
    client.closed = new Promise((resolve) =>
      socket.on('close', (code, reason) => resolve({ code, reason: String(reason) })),
    );
    socket.on('message', (data) => client.#receive(String(data)));
    await once(socket, 'open');
    socket.on('error', () => {});
    return client;
  }

  #receive(text) {
    const message = JSON.parse(text);
    if (text.length < 1 << 20) this.texts.push(text);
    if (message.method) this.events.push(message);
    else this.#waiting.get(message.id)?.(message);
  }

  /** Sends text as it is, and resolves with the reply that has `id`. */
  sendText(text, id) {
    this.socket.send(text);
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  /** Resolves with the whole reply, error or not. */
  ask(method, params, sessionId) {
    const id = ++this.#lastId;
    return this.sendText(JSON.stringify({ method, params, id, sessionId }), id);
  }

  async send(...args) {
    const reply = await this.ask(...args);
    if (reply.error) throw new Error(`${args[0]}: ${reply.error.message}`);
    return reply.result;
  }

  /** Attaches to the first tab, and keeps its session as `tab`. */
  async attach() {
    const { targetInfos } = await this.send('Target.getTargets');
    const { targetId } = targetInfos.find((target) => target.type === 'page');
    const { sessionId } = await this.send('Target.attachToTarget', { targetId, flatten: true });
    Object.assign(this, { tab: sessionId, targetId });
    return this;
  }

  async evaluate(expression) {
    const params = { expression, returnByValue: true, awaitPromise: true };
    return (await this.send('Runtime.evaluate', params, this.tab)).result.value;
  }

  close() {
    this.socket.close();
    return this.closed;
  }
}

export const bareTab = async (url) => (await BareClient.connect(url)).attach();

/** The status and body with which a WebSocket upgrade is refused. */
export function refusedUpgrade(url, options) {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url, options);
    socket.on('error', reject).on('open', () => {
      socket.close();
      reject(new Error('the upgrade was accepted'));
    });
    socket.on('unexpected-response', async (_, response) => {
      let text = '';
      for await (const chunk of response) text += chunk;
      resolve({ status: response.statusCode, ...JSON.parse(text) });
    });
  });
}

/** A session with Playwright in its first tab. It is released when the test `t` ends. */
export async function openPage(t, server, options) {
  const session = await server.create(options);
  t.after(() => server.release(session.id));
  const browser = await chromium.connectOverCDP(session.connectUrl);
  const context = browser.contexts()[0];
  return { ...session, browser, context, page: context.pages()[0] };
}

/** Like openPage, with the bare client. */
export async function openBare(t, server, options) {
  const session = await server.create(options);
  t.after(() => server.release(session.id));
  return { ...session, client: await bareTab(session.connectUrl) };
}

/** Another address for a session, which keeps every message that is sent to its clients. */
export async function startTap(connectUrl) {
  const received = [];
  const web = http.createServer().unref();
  new WebSocketServer({ server: web }).on('connection', (near) => {
    const far = new WebSocket(connectUrl);
    near.pause();
    far.on('open', () => near.resume()).on('close', () => near.close());
    near.on('message', (data) => far.send(String(data))).on('close', () => far.close());
    far.on('message', (data) => {
      received.push(String(data));
      near.send(String(data));
    });
  });
  await once(web.listen(0, '127.0.0.1'), 'listening');
  return { url: `ws://127.0.0.1:${web.address().port}`, received };
}
