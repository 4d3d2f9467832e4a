// Reads a document into a tree of what a person could see. A node is a string, or has a `role`,
// `children`, and perhaps a `name`, `states`, a `value` and the `element` that a tool can act on.
(fields, visibility) => {
  const LONGEST_LABEL = 100;
  const LONGEST_VALUE = 2000;
  const MOST_OPTIONS = 30;
  const DEEPEST = 400;
  const wereMasked = new WeakSet(); // a button may turn a password field into a plain one
  const words = (text) => new Set(text.split(/\s+/));
  const TAG_ROLES = {
    button: 'button',
    summary: 'button',
    select: 'combobox',
    textarea: 'textbox',
    img: 'img',
    iframe: 'iframe',
    frame: 'iframe',
    canvas: 'canvas',
    nav: 'navigation',
    main: 'main',
    dialog: 'dialog',
    table: 'table',
    tr: 'row',
    td: 'cell',
    th: 'cell',
    ul: 'list',
    ol: 'list',
    li: 'listitem',
    pre: 'pre',
    code: 'code',
    blockquote: 'blockquote',
    progress: 'progressbar',
    h1: 'heading',
    h2: 'heading',
    h3: 'heading',
    h4: 'heading',
    h5: 'heading',
    h6: 'heading',
  };
  const INPUT_ROLES = {
    checkbox: 'checkbox',
    radio: 'radio',
    range: 'slider',
    number: 'spinbutton',
    search: 'searchbox',
    submit: 'button',
    button: 'button',
    reset: 'button',
    image: 'button',
    file: 'button',
  };
  const NAMED_BY_CONTENT = words(`link button tab menuitem menuitemcheckbox menuitemradio option
    treeitem checkbox radio switch clickable`);
  const FIELDS = words('textbox searchbox combobox spinbutton slider');
  const GROUPS = words(`navigation main dialog alertdialog alert status table grid row menu menubar
    listbox tablist tabpanel toolbar tree radiogroup progressbar heading cell list listitem`);
  const SKIPPED = words('script style noscript template head datalist');
  const attribute = (element, name) => Element.prototype.getAttribute.call(element, name);
  const matches = (element, selector) => Element.prototype.matches.call(element, selector);
  const getter = (type, name) => Object.getOwnPropertyDescriptor(type.prototype, name).get;
  const [childrenOf, tagOf, shadowOf] = [
    getter(Node, 'childNodes'),
    getter(Element, 'localName'),
    getter(Element, 'shadowRoot'),
  ];

  // Without characters that a person does not see, and without the marks that enclose page text.
  const clean = (text) =>
    text
      .replace(
        /(?!\u200c|\u200d)\p{Cf}|[^\P{Cc}\n\t]|[\u2028\u2029\p{Co}]|[\u{e0100}-\u{e01ef}]/gu,
        '',
      )
      .replace(/<(?=\W*untrusted)/gi, '‹')
      .toWellFormed();
  const tidy = (text) => clean((text ?? '').replace(/\s+/g, ' ')).trim();
  const cut = (text, limit) =>
    text.length > limit ? `${text.slice(0, limit).toWellFormed()}…` : text;
  const textOf = (node) =>
    typeof node === 'string'
      ? node
      : node.isInline
        ? node.children.map(textOf).join('')
        : ` ${node.children.map(textOf).join('').trim() || (node.name ?? '')} `;

  function roleOf(element, tag, view, outer) {
    const given = attribute(element, 'role')?.trim().split(' ')[0];
    const points = view.style.cursor === 'pointer' && outer.style?.cursor !== 'pointer';
    if (points && GROUPS.has(given) && given !== 'row') return 'clickable'; // a closed menu, often
    if (NAMED_BY_CONTENT.has(given) || FIELDS.has(given) || GROUPS.has(given) || given === 'img')
      return given;
    if (tag === 'input')
      return Object.hasOwn(INPUT_ROLES, element.type) ? INPUT_ROLES[element.type] : 'textbox';
    if (tag === 'a' && attribute(element, 'href') !== null) return 'link';
    if (element.isContentEditable === true && !element.parentElement?.isContentEditable)
      return 'textbox';
    const role = Object.hasOwn(TAG_ROLES, tag) ? TAG_ROLES[tag] : '';
    if (role && !['listitem', 'img', 'cell'].includes(role)) return role;
    const isClickable =
      points || matches(element, '[onclick],[draggable=true],[ondrop],li[tabindex]');
    return isClickable && !(tag === 'label' && element.control) ? 'clickable' : role;
  }

  function labelOf(element) {
    const root = Node.prototype.getRootNode.call(element);
    const labels = attribute(element, 'aria-labelledby')
      ?.split(' ')
      .map((id) => root.getElementById(id));
    return (
      tidy(labels?.map((label) => label?.textContent).join(' ')) ||
      tidy(attribute(element, 'aria-label'))
    );
  }

  function statesOf(element, tag, role) {
    const states = [];
    if (role === 'heading')
      states.push(`level=${Number(attribute(element, 'aria-level') ?? tag[1]) || 2}`);
    if (
      !matches(
        element,
        'input,textarea,summary,:disabled,[aria-checked],[aria-selected],[aria-expanded],[aria-pressed],[aria-invalid],[aria-disabled]',
      )
    )
      return states;
    for (const state of ['checked', 'selected', 'expanded', 'pressed', 'invalid'])
      if (attribute(element, `aria-${state}`) === 'true') states.push(state);
    if (matches(element, 'input:checked:not([aria-checked=true])')) states.push('checked');
    if (matches(element, 'details[open]>summary')) states.push('expanded');
    if (matches(element, ':disabled,[aria-disabled=true]')) states.push('disabled');
    if (matches(element, 'input[readonly],textarea[readonly]')) states.push('readonly');
    if (matches(element, 'input[type=file]')) states.push('file');
    return states;
  }

  function isMasked(element, reading) {
    const { sensitive, hints } = fields.privacyOf(element);
    const names = `${hints} ${fields.nameOf(element)}`.toLowerCase();
    return (
      sensitive ||
      reading.maskFields.some((word) => word === '*' || names.includes(word.toLowerCase()))
    );
  }

  function readField(node, tag, reading) {
    const { element } = node;
    node.name = cut(tidy(fields.nameOf(element)), LONGEST_LABEL);
    if (!FIELDS.has(node.role)) return;
    let value =
      tag === 'select'
        ? [...element.selectedOptions].map(({ label }) => label).join(', ')
        : element.value;
    value ??= node.children.map(textOf).join('').trim();
    node.children = [];
    if (isMasked(element, reading)) wereMasked.add(element);
    if (value && wereMasked.has(element)) node.states.push('masked');
    else node.value = cut(clean(`${value}`), LONGEST_VALUE);
    if (tag !== 'select') return;
    node.options = [...element.options]
      .slice(0, MOST_OPTIONS)
      .map(({ label }) => cut(tidy(label), LONGEST_LABEL));
    if (element.length > MOST_OPTIONS)
      node.options.push(`… and ${element.length - MOST_OPTIONS} more`);
  }

  function readText(node, view, reading) {
    const keepsSpace = view.style.whiteSpaceCollapse !== 'collapse';
    if (!/\S/.test(node.data)) return keepsSpace ? clean(node.data) : ' ';
    const verdict = visibility.judgeText(node, view);
    if (verdict === 'seen') return clean(keepsSpace ? node.data : node.data.replace(/\s+/g, ' '));
    if (verdict !== 'absent') reading.hidden++;
    if (verdict === 'tucked') reading.tucked.push(node.data);
    return '';
  }

  function readChildren(element, tag, view, reading, depth) {
    const assigned = tag === 'slot' ? element.assignedNodes?.() : undefined;
    let nodes = assigned?.length ? assigned : childrenOf.call(shadowOf.call(element) ?? element);
    if (tag === 'details' && !element.open)
      nodes = [...nodes].filter((node) => node.localName === 'summary');
    if (view.style.contentVisibility === 'hidden' || depth > DEEPEST) nodes = [];
    const children = [];
    for (const node of nodes) {
      const child =
        node instanceof Text
          ? readText(node, view, reading)
          : node instanceof Element
            ? readElement(node, view, reading, depth + 1)
            : '';
      if (child) children.push(child);
    }
    return children;
  }

  // The name of a control is its text. Only if it shows none does a label for screen readers count.
  function nameControl(node, tucked, hasFaintText) {
    const { element, role } = node;
    const text = tidy(node.children.map(textOf).join(''));
    const label = () =>
      labelOf(element) ||
      tidy(tucked.join(' ')) ||
      tidy(attribute(element, 'title') ?? attribute(element, 'alt'));
    const isIcon = !/[\p{L}\p{N}]/u.test(text);
    const holdsMore = (child) => child.element || child.children?.some(holdsMore);
    if (node.children.some(holdsMore) || text.length > 2 * LONGEST_LABEL) {
      node.name = cut(labelOf(element), LONGEST_LABEL);
      return true;
    }
    node.name = (isIcon && cut(label(), LONGEST_LABEL)) || text;
    node.isLeaf = true;
    return node.name || (role !== 'clickable' && !hasFaintText);
  }

  function readElement(element, outer, reading, depth) {
    const tag = tagOf.call(element);
    if (tag === 'br') return '\n';
    if (SKIPPED.has(tag)) return '';
    const style = visibility.styleOf(element);
    if (!style) return '';
    const view = visibility.viewOf(element, style, outer);
    const role = roleOf(element, tag, view, outer);
    const isNative = ['input', 'select', 'textarea'].includes(tag);
    const [tuckedBefore, hiddenBefore] = [reading.tucked.length, reading.hidden];
    const children =
      isNative || role === 'iframe' ? [] : readChildren(element, tag, view, reading, depth);
    const isInline = /^(inline|contents|ruby)$/.test(style.display);
    const node = { role, children, tag, isInline };
    if (!role) return node;
    node.states = statesOf(element, tag, role);
    const isControl =
      isNative ||
      NAMED_BY_CONTENT.has(role) ||
      FIELDS.has(role) ||
      ['iframe', 'canvas'].includes(role);
    if (!isControl && role !== 'img') {
      const label = labelOf(element);
      node.name = label && textOf(node).trim() ? cut(label, LONGEST_LABEL) : '';
      return node;
    }
    node.isInline = false;
    // A page often draws its own box over a transparent field, which still takes the input.
    const isSeen = visibility.isBoxSeen(element, view);
    if (!isSeen && !(isNative ? style.visibility === 'visible' : textOf(node).trim())) return '';
    if (role === 'img') {
      node.name = cut(labelOf(element) || tidy(attribute(element, 'alt')), LONGEST_LABEL);
      return node.name ? node : '';
    }
    node.element = element;
    if (role === 'link') node.href = `${element.href?.baseVal ?? element.href ?? ''}`;
    if (isNative || FIELDS.has(role)) {
      readField(node, tag, reading);
      if (!isSeen) node.value = '';
    } else {
      const tucked = reading.tucked.splice(tuckedBefore);
      const hasFaintText = reading.hidden - hiddenBefore > tucked.length;
      if (!nameControl(node, tucked, hasFaintText)) return '';
      if (node.isLeaf && !textOf({ children }).trim()) reading.hidden -= tucked.length;
    }
    return node;
  }

  /** `hidden` counts the pieces of text that are laid out, but that a person could not see. */
  function read(maskFields) {
    const reading = { maskFields, hidden: 0, tucked: [] };
    const top = document.documentElement;
    const root = (top && readElement(top, visibility.rootView(), reading, 0)) || { children: [] };
    return { root, hidden: reading.hidden };
  }

  return { read, textOf, tidy, cut };
};
