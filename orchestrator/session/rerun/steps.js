// Finds the element of a recorded step in one frame, in the observer's isolated world. It returns the
// element once that is ready for real input, true if it has done the step itself, and otherwise null.
({ nameOf, roleOf, pathOf, framePath }, step, isLenient) => {
  const [frames, path, how, selection] = step.place.split('/');
  if (frames !== framePath().join('.')) return null;
  const usesPointer = ['click', 'drag'].includes(step.type) && !step.byScript;
  const MASKS = /__MASKED\w*?__|\[(?:masked|secret|card|perhaps)[^\]]*\]|\*\*\*|…$/;

  function* elementsIn(root) {
    for (const element of root.querySelectorAll('*')) {
      yield element;
      if (element.shadowRoot) yield* elementsIn(element.shadowRoot);
    }
  }

  function hasName(element) {
    const name = nameOf(element);
    const parts = step.name.split(MASKS);
    return parts.length === 1 ? name === step.name : parts.every((part) => name.includes(part));
  }

  // A page may have gained a tooltip or lost a notice, which shifts a number or two.
  function distanceOf(element) {
    const [now, then] = [pathOf(element), path.split('.').map(Number)];
    if (now.length !== then.length) return Infinity;
    return now.filter((number, level) => number !== then[level]).length;
  }

  function find() {
    const near = [...elementsIn(document)]
      .map((element) => ({ element, distance: distanceOf(element) }))
      .filter(({ distance }) => distance <= (step.name ? 3 : 1))
      .sort((a, b) => a.distance - b.distance)
      .filter(({ element }) => roleOf(element) === step.role)
      .filter(({ element }) => !usesPointer || element.checkVisibility());
    const named = near.find(({ element }) => hasName(element));
    // A name may hold a time, such as "2 seconds ago".
    const hasOtherDigits = ({ element, distance }) =>
      !distance && nameOf(element).replace(/\d+/g, '') === step.name.replace(/\d+/g, '');
    return (named ?? (isLenient ? near.find(hasOtherDigits) : undefined))?.element;
  }

  function isReadyForPointer(element) {
    element.scrollIntoViewIfNeeded();
    const box = element.getBoundingClientRect();
    const [x, y] = how.split(',').map((percent) => percent / 100);
    const root = element.getRootNode();
    const hit = root.elementFromPoint(box.x + box.width * x, box.y + box.height * y);
    const before = globalThis.lastBox;
    globalThis.lastBox = JSON.stringify(box);
    return (
      before === globalThis.lastBox && !element.disabled && (isLenient || element.contains(hit))
    );
  }

  // A file's content is not among the steps, so an empty file stands in for it.
  function choose(element) {
    const text = step.text ?? '__MASKED__';
    if (step.checked !== undefined) {
      if (element.checked !== step.checked && isLenient) element.click();
      return element.checked === step.checked || null;
    }
    if (element.type === 'file') {
      const transfer = new DataTransfer();
      for (const name of text.split(', ')) transfer.items.add(new File([], name));
      element.files = transfer.files;
    } else if (element.options) {
      const labels = element.multiple ? text.split(', ') : [text];
      for (const option of element.options) option.selected = labels.includes(option.label);
    } else element.value = text;
    for (const type of ['input', 'change'])
      element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
    return true;
  }

  const element = find();
  if (!element) return null;
  if (usesPointer) return isReadyForPointer(element) ? element : null;
  if (step.type === 'click') return (element.click(), true);
  if (step.type === 'select' || step.byScript) return choose(element);
  if (element.getRootNode().activeElement !== element) element.focus();
  if (selection === 'all') element.select?.();
  return element;
};
