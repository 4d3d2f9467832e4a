// Tells the host what the fields of this document hold, and on request where they have been, so that
// it can cover masked text in pictures. It judges nothing, and so is told no secret. See documents.h.
(binding, { matches, takesText, editorOf, nameOf, privacyOf }) => {
  const name = `pictures${binding}`;
  if (Object.hasOwn(globalThis, name)) return globalThis[name].begin(); // a new document, same window
  const send = globalThis[binding];
  if (!send) return;

  const BLOCKS = 'div,p,li,td,th,pre,blockquote,h1,h2,h3,h4,h5,h6';
  const MAX_FOUND = 300; // of the fields that nobody has used
  const MAX_LINES = 300; // an editor with more counts as one field
  const TEXT_LIMIT = 100000; // the host covers a field with more, unread
  const HISTORY_MS = 15000;
  const FOLLOW_MS = 1000; // how long after a look each drawing is measured
  const STALL_MS = 120;
  const PAINT_HOLD_MS = 600; // the browser keeps the last page up for 500 ms, or until there is content
  const WHOLE = [0, 0, 1, 1];

  const sources = new Map(); // by field, editor or host of a closed shadow root
  const parts = new Set(); // what is measured: a field with text, or a line of an editor
  const frames = new Map(); // by id, the frames on the way to a field that the host follows
  const roots = new WeakSet();
  let lastId = 0;
  let followUntil = 0;
  let measuredAt = 0;
  let isScheduled = false;
  let isLookedAt = false;
  let waiting = [];

  const report = (type, more) => send(JSON.stringify({ type, ...more }));
  const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
  const hull = (a, b) =>
    a && b ? a.map((side, i) => (i < 2 ? Math.min : Math.max)(side, b[i])) : (a ?? b);

  function hasAncestor(element, test) {
    // A form's fields shadow its properties, so it can seem to be its own child's child.
    for (let depth = 0; element && depth < 1000; depth++, element = parentOf(element))
      if (test(element)) return true;
    return Boolean(element);
  }

  function viewport() {
    if (window !== top) return { x: 0, y: 0, width: innerWidth, height: innerHeight };
    const { offsetLeft: x, offsetTop: y, width, height } = visualViewport;
    return { x, y, width, height };
  }

  function fractions({ left, top, right, bottom }, { x, y, width, height }) {
    if (right <= left || bottom <= top || !width || !height) return undefined;
    return [(left - x) / width, (top - y) / height, (right - x) / width, (bottom - y) / height];
  }

  function boxOf({ element, source }, view) {
    if (!element.isConnected) return undefined;
    const own = fractions(element.getBoundingClientRect(), view);
    if (source.kind === 'closed') return own ?? WHOLE;
    if (source.kind === 'field')
      return isReadable(element) && element.checkVisibility({ visibilityProperty: true })
        ? own
        : undefined;
    const content = new Range(); // which may overflow
    content.selectNodeContents(element);
    return hull(own, fractions(content.getBoundingClientRect(), view));
  }

  function isReadable(field) {
    if (matches(field, 'select')) return true;
    return field.type !== 'password' && getComputedStyle(field).webkitTextSecurity === 'none';
  }

  function isTurned(element) {
    const { transform, rotate, scale, offsetPath } = getComputedStyle(element);
    const { is2D, a, b, c, d } = new DOMMatrix(transform);
    const isUpright = is2D && a > 0 && d > 0 && !b && !c && !scale.includes('-');
    return !isUpright || rotate !== 'none' || offsetPath !== 'none';
  }

  function contentBoxOf(owner, view) {
    const { left, top, right, bottom, width, height } = owner.getBoundingClientRect();
    if (hasAncestor(owner, isTurned)) return fractions({ left, top, right, bottom }, view);
    const style = getComputedStyle(owner);
    const inset = (side, scale) =>
      scale * (parseFloat(style[`border${side}Width`]) + parseFloat(style[`padding${side}`]));
    const [across, down] = [width / owner.offsetWidth || 1, height / owner.offsetHeight || 1];
    const content = {
      left: left + inset('Left', across),
      top: top + inset('Top', down),
      right: right - inset('Right', across),
      bottom: bottom - inset('Bottom', down),
    };
    return fractions(content, view);
  }

  // The compositor goes on with an animation while this thread stalls, by a way that nobody saw.
  function note({ element, history }, box, now) {
    const last = history.at(-1);
    if (String(last?.box) === String(box)) return;
    const isAnimated = (each) => Element.prototype.getAnimations.call(each).length > 0;
    if (box && last?.box && now - measuredAt > STALL_MS && hasAncestor(element, isAnimated))
      history.push({ box: WHOLE, at: now });
    history.push({ box, at: now });
    while (history[1]?.at < now - HISTORY_MS) history.shift();
  }

  function measure() {
    const [now, view] = [Date.now(), viewport()];
    const isInTransition = document.documentElement?.matches(':active-view-transition');
    const unless = (box) => (box && isInTransition ? WHOLE : box);
    for (const part of parts) note(part, part.endedAt ? undefined : unless(boxOf(part, view)), now);
    for (const [id, frame] of frames) {
      if (!frame.element.isConnected) frames.delete(id);
      else note(frame, unless(contentBoxOf(frame.element, view)), now);
    }
    measuredAt = now;
  }

  function linesOf(editor) {
    const lines = new Map();
    const walker = document.createTreeWalker(editor, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const { data, parentElement } = walker.currentNode;
      if (matches(parentElement, 'style,script,textarea')) continue;
      const block = Element.prototype.closest.call(parentElement, BLOCKS);
      const line = block && editor.contains(block) ? block : editor;
      lines.set(line, (lines.get(line) ?? '') + data.replaceAll('\xa0', ' '));
      if (lines.size > MAX_LINES) return new Map([[editor, editor.innerText]]);
    }
    return lines;
  }

  /** The text of a source, by the element that shows it. */
  function textsOf({ element, kind, typed }) {
    if (!element.isConnected) return new Map();
    if (kind === 'editor') return linesOf(element);
    if (kind !== 'field') return new Map([[element, typed]]);
    return new Map([[element, element.value || (element.validity.badInput ? '?' : '')]]);
  }

  function privacyOfSource(source) {
    const { element, kind, forced } = source;
    const privacy = { ...privacyOf(element), name: nameOf(element) };
    if (privacy.sensitive === 'password') source.forced = 'password';
    return { ...privacy, sensitive: forced ?? privacy.sensitive, kind };
  }

  // A part ends when it is emptied, so what the host has found in it holds only until then.
  function changesOf(source) {
    const changes = [];
    const texts = textsOf(source);
    for (const [element, part] of source.parts) {
      if (texts.get(element)) continue;
      part.endedAt = Date.now();
      source.parts.delete(element);
    }
    for (const [element, text] of texts) {
      const part = source.parts.get(element) ?? { element, source, history: [] };
      const shows = source.kind !== 'field' || !text || isReadable(element);
      if (!text || (part.text === text && part.shows === shows)) continue;
      const isKeyed = Date.now() - source.keyedAt < FOLLOW_MS;
      Object.assign(part, { id: part.id ?? ++lastId, text, shows });
      part.keyedAt = isKeyed ? source.keyedAt : 0;
      source.parts.set(element, part);
      parts.add(part);
      changes.push({
        id: part.id,
        shows,
        text: text.length > TEXT_LIMIT ? null : text.toWellFormed(),
      });
    }
    return changes;
  }

  function tell(source) {
    const changes = changesOf(source);
    if (changes.length || !source.isTold)
      report('picture.field', { ...privacyOfSource(source), parts: changes });
    source.isTold = true;
    return changes.length > 0;
  }

  function tellAll() {
    let hasChanged = false;
    for (const [element, source] of sources) {
      hasChanged = tell(source) || hasChanged;
      if (!element.isConnected) sources.delete(element);
    }
    const ended = [...parts].filter(({ endedAt }) => endedAt < Date.now() - HISTORY_MS);
    for (const part of ended) parts.delete(part);
    if (ended.length) report('picture.ended', { ids: ended.map(({ id }) => id) });
    return hasChanged;
  }

  function beforeDrawing() {
    const answers = waiting;
    [isScheduled, waiting] = [false, []];
    tellAll();
    measure();
    for (const answer of answers) answer();
    if (Date.now() < followUntil) schedule();
  }

  function schedule() {
    if (!isScheduled) requestAnimationFrame(beforeDrawing);
    isScheduled = true;
  }

  function sourceFor(element, kind) {
    if (!sources.has(element))
      sources.set(element, { element, kind, typed: '', keyedAt: 0, parts: new Map() });
    schedule();
    return sources.get(element);
  }

  function find(node) {
    const inner = node.firstElementChild
      ? (node instanceof Element ? Element.prototype : node).querySelectorAll.call(
          node,
          isLookedAt ? '*' : 'input,textarea',
        )
      : [];
    for (const element of node instanceof Element ? [node, ...inner] : inner) {
      if (element.shadowRoot instanceof ShadowRoot) watch(element.shadowRoot);
      if (!matches(element, 'input:not([type=hidden]),textarea') || !takesText(element)) continue;
      if (editorOf(element) || (sources.size >= MAX_FOUND && !sources.has(element))) continue;
      const source = sourceFor(element, 'field');
      if (element.value) tell(source);
    }
  }

  const observer = new MutationObserver((changes) => {
    if (changes.length > 100) find(document);
    for (const { type, target, addedNodes } of changes) {
      if (target === document) listen(); // document.open() removes the listeners
      if (type === 'attributes' && sources.has(target)) tell(sourceFor(target));
      else if (changes.length <= 100 || target.getRootNode?.() !== document)
        for (const node of addedNodes) if (node instanceof Element) find(node);
    }
  });

  const edits = new MutationObserver(schedule);

  function watch(root) {
    if (roots.has(root)) return;
    roots.add(root);
    observer.observe(root, { subtree: true, childList: true, attributeFilter: ['type'] });
    find(root);
  }

  // A terminal that draws on a canvas has no text to read, and neither has a closed shadow root.
  function sourceAt(target, isInput) {
    const editor = editorOf(target);
    const isDrawn = editor?.querySelector('.xterm-screen canvas');
    if (editor && !sources.has(editor))
      edits.observe(editor, { subtree: true, childList: true, characterData: true });
    if (editor) return sourceFor(editor, isDrawn ? 'canvas' : 'editor');
    if (takesText(target) || (isInput && matches(target, 'select')))
      return sourceFor(target, 'field');
    return isInput && !matches(target, 'input') ? sourceFor(target, 'closed') : undefined;
  }

  function onEvent(event) {
    const [target] = event.composedPath();
    if (!(target instanceof Element)) return;
    const isInput = event.type === 'beforeinput' || event.type === 'input';
    const source = sourceAt(target, isInput && (event.isTrusted || matches(target, 'select')));
    if (!source) return;
    watch(target.getRootNode());
    const key = event.key === 'Enter' ? '\n' : event.key;
    const text = event.clipboardData?.getData('text/plain') ?? event.data ?? key ?? '';
    const isText = key === undefined || [...key].length === 1;
    if (isText && text) source.keyedAt = [...text].length === 1 ? Date.now() : 0;
    // A terminal that has taken a key may yet get an event for its text.
    const isRepeat =
      event.type === 'input' || (event.type === 'beforeinput' && source.key === text);
    if (isText && !isRepeat) source.typed = (source.typed + text).slice(-TEXT_LIMIT / 50);
    source.key = key;
    if (source.kind === 'closed') Object.assign(source, { forced: 'unnamed', typed: '?' });
    tell(source);
  }

  function listen() {
    for (const type of ['focusin', 'keydown', 'beforeinput', 'input', 'paste'])
      addEventListener(type, onEvent, true);
  }

  function whereSince({ history }, since) {
    const recent = history.filter((_, i) => !(history[i + 1]?.at < since));
    const box = recent.reduce((all, each) => hull(all, each.box), undefined);
    return box && { box, hasMoved: recent.filter((each) => each.box).length > 1 };
  }

  function describe(since) {
    const hasFocus = ({ source }) => matches(source.element, ':focus-within');
    const { pageLeft: x, pageTop: y, width, height, scale } = visualViewport;
    const placed = [...parts].map((part) => [part, whereSince(part, since)]);
    return {
      view: { x, y, width, height, scale },
      parts: placed
        .filter(([, where]) => where)
        .map(([part, where]) => ({
          ...where,
          id: part.id,
          keyedMs: part.keyedAt,
          hasFocus: hasFocus(part),
          hasGone: !part.history.at(-1).box,
        })),
      frames: Object.fromEntries(
        [...frames].map(([id, frame]) => [
          id,
          { ...whereSince(frame, since), isTurned: hasAncestor(frame.element, isTurned) },
        ]),
      ),
    };
  }

  // This thread learns how far the compositor has scrolled only when it next draws, and a frame that
  // is out of sight never draws.
  async function look(since, follows) {
    if (!isLookedAt) {
      isLookedAt = true;
      find(document);
    }
    if (follows) followUntil = Date.now() + FOLLOW_MS;
    if (tellAll() || follows)
      await new Promise((resolve) => {
        waiting.push(resolve);
        schedule();
        if (window !== top) setTimeout(resolve, 2 * STALL_MS);
      });
    measure();
    return describe(since);
  }

  function reportPaint() {
    let isReported = false;
    const painted = (ageMs) => {
      if (!isReported) report('picture.painted', { ageMs: Math.round(ageMs) });
      isReported = true;
    };
    new PerformanceObserver((list) => {
      const [entry] = list.getEntriesByName('first-contentful-paint');
      if (entry) painted(performance.now() - entry.startTime);
    }).observe({ type: 'paint', buffered: true });
    requestAnimationFrame(() => setTimeout(requestAnimationFrame, PAINT_HOLD_MS, () => painted(0)));
  }

  function begin() {
    isScheduled = false;
    listen();
    watch(document);
    reportPaint();
  }

  globalThis[name] = {
    begin,
    look,
    followFrame(id, element) {
      frames.set(id, { element, history: [] });
      measure();
      return true;
    },
    // For Vitrine.fillSecret, since a field may cut or reformat the value.
    hide(field) {
      const source = sourceAt(field, true);
      if (source) source.forced = 'secret';
    },
  };
  begin();
};
