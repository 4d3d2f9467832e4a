// Runs beside observer.js. It holds back an event by which a script gives files to the page, asks
// the host about them, and fires the event again if they may be uploaded. See files/page_files.h.
(binding, byteLimit) => {
  const send = globalThis[binding];
  if (!send) return;

  const ACCEPTED = Promise.resolve();
  const verdicts = new WeakMap(); // for each file: ACCEPTED, or a promise of the reason against it
  const questions = new Map();
  const firedAgain = new WeakSet();
  let announced = [];
  let lastQuestion = 0;

  globalThis[`files${binding}`] = {
    // The host has accepted these, and a client is about to build them.
    announce: (files) => void (announced = files),
    answer: (question, refusal) => void questions.get(question)(refusal),
  };

  const base64Of = (file) =>
    new Promise((resolve) => {
      const reader = new FileReader();
      reader.onloadend = () => resolve(reader.result?.replace(/^.*,|^data:$/, ''));
      reader.readAsDataURL(file);
    });

  async function ask(files) {
    const question = ++lastQuestion;
    const fits = files.reduce((sum, { size }) => sum + size, 0) <= byteLimit;
    const described = [];
    for (const file of files)
      described.push({ name: file.name, data: fits ? await base64Of(file) : undefined });
    send(JSON.stringify({ type: 'files', question, files: described }));
    const refusal = await new Promise((resolve) => questions.set(question, resolve));
    questions.delete(question);
    for (const file of refusal ? [] : files) verdicts.set(file, ACCEPTED);
    if (refusal) console.error(`Vitrine: ${refusal}`);
    return refusal;
  }

  function wasAnnounced(file) {
    const index = announced.findIndex(({ name, size }) => name === file.name && size === file.size);
    return index >= 0 && announced.splice(index, 1);
  }

  // The browser's own clipboard data cannot be read once its event is over.
  function copyOf(event) {
    if (!event.isTrusted) return new event.constructor(event.type, event);
    const clipboardData = new DataTransfer();
    for (const file of event.clipboardData.files) clipboardData.items.add(file);
    for (const type of event.clipboardData.types.filter((each) => each !== 'Files'))
      clipboardData.setData(type, event.clipboardData.getData(type));
    const { bubbles, cancelable, composed } = event;
    return new ClipboardEvent('paste', { bubbles, cancelable, composed, clipboardData });
  }

  function hold(event) {
    const [target] = event.composedPath();
    const input = ['input', 'change'].includes(event.type) && target instanceof HTMLInputElement;
    const holder = input ? target : (event.dataTransfer ?? event.clipboardData);
    const files = [...(holder?.files ?? [])];
    // The browser fires the others only for files on its disk, which the host has let in.
    const fromDisk = event.isTrusted && event.type !== 'paste';
    for (const file of files)
      if (!verdicts.has(file) && (fromDisk || wasAnnounced(file))) verdicts.set(file, ACCEPTED);
    if (firedAgain.has(event) || files.every((file) => verdicts.get(file) === ACCEPTED)) return;
    const unknown = files.filter((file) => !verdicts.has(file));
    const verdict = unknown.length && ask(unknown);
    for (const file of unknown) verdicts.set(file, verdict);
    const again = copyOf(event);
    firedAgain.add(again);
    event.stopImmediatePropagation();
    event.preventDefault();
    Promise.all(files.map((file) => verdicts.get(file))).then((refusals) => {
      if (!refusals.some(Boolean)) target.dispatchEvent(again);
      else if (input) target.value = '';
    });
  }

  function listen() {
    for (const type of ['input', 'change', 'drop', 'paste']) addEventListener(type, hold, true);
  }

  listen();
  new MutationObserver(listen).observe(document, { childList: true }); // document.open() removes them
};
