// Runs beside observer.js, and changes how the browser draws two things for the sake of the video.
(personTwist, { isField }) => {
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

  function listen() {
    addEventListener('pointerover', drawMenuInPage, true);
    addEventListener('focusin', steadyCaret, true);
  }

  listen();
  new MutationObserver(listen).observe(document, { childList: true }); // document.open() removes them
};
