// What the scripts in the host's isolated world know about a page's elements: what each is called,
// and whether what is typed into it is sensitive. See observer.h.
() => {
  const SECRET_WORDS =
    /pass(w|c|p|\b)|pwd|kennwort|secret|token|api.?key|private.?key|\bpin\b|cvv|cvc|\bcsc|otp|one.?time|2fa|mfa|\bssn/i;
  // Of a field with several lines, these mean source code or a card on a board.
  const SECRET_WORDS_OF_ONE_LINE = /card|cc-|\bcc|\bcode\b/i;
  const TERMINALS = '.xterm';
  const EDITORS = `.monaco-editor,.cm-editor,.CodeMirror,.ace_editor,${TERMINALS}`;
  const NAMED_BY_TEXT = `a,button,summary,label,option,[role=button],[role=link],[role=tab],
    [role^=menuitem],[role=option],[role=treeitem],[role=checkbox],[role=radio],[role=switch]`;
  const BUTTONS = ['submit', 'button', 'reset', 'image'];
  const WITHOUT_TEXT = [...BUTTONS, 'checkbox', 'radio', 'file', 'range', 'color'];
  const LONGEST_CAPTION = 80;
  const werePasswords = new WeakSet();

  const tidy = (text) => (text ?? '').replace(/\s+/g, ' ').trim().slice(0, 4200);
  // Through the prototypes, since a form's fields shadow its own properties by their names.
  const matches = (element, selector) => Element.prototype.matches.call(element, selector);
  const closest = (element, selector) => Element.prototype.closest.call(element, selector);
  const attribute = (element, name) => Element.prototype.getAttribute.call(element, name) ?? '';
  const getter = (type, name) => Object.getOwnPropertyDescriptor(type.prototype, name).get;
  const parentOf = getter(Node, 'parentNode');
  const siblingBefore = getter(Element, 'previousElementSibling');
  const isEditable = (element) =>
    element.isContentEditable === true || element.editContext?.constructor.name === 'EditContext';
  const isField = (element) => matches(element, 'input,textarea,select') || isEditable(element);
  const takesText = (element) =>
    isField(element) && !matches(element, 'select') && !WITHOUT_TEXT.includes(element.type);

  /** The code editor, terminal or editable region whose content `element` is part of. */
  function editorOf(element) {
    const widget = closest(element, `input,.find-widget,.cm-panels,[role=listbox],${EDITORS}`);
    if (widget) return matches(widget, EDITORS) ? widget : undefined;
    if (!isEditable(element)) return undefined;
    while (element.parentElement?.isContentEditable) element = element.parentElement;
    return element;
  }

  // Without the text of fields and editors inside it, which is content.
  function textOf(node) {
    const walker = document.createTreeWalker(node, NodeFilter.SHOW_ALL, (inner) =>
      inner instanceof Element && (isField(inner) || matches(inner, `script,style,${EDITORS}`))
        ? NodeFilter.FILTER_REJECT
        : NodeFilter.FILTER_ACCEPT,
    );
    let text = '';
    let alternatives = ''; // of images, which mostly repeat any text beside them
    while (text.length < 4200 && walker.nextNode()) {
      const inner = walker.currentNode;
      if (inner instanceof Text) text += inner.data;
      else if (inner instanceof HTMLImageElement) alternatives += ` ${inner.alt}`;
      else if (inner instanceof Element && matches(inner, 'div,p,li,td,th,br,h1,h2,h3'))
        text += ' ';
    }
    return tidy(text) || alternatives;
  }

  // A control's text is its name. Any other element's is that only if it is short, and not code.
  function captionOf(element) {
    if (isField(element) || matches(element, 'html,body,form') || editorOf(element)) return '';
    const text = tidy(textOf(element));
    const holdsCode = () =>
      closest(element, 'pre,code') || Element.prototype.querySelector.call(element, 'pre,code');
    return matches(element, NAMED_BY_TEXT) || (text.length <= LONGEST_CAPTION && !holdsCode())
      ? text
      : '';
  }

  function ownNameOf(element) {
    const root = Node.prototype.getRootNode.call(element);
    const labelling = attribute(element, 'aria-labelledby')
      .split(' ')
      .map((id) => root.getElementById?.(id));
    const names = [
      () => labelling.filter(Boolean).map(textOf).join(' '),
      () => attribute(element, 'aria-label'),
      () => [...(element.labels instanceof NodeList ? element.labels : [])].map(textOf).join(' '),
      () => (BUTTONS.includes(element.type) && matches(element, 'input') ? element.value : ''),
      () => captionOf(element),
      ...['placeholder', 'alt', 'title', 'name', 'id'].map(
        (name) => () => attribute(element, name),
      ),
    ];
    for (const name of names) if (tidy(name())) return tidy(name());
    return '';
  }

  function nameOf(element) {
    const editor = editorOf(element);
    if (!editor) return ownNameOf(element);
    const input = isEditable(editor) ? editor : editor.querySelector('[role=textbox],textarea');
    const around = closest(editor, '[aria-label]');
    return ownNameOf(input ?? editor) || (around ? tidy(attribute(around, 'aria-label')) : '');
  }

  function roleOf(element) {
    const editor = editorOf(element);
    if (editor) return matches(editor, TERMINALS) ? 'terminal' : 'editor';
    const role = tidy(attribute(element, 'role')).slice(0, 40);
    if (role && !['presentation', 'none'].includes(role)) return role;
    if (matches(element, 'a')) return 'link';
    if (matches(element, 'select')) return 'list';
    if (matches(element, 'button,summary') || BUTTONS.includes(element.type)) return 'button';
    if (matches(element, '[type=checkbox],[type=radio]')) return element.type;
    if (matches(element, 'html,body')) return 'page';
    return isField(element) ? 'field' : 'element';
  }

  /** `sensitive` is "password", "secret", "unnamed" or missing; the host also reads the hints. */
  function privacyOf(field) {
    const hints = ['name', 'id', 'autocomplete', 'placeholder']
      .map((name) => attribute(field, name))
      .join(' ');
    const name = nameOf(field);
    const words = `${hints} ${name}`.replace(/([a-z])([A-Z])|_/g, '$1 $2');
    const oneLine = matches(field, 'input,select');
    const isPassword =
      field.type === 'password' ||
      werePasswords.has(field) ||
      !['none', ''].includes(getComputedStyle(field).webkitTextSecurity);
    const isSecret =
      isField(field) &&
      (SECRET_WORDS.test(words) || (oneLine && SECRET_WORDS_OF_ONE_LINE.test(words)));
    const unnamed = oneLine && !name ? 'unnamed' : undefined;
    return {
      sensitive: isPassword ? 'password' : isSecret ? 'secret' : unnamed,
      hints: hints.slice(0, 500),
      parameter: attribute(field, 'name').slice(0, 70),
    };
  }

  /** The element's number among its siblings, and likewise for each element and shadow root above. */
  function pathOf(element) {
    const path = [];
    for (
      let node = element, parent;
      (parent = parentOf.call(node));
      node = parent instanceof ShadowRoot ? parent.host : parent
    ) {
      let number = 0;
      for (let before = node; (before = siblingBefore.call(before));) number++;
      path.unshift(number);
    }
    return path;
  }

  /** The same for this frame among the frames of its tab. */
  function framePath(frame = globalThis) {
    const { parent } = frame;
    if (parent === frame) return [];
    let number = 0;
    while (number < parent.length && parent[number] !== frame) number++;
    return [...framePath(parent), number];
  }

  new MutationObserver((changes) => {
    for (const { target, oldValue } of changes)
      if (/^password$/i.test(oldValue)) werePasswords.add(target);
  }).observe(document, { subtree: true, attributeFilter: ['type'], attributeOldValue: true });

  return {
    matches,
    closest,
    isField,
    takesText,
    editorOf,
    nameOf,
    roleOf,
    privacyOf,
    pathOf,
    framePath,
  };
};
