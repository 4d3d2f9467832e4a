// Runs first in every frame, in an isolated world that pages cannot reach, and reports what is done
// there. Text from a sensitive or unknown field never leaves this script. See observer.h.
(binding, personTwist) => {
  const send = globalThis[binding];
  if (!send) return;
  delete globalThis[binding];

  const SENSITIVE =
    /pass(w|c|p|\b)|pwd|kennwort|secret|token|api.?key|\bpin\b|card|cc-|\bcc|cvv|cvc|\bcsc|otp|one.?time|2fa|mfa|\bcode\b|\bssn/i;
  const CONTROLS =
    'a,button,input,select,textarea,summary,label,option,[role],[onclick],[tabindex]';
  const BUTTONS = ['submit', 'button', 'reset', 'image'];
  const werePasswords = new WeakSet();
  const numbers = new WeakMap();
  let lastNumber = 0;

  const tidy = (text) => (text ?? '').replace(/\s+/g, ' ').trim().slice(0, 4200);
  // Through the prototypes, since a form's fields shadow its own properties by their names.
  const matches = (element, selector) => Element.prototype.matches.call(element, selector);
  const attribute = (element, name) => Element.prototype.getAttribute.call(element, name) ?? '';
  const isField = (element) =>
    matches(element, 'input,textarea,select') || element.isContentEditable === true;

  // Without the text of fields inside it, which is what was typed.
  function textOf(node) {
    const walker = document.createTreeWalker(node, NodeFilter.SHOW_ALL, (inner) =>
      inner instanceof Element && (isField(inner) || matches(inner, 'script,style'))
        ? NodeFilter.FILTER_REJECT
        : NodeFilter.FILTER_ACCEPT,
    );
    let text = '';
    while (text.length < 4200 && walker.nextNode()) {
      const inner = walker.currentNode;
      text +=
        inner instanceof Text ? inner.data : inner instanceof HTMLImageElement ? inner.alt : '';
    }
    return text;
  }

  function nameOf(element) {
    const root = Node.prototype.getRootNode.call(element);
    const labelling = attribute(element, 'aria-labelledby')
      .split(' ')
      .map((id) => root.getElementById?.(id));
    const names = [
      () => labelling.filter(Boolean).map(textOf).join(' '),
      () => attribute(element, 'aria-label'),
      () => [...(element.labels instanceof NodeList ? element.labels : [])].map(textOf).join(' '),
      () => (BUTTONS.includes(element.type) && matches(element, 'input') ? element.value : ''),
      () => (isField(element) || matches(element, 'html,body,form') ? '' : textOf(element)),
      ...['placeholder', 'alt', 'title', 'name', 'id'].map(
        (name) => () => attribute(element, name),
      ),
    ];
    for (const name of names) if (tidy(name())) return tidy(name());
    return '';
  }

  function roleOf(element) {
    if (attribute(element, 'role')) return tidy(attribute(element, 'role')).slice(0, 40);
    if (matches(element, 'a')) return 'link';
    if (matches(element, 'select')) return 'list';
    if (matches(element, 'button,summary') || BUTTONS.includes(element.type)) return 'button';
    if (matches(element, '[type=checkbox],[type=radio]')) return element.type;
    return isField(element) ? 'field' : 'element';
  }

  const hintsOf = (element) =>
    ['name', 'id', 'autocomplete', 'placeholder'].map((name) => attribute(element, name)).join(' ');

  function isSensitive(field) {
    const hints = `${hintsOf(field)} ${nameOf(field)}`.replace(/([a-z])([A-Z])|_/g, '$1 $2');
    return (
      !isField(field) ||
      !nameOf(field) ||
      field.type === 'password' ||
      werePasswords.has(field) ||
      SENSITIVE.test(hints) ||
      !['none', ''].includes(getComputedStyle(field).webkitTextSecurity)
    );
  }

  function report(type, event, element, more) {
    if (!numbers.has(element)) numbers.set(element, ++lastNumber);
    const about = { role: roleOf(element), name: nameOf(element), element: numbers.get(element) };
    send(JSON.stringify({ type, byScript: !event.isTrusted, ...about, ...more }));
  }

  function reportValue(type, event, field, value) {
    const text = isSensitive(field) ? undefined : value().slice(0, 8400);
    report(type, event, field, {
      text,
      hints: hintsOf(field).slice(0, 500),
      parameter: attribute(field, 'name').slice(0, 70),
    });
  }

  const handlers = {
    click(event, target) {
      const path = event.composedPath().filter((node) => node instanceof Element);
      report('click', event, path.find((node) => matches(node, CONTROLS)) ?? target);
    },
    input(event, field) {
      if (matches(field, 'select'))
        reportValue('select', event, field, () =>
          [...field.selectedOptions].map(({ label }) => label).join(', '),
        );
      else if (matches(field, '[type=checkbox],[type=radio]'))
        report('select', event, field, { checked: field.checked });
      else if (matches(field, '[type=file]'))
        report('select', event, field, {
          text: [...field.files]
            .map(({ name }) => name)
            .join(', ')
            .slice(0, 8400),
        });
      else reportValue('input', event, field, () => String(field.value ?? field.innerText));
    },
    // The browser itself reports a submission that navigates.
    submit: (event, form) =>
      setTimeout(() => event.defaultPrevented && report('submit', event, form, { role: 'form' })),
  };

  function handle(event) {
    const [target] = event.composedPath();
    try {
      if (target instanceof Element) handlers[event.type](event, target);
    } catch {
      send(JSON.stringify({ type: event.type, byScript: !event.isTrusted, role: 'element' }));
    }
  }

  // A list's native menu is a window of its own, which is in no picture. So for a person, whose
  // pointer the host marks, the browser draws it inside the page while the list is in use.
  function drawMenuInPage(event) {
    const [list] = event.composedPath();
    if (!event.isTrusted || event.twist !== personTwist || !(list instanceof HTMLSelectElement))
      return;
    if (list.multiple || list.size > 1 || getComputedStyle(list).appearance === 'base-select')
      return;
    const root = list.getRootNode();
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(`
      select:is(:hover, :open) { appearance: base-select !important; box-sizing: border-box;
        width: ${list.offsetWidth}px; height: ${list.offsetHeight}px; min-height: 0; align-items: center }
      ::picker(select) { appearance: base-select }`);
    root.adoptedStyleSheets.push(sheet);
    const watch = setInterval(() => {
      if (list.matches(':hover, :open')) return;
      clearInterval(watch);
      root.adoptedStyleSheets = root.adoptedStyleSheets.filter((each) => each !== sheet);
    }, 200);
  }

  // A blinking caret makes two frames a second for as long as a field has the focus. An animation
  // that has already ended steadies it, and leaves the page's elements and style sheets alone.
  let steadying;
  function steadyCaret(event) {
    const [target] = event.composedPath();
    const root = document.documentElement;
    if (target instanceof Element && isField(target) && steadying?.effect.target !== root)
      steadying = root.animate({ caretAnimation: ['manual', 'manual'] }, { fill: 'forwards' });
  }

  // On the window, in the capture phase and before any script, so that no listener comes earlier.
  function listen() {
    for (const type of Object.keys(handlers)) addEventListener(type, handle, true);
    addEventListener('pointerover', drawMenuInPage, true);
    addEventListener('focusin', steadyCaret, true);
  }

  listen();
  new MutationObserver(listen).observe(document, { childList: true }); // document.open() removes them
  new MutationObserver((changes) => {
    for (const { target, oldValue } of changes)
      if (/^password$/i.test(oldValue)) werePasswords.add(target);
  }).observe(document, { subtree: true, attributeFilter: ['type'], attributeOldValue: true });
};
