// Stands in for those parts of a browser that a person in control cannot see in the picture.
// operator/input_prompts.c, clipboard.c and passkeys.c are its other half.
(binding, { matches, nameOf }) => {
  const send = globalThis[binding];
  const PICKERS = 'date time datetime-local month week color'.split(' ');
  const PICKABLE = PICKERS.map((type) => `input[type=${type}]:enabled:not([readonly])`).join();
  let isHeld = false;
  let isReading = false;
  let picking;

  function withhold(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  // The browser's own picker would open unseen, and take the keyboard.
  function offerPicker(event) {
    const [field] = event.composedPath();
    if (!isHeld || !(field instanceof Element) || !matches(field, PICKABLE)) return;
    event.preventDefault();
    picking = { field, token: `${Math.random()}` };
    const { type: input, value, min, max } = field;
    const about = { input, value, min, max, name: nameOf(field), token: picking.token };
    send(JSON.stringify({ type: 'picker', ...about }));
  }

  // The host pastes, with a key that no keyboard has, in order to read the clipboard. The page must
  // not get that text.
  function noteKey(event) {
    if (!event.isTrusted) return;
    isReading = event.key === 'CrSel';
    if (isReading) event.stopImmediatePropagation();
  }

  function takeClipboard(event) {
    if (!isReading || !event.isTrusted) return;
    isReading = false;
    withhold(event);
    const text = event.clipboardData.getData('text/plain').slice(0, 65537);
    send(JSON.stringify({ type: 'copied', text }));
  }

  addEventListener('click', offerPicker, true);
  addEventListener('keydown', noteKey, true);
  addEventListener('paste', takeClipboard, true);
  addEventListener('vitrinepasskey', () => send(JSON.stringify({ type: 'passkey' })), true);

  return {
    setHeld: (value) => void (isHeld = value),
    answerPasskey: (type) => void globalThis.dispatchEvent(new Event(`vitrinepasskey${type}`)),
    pick(token, value) {
      if (picking?.token !== token) return;
      picking.field.value = value;
      // Only this world sees the mark, which tells observer.js that a person chose the value.
      const input = new Event('input', { bubbles: true, composed: true });
      picking.field.dispatchEvent(Object.assign(input, { isPicked: true }));
      picking.field.dispatchEvent(new Event('change', { bubbles: true }));
    },
  };
};
