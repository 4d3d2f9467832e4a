// What the tools call in a page. An answer with `wait` names what is in the way for now, and one
// with `error` what will not get better.
(fields, tree, references, formats) => {
  const QUIET_MS = 30;
  const RESTLESS_MS = 300;
  const PICKERS = ['date', 'time', 'datetime-local', 'month', 'week', 'color', 'range'];
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  // A tab that is not on show draws no frames.
  const nextFrame = () => Promise.race([new Promise(requestAnimationFrame), sleep(50)]);
  const parentOf = (node) => node.assignedSlot ?? node.parentNode ?? node.host;
  const isWithin = (node, outer) => !!node && (node === outer || isWithin(parentOf(node), outer));
  const describe = (element) =>
    `${tree.cut(element.localName, 30)} ${JSON.stringify(tree.cut(tree.tidy(fields.nameOf(element)), 60))}`;
  const announce = (element) =>
    ['input', 'change'].forEach((type) =>
      element.dispatchEvent(new Event(type, { bubbles: true, composed: true })),
    );
  const boxOf = (element) =>
    [...element.getClientRects()].find(({ width, height }) => width > 1 && height > 1);

  function elementAt(x, y) {
    let found = document.elementFromPoint(x, y);
    for (let inner; (inner = found?.shadowRoot?.elementFromPoint(x, y)) && inner !== found;)
      found = inner;
    return found;
  }

  function read({ format, prefix, maskFields, next }) {
    const { root, hidden } = tree.read(maskFields);
    next = references.assign(root, next);
    return {
      lines: formats[format](root, prefix),
      hidden,
      next,
      title: tree.cut(tree.tidy(document.title), 200),
    };
  }

  function middleOf(box) {
    const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
    const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
    return { x: (left + right) / 2, y: (top + bottom) / 2 };
  }

  function obstacleOf(element, { x, y }) {
    const hit = elementAt(x, y);
    if ([element, ...(element.labels ?? [])].some((own) => isWithin(hit, own))) return undefined;
    return hit ? `it is covered by ${describe(hit)}` : 'it is outside the window';
  }

  const isDisabled = (element) =>
    element.matches(':disabled') || element.closest('[aria-disabled=true]');

  async function aim(element, { mayBeDisabled }) {
    const surface = [element, ...(element.labels ?? [])].find(
      (each) => boxOf(each) && each.checkVisibility({ visibilityProperty: true }),
    );
    if (!surface) return { wait: 'it is not visible' };
    if (!mayBeDisabled && isDisabled(element)) return { wait: 'it is disabled' };
    if (window !== top || obstacleOf(element, middleOf(boxOf(surface))))
      surface.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
    const before = JSON.stringify(boxOf(surface));
    await nextFrame();
    if (window !== top || document.getAnimations().length) await nextFrame();
    if (JSON.stringify(boxOf(surface)) !== before) return { wait: 'it keeps moving' };
    const point = middleOf(boxOf(surface));
    return { ...point, wait: obstacleOf(element, point) };
  }

  /** Turns a point in a frame into a point of this document. */
  function enter(frame, inner) {
    const box = frame.getBoundingClientRect();
    const style = getComputedStyle(frame);
    const scale = box.width / frame.offsetWidth;
    const point = {
      x: box.left + (frame.clientLeft + parseFloat(style.paddingLeft) + inner.x) * scale,
      y: box.top + (frame.clientTop + parseFloat(style.paddingTop) + inner.y) * scale,
    };
    return { ...point, wait: obstacleOf(frame, point) };
  }

  /** Focuses a field and selects its text. */
  function focus(element) {
    const isInput = element.matches('input,textarea');
    if (
      isInput
        ? element.matches('[type=checkbox],[type=radio],[type=file],[type=submit],[type=button]')
        : !element.isContentEditable
    )
      return {
        error: `${describe(element)} takes no text; use browser_click or browser_select_option`,
      };
    if (!element.checkVisibility({ visibilityProperty: true }))
      return { wait: 'it is not visible' };
    if (isDisabled(element) || element.readOnly) return { wait: 'it is disabled or read-only' };
    element.focus();
    if (!isWithin(element.getRootNode().activeElement, element))
      return { wait: 'it does not take the focus, perhaps because a dialog is in front' };
    if (PICKERS.includes(element.type)) return { isPicker: true };
    if (isInput) element.select();
    else getSelection().selectAllChildren(element);
    return {};
  }

  /** For a picker, which takes no keys. */
  function setValue(element, { text }) {
    const before = element.value;
    element.value = text;
    if (element.value !== text.toLowerCase() && element.value !== text) {
      element.value = before;
      return {
        error: `a field of the type ${element.type} does not take this value; write dates as 2026-03-17`,
      };
    }
    announce(element);
    return {};
  }

  function select(element, { values }) {
    if (!element.matches('select'))
      return { error: `${describe(element)} is no <select>; click it, and then click an option` };
    if (isDisabled(element)) return { wait: 'it is disabled' };
    if (values.length > 1 && !element.multiple)
      return { error: 'values: this list takes only one' };
    const options = [...element.options].filter((option) => !option.matches(':disabled'));
    const chosen = values.map(
      (value) =>
        options.find(({ label }) => tree.tidy(label) === value) ??
        options.find((option) => option.value === value),
    );
    if (chosen.includes(undefined))
      return { wait: `it has no option ${JSON.stringify(values[chosen.indexOf(undefined)])}` };
    element.focus();
    for (const option of element.options) option.selected = chosen.includes(option);
    announce(element);
    return {};
  }

  function measure(element) {
    element.scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x, y, width, height };
  }

  /** Resolves once the document has stopped changing, or has gone on for too long. */
  function awaitQuiet() {
    return new Promise((resolve) => {
      let timer = setTimeout(finish, QUIET_MS);
      const limit = setTimeout(finish, RESTLESS_MS);
      const observer = new MutationObserver(() => {
        clearTimeout(timer);
        timer = setTimeout(finish, QUIET_MS);
      });
      observer.observe(document, {
        subtree: true,
        childList: true,
        attributes: true,
        characterData: true,
      });
      function finish() {
        observer.disconnect();
        [timer, limit].forEach(clearTimeout);
        resolve({});
      }
    });
  }

  const onElement = {
    aim,
    enter,
    focus,
    setValue,
    select,
    measure,
    element: (element) => element,
    isChecked: (element) => ({ isChecked: element.checked ?? element.ariaChecked === 'true' }),
  };

  return {
    call(name, number, options) {
      if (!number) return { read, awaitQuiet }[name](options);
      const element = references.find(number);
      return element ? onElement[name](element, options) : { isStale: true };
    },
  };
};
