// Reads the text of this document as it arrives, without making the browser lay anything out. The
// host keeps fingerprints of it, and `inspect` looks for hidden instructions. See page_text.h.
(send, sendsText, inspect) => {
  const UNSHOWN = new Set(['script', 'style', 'noscript']);
  const ADDRESSES = { a: 'href', link: 'href', img: 'src', iframe: 'src', form: 'action' };
  const SHOWN_INPUTS = /^(text|email|tel|url|number|search)$/;
  const WATCHED = { subtree: true, childList: true, characterData: true };
  const VISITED = NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT | NodeFilter.SHOW_COMMENT;
  const REPORT_LIMIT = 200000; // characters
  const BATCH_LIMIT = 4000000;
  const MAX_LINKS = 2000;
  const MAX_WAITING = 50000;
  const PROMPT_BATCHES = 20; // in one second; a busier page is read less often
  const LATER_MS = 250;
  const attribute = (element, name) => Element.prototype.getAttribute.call(element, name);

  const changes = new MutationObserver(onChanges);
  const waiting = new Set();
  const hosts = []; // custom elements that may yet get a shadow root
  let last = {};
  let [second, batches] = [0, 0];
  let timer;
  let hasBegun = false;

  function addPiece(batch, node, text, isLaidOut) {
    if (!text || batch.length > BATCH_LIMIT || !/\S/.test(text)) return;
    batch.pieces.push({ node, text, isLaidOut });
    batch.length += text.length;
  }

  function addLink(batch, address) {
    const isOwn = address?.startsWith(`${origin}/`);
    const rest = isOwn ? address.slice(origin.length) : address;
    if (batch.links.length < MAX_LINKS && /\/\/|%2F%2F/i.test(rest)) batch.links.push(address);
  }

  function addElement(batch, element) {
    const { localName, shadowRoot } = element;
    const name = element instanceof HTMLFormElement ? 'form' : localName; // its fields shadow these
    batch.seen.add(element);
    if (Object.hasOwn(ADDRESSES, name)) addLink(batch, attribute(element, ADDRESSES[name]));
    if (name === 'input' && SHOWN_INPUTS.test(element.type))
      addPiece(batch, element, element.value, true);
    if (inspect)
      addPiece(batch, element, attribute(element, name === 'img' ? 'alt' : 'aria-label'));
    if (shadowRoot instanceof ShadowRoot) {
      changes.observe(shadowRoot, WATCHED);
      addTree(batch, shadowRoot);
    } else if (document.readyState !== 'complete' && name.includes('-')) hosts.push(element);
  }

  function addTree(batch, root) {
    const walker = document.createTreeWalker(root, VISITED);
    for (let node = root; node; node = walker.nextNode()) {
      if (node instanceof Text) {
        if (!UNSHOWN.has(node.parentNode?.localName)) addPiece(batch, node, node.data, true);
      } else if (node instanceof Element) addElement(batch, node);
      else if (node instanceof Comment && inspect) addPiece(batch, node, node.data);
    }
  }

  // A frame without an origin of its own shows what its parent gave it.
  const address = () =>
    [location.href.split('#')[0], origin, ...location.ancestorOrigins].find((each) =>
      /^https?:/.test(each),
    );

  function report({ pieces, links }) {
    const text = pieces.flatMap((piece) => (piece.isLaidOut ? piece.text : [])).join('\n');
    const now = { text, url: address(), title: document.title };
    const isNew = (key) => now[key] !== last[key];
    if (!now.url || (text.length < 6 && !links.length) || !['text', 'url', 'title'].some(isNew))
      return;
    const title = isNew('title') || isNew('url') ? now.title : undefined;
    last = now;
    for (let at = 0; !at || at < text.length; at += REPORT_LIMIT) {
      const part = text.slice(at, at + REPORT_LIMIT + 100).toWellFormed();
      const more = at ? {} : { title, links: links.join('\n').slice(0, REPORT_LIMIT) };
      send(JSON.stringify({ type: 'text', url: now.url, text: part, ...more }));
    }
  }

  function read(roots) {
    const batch = { pieces: [], links: [], seen: new Set(), length: 0 };
    for (const root of roots) if (root.isConnected && !batch.seen.has(root)) addTree(batch, root);
    if (sendsText) report(batch);
    inspect?.(batch.pieces, address());
  }

  function readWaiting() {
    const roots = waiting.size < MAX_WAITING ? [...waiting] : [document];
    timer = undefined;
    waiting.clear();
    read(roots);
  }

  // An agent may act on text a moment after it appears, so changes are read at once where possible.
  function onChanges(records) {
    for (const { type, target, addedNodes } of records)
      for (const node of type === 'childList' ? addedNodes : [target])
        if (waiting.size < MAX_WAITING) waiting.add(node);
    const now = Math.floor(performance.now() / 1000);
    [second, batches] = [now, now === second ? batches + 1 : 1];
    if (batches <= PROMPT_BATCHES) readWaiting();
    else timer ??= setTimeout(readWaiting, LATER_MS);
  }

  // Watching the parser would cost more than one walk afterwards.
  function begin() {
    if (hasBegun) return;
    hasBegun = true;
    changes.observe(document, WATCHED);
    read([document]);
  }

  if (document.readyState === 'loading') {
    addEventListener('readystatechange', begin, true);
    setTimeout(begin, LATER_MS);
  } else begin();
  addEventListener('load', () => read(hosts.splice(0).filter((host) => host.shadowRoot)));
};
