// Runs first in every frame, in an isolated world that pages cannot reach, and reports what is done
// there: the input itself, and not what the page makes of it. See observer.h and typing.h.
(
  binding,
  { matches, isField, takesText, editorOf, nameOf, roleOf, privacyOf, pathOf, framePath },
) => {
  const send = globalThis[binding];
  if (!send) return;
  delete globalThis[binding];

  const CONTROL_ROLES =
    'button link tab menuitem menuitemcheckbox menuitemradio option treeitem checkbox radio switch slider combobox textbox';
  const CONTROLS = [
    'a,button,input,select,textarea,summary,label,option,[onclick],[tabindex]',
    ...CONTROL_ROLES.split(' ').map((role) => `[role=${role}]`),
  ].join();
  const MODIFIERS = { Control: 'ctrlKey', Alt: 'altKey', Meta: 'metaKey', Shift: 'shiftKey' };
  const LOOKS_MS = [0, 30, 70, 200, 500]; // the pauses between looks for what was typed
  const TEXT_LIMIT = 16000;
  const DRAG_PIXELS = 12;
  const numbers = new WeakMap();
  const values = new WeakMap(); // of fields, as they were last reported
  let lastNumber = 0;
  let run; // what has been typed into one element since any other act
  let press; // of a pointer that is still down
  let keyText; // reported at its key, and so not again when the browser inserts it
  let composed;

  // All that a re-run needs to act on the element in the same way. rerun/steps.js reads it.
  function placeOf(element, how) {
    const { selectionStart, selectionEnd, value } = element;
    const isSelected = selectionStart === 0 && selectionEnd > 0 && selectionEnd === value.length;
    const parts = [framePath().join('.'), pathOf(element).join('.'), how, isSelected ? 'all' : ''];
    return parts.join('/');
  }

  function pointIn(element, { clientX, clientY }) {
    const { x, y, width, height } = Element.prototype.getBoundingClientRect.call(element);
    const percent = (offset, size) => Math.round((100 * offset) / (size || 1));
    return `${percent(clientX - x, width)},${percent(clientY - y, height)}`;
  }

  function describe(element, how = '') {
    if (!numbers.has(element)) numbers.set(element, ++lastNumber);
    const place = placeOf(element, how);
    return { role: roleOf(element), name: nameOf(element), element: numbers.get(element), place };
  }

  // A script can fill a password field without any event, and editing can change what was typed.
  function reportValues() {
    for (const field of document.querySelectorAll('input:not([type=hidden])')) {
      if (!field.value || values.get(field) === field.value || !takesText(field)) continue;
      values.set(field, field.value);
      const text = field.value.slice(0, TEXT_LIMIT);
      send(JSON.stringify({ type: 'value', name: nameOf(field), ...privacyOf(field), text }));
    }
  }

  // A message to the console comes with the stack, which tells the host whose script it was.
  function report(event, fields) {
    if (event.isTrusted) send(JSON.stringify(fields));
    else console.debug(JSON.stringify({ ...fields, byScript: true }));
  }

  function displayOf(element) {
    if (!takesText(element)) return matches(element, 'canvas,iframe') ? 'picture' : 'none';
    if (editorOf(element)) return roleOf(element);
    const { width, height } = element.getBoundingClientRect();
    const isUnseen = width < 4 || height < 4 || getComputedStyle(element).opacity === '0';
    return isUnseen ? 'terminal' : 'field';
  }

  const holderOf = (element) => editorOf(element) ?? element.parentElement?.parentElement;
  const letters = (text) =>
    text.replace(/[^\p{L}\p{N}]/gu, '').toLowerCase() || text.replace(/\s/g, '');

  // A field may reformat its text, and an editor may wrap it or draw only a part, so a part is
  // enough there. Bullets in its place, or a terminal that does not echo, show none of it.
  function isShown({ element, display, text, before }) {
    if (display === 'field') {
      const value = element.value.toLowerCase();
      const typed = [...letters(text)];
      const isAltered = element.type !== 'text' && !value; // a date, until it is whole
      return isAltered || 2 * typed.filter((each) => value.includes(each)).length >= typed.length;
    }
    const all = holderOf(element)?.textContent ?? '';
    const [words, signs] = [letters(all), all.replace(/\s/g, '')];
    const has = (line) => words.includes(line) || signs.includes(line);
    const lines = text.split('\n').map(letters).filter(Boolean);
    if (display === 'terminal') return all !== before && lines.every(has);
    const near = [...lines.slice(0, 20), ...lines.slice(-20)];
    return !lines.length || near.some((line) => has(line.slice(0, 20)) || has(line.slice(-20)));
  }

  // It goes on after the next act has begun, since a terminal may echo that late.
  function look(at, attempt) {
    clearTimeout(at.timer);
    if (at.isSettled || ['none', 'picture'].includes(at.display)) return;
    const shown = isShown(at);
    at.isSettled = shown || attempt >= LOOKS_MS.length;
    if (at.isSettled) send(JSON.stringify({ type: 'shown', run: at.number, shown }));
    else at.timer = setTimeout(look, LOOKS_MS[attempt], at, attempt + 1);
  }

  function typed(element, text, more) {
    if (run?.element !== element) {
      endRun();
      const display = displayOf(element);
      const before = display === 'terminal' ? holderOf(element)?.textContent : undefined;
      run = { element, display, before, text: '', number: ++lastNumber };
    }
    Object.assign(run, { text: (run.text + text).slice(-TEXT_LIMIT), isSettled: false });
    const how = more?.byKey ? 'keys' : '';
    const about = { ...describe(element, how), ...privacyOf(element), display: run.display };
    send(
      JSON.stringify({
        type: 'typed',
        ...about,
        ...more,
        run: run.number,
        text: text.slice(0, TEXT_LIMIT),
      }),
    );
    clearTimeout(run.timer);
    run.timer = setTimeout(look, 0, run, 0);
  }

  // The last look at a field is taken now, as the act that follows may well empty it.
  function endRun() {
    if (run) look(run, run.display === 'field' ? LOOKS_MS.length : 0);
    run = undefined;
  }

  function act(event, fields) {
    if (event.isTrusted) endRun();
    report(event, fields);
  }

  function controlAt(event) {
    const path = event.composedPath().filter((node) => node instanceof Element);
    const control = editorOf(path[0]) ?? path.find((node) => matches(node, CONTROLS)) ?? path[0];
    // A list or a panel that takes the focus says less than the item in it that was hit.
    const isRegion = !isField(control) && !matches(control, 'a,button') && !editorOf(control);
    const holdsMore = isRegion && control.childElementCount > 0 && !nameOf(control);
    return holdsMore ? path[0] : control;
  }

  // Menus act when the pointer is let go, and are gone before a click could fire.
  function release(event) {
    if (!press) return;
    const { about, button, count, x, y } = press;
    press = undefined;
    const isDrag =
      ['pointerup', 'drop'].includes(event.type) &&
      Math.hypot(event.clientX - x, event.clientY - y) > DRAG_PIXELS;
    const onto = isDrag ? nameOf(controlAt(event)) : undefined;
    if (isDrag) about.place += `/${Math.round(event.clientX - x)},${Math.round(event.clientY - y)}`;
    act(event, { type: isDrag ? 'drag' : 'click', ...about, button, count, onto });
  }

  const byPointer = {
    pointerdown(event) {
      release(event);
      const button = [undefined, 'middle', 'right'][event.button];
      const control = controlAt(event);
      press = {
        about: describe(control, pointIn(control, event)),
        button,
        x: event.clientX,
        y: event.clientY,
      };
    },
    mousedown: (event) => press && event.detail > 1 && (press.count = event.detail),
    pointerup: release,
    contextmenu: release,
    drop: release,
    dragend: release,
    pagehide: release,
  };

  const byKeyboard = {
    keydown(event, target) {
      const held = Object.keys(MODIFIERS).filter((name) => event[MODIFIERS[name]]);
      const isText = [...event.key].length === 1 && held.every((name) => name === 'Shift');
      keyText = undefined;
      release(event);
      if (isText && (event.key !== ' ' || takesText(target) || run)) {
        keyText = { target, text: event.key };
        typed(target, event.key, { byKey: true });
      } else if (event.key && !(event.key in MODIFIERS) && !/^(Dead|Process)$/.test(event.key)) {
        const keys = [...held, event.key === ' ' ? 'Space' : event.key].join('+');
        act(event, { type: 'key', ...describe(target), keys });
      }
    },
    keyup: () => (keyText = undefined),
    beforeinput({ inputType, data }, target) {
      const wasReported = keyText?.target === target && keyText.text === data;
      keyText = undefined;
      if (inputType === 'insertCompositionText') composed = data;
      else if (inputType === 'insertText' && data && !wasReported) typed(target, data);
    },
    paste({ clipboardData }, target) {
      const text = clipboardData.getData('text/plain');
      if (text) typed(target, text, { pasted: true });
    },
  };

  const byAnyone = {
    click: (event) =>
      event.isTrusted || act(event, { type: 'click', ...describe(controlAt(event)) }),
    compositionend(_, target) {
      if (composed) typed(target, composed);
      composed = undefined;
    },
    input(event, field) {
      const choice = (more) => act(event, { type: 'select', ...describe(field), ...more });
      const listed = (items, key) => [...items].map((item) => item[key]).join(', ');
      if (event.isPicked) {
        const about = { ...describe(field), ...privacyOf(field), text: field.value };
        send(JSON.stringify({ type: 'select', ...about }));
      } else if (matches(field, 'select')) {
        release(event);
        choice({ ...privacyOf(field), text: listed(field.selectedOptions, 'label') });
      } else if (matches(field, '[type=checkbox],[type=radio]')) choice({ checked: field.checked });
      else if (matches(field, '[type=file]'))
        choice({ ...describe(field, 'file'), text: listed(field.files, 'name') });
      else if (matches(field, '[type=range],[type=color]')) choice({ text: field.value });
      else if (!event.isTrusted && matches(field, 'input,textarea') && !editorOf(field))
        act(event, {
          type: 'set',
          ...describe(field),
          ...privacyOf(field),
          text: field.value.slice(0, TEXT_LIMIT),
        });
    },
    // form.submit() fires no other event, and the host needs its stack.
    formdata() {
      reportValues();
      console.debug(JSON.stringify({ type: 'form' }));
    },
    // The browser itself reports a submission that navigates.
    submit(event, form) {
      const about = { type: 'submit', ...describe(form), role: 'form' };
      send(JSON.stringify({ type: 'form' }));
      setTimeout(() => event.defaultPrevented && act(event, about));
    },
  };

  function handle(event) {
    const [target] = event.composedPath();
    const handler =
      byAnyone[event.type] ??
      (event.isTrusted && (byPointer[event.type] ?? byKeyboard[event.type]));
    try {
      if (handler && (target instanceof Element || event.type === 'pagehide'))
        handler(event, target);
    } catch {
      report(event, { type: event.type in byKeyboard ? 'key' : 'click', role: 'element' });
    }
  }

  // On the window, in the capture phase and before any script, so that no listener comes earlier.
  function listen() {
    for (const type of Object.keys({ ...byPointer, ...byKeyboard, ...byAnyone }))
      addEventListener(type, handle, true);
  }

  new PerformanceObserver((list) => {
    const isByScript = ({ initiatorType }) => /fetch|xml|beacon/.test(initiatorType);
    if (list.getEntries().some(isByScript)) reportValues();
  }).observe({ type: 'resource' });

  listen();
  new MutationObserver(listen).observe(document, { childList: true }); // document.open() removes them
};
