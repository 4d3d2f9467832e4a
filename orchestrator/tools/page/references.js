// Gives each control a number that lasts. When a page replaces an element with a new one, the new
// one inherits the number, but only if no other control could be mistaken for it.
(tree) => {
  const numbers = new WeakMap();
  const elements = new Map(); // by number, as WeakRef
  const texts = new Map(); // of the controls' parents, during one reading
  let next = 1;
  let numberBySignature = new Map(); // 0 if several controls share it

  // The text of its row tells one "Delete" from the next.
  function collect(node, row, out) {
    if (typeof node === 'string') return;
    if (['row', 'listitem', 'dialog', 'alertdialog'].includes(node.role)) row = { node };
    if (node.element) {
      row.text ??= row.node ? tree.tidy(tree.textOf(row.node)).slice(0, 500) : '';
      const parent = node.element.parentElement;
      if (!texts.has(parent)) texts.set(parent, parent?.textContent.slice(0, 200));
      const beside = texts.get(parent);
      out.push([node, JSON.stringify([node.role, node.name, node.href, row.text, beside])]);
    }
    for (const child of node.children) collect(child, row, out);
  }

  /** Sets `number` on each control of the tree. Returns the next number that is free. */
  function assign(root, lowest) {
    next = Math.max(next, lowest); // the caller may have given up waiting for an earlier answer
    const controls = [];
    const counts = new Map();
    const now = new Map();
    collect(root, {}, controls);
    texts.clear();
    for (const [, signature] of controls) counts.set(signature, (counts.get(signature) ?? 0) + 1);
    for (const [node, signature] of controls) {
      const isUnique = counts.get(signature) === 1;
      const earlier = isUnique ? numberBySignature.get(signature) : 0;
      node.number = numbers.get(node.element) ?? (earlier && !find(earlier) ? earlier : next++);
      numbers.set(node.element, node.number);
      elements.set(node.number, new WeakRef(node.element));
      now.set(signature, isUnique ? node.number : 0);
    }
    numberBySignature = now;
    for (const [number, element] of elements) if (!element.deref()) elements.delete(number);
    return next;
  }

  function find(number) {
    const element = elements.get(number)?.deref();
    return element?.isConnected ? element : undefined;
  }

  return { assign, find };
};
