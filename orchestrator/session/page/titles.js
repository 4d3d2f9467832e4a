// Reports the title of a tab's page, once that has been the same for a moment.
(binding) => {
  const send = globalThis[binding];
  const SETTLE_MS = 500;
  const MOST = 100; // of one document, since some put a clock into their title
  const reported = new Set(['']);
  let timer;

  function report() {
    const title = document.title.slice(0, 1000);
    if (reported.has(title) || reported.size > MOST) return;
    reported.add(title);
    send(JSON.stringify({ type: 'title', title }));
  }

  function follow() {
    report();
    const changes = new MutationObserver(() => {
      clearTimeout(timer);
      timer = setTimeout(report, SETTLE_MS);
    });
    if (document.head) changes.observe(document.head, { childList: true, subtree: true });
  }

  if (globalThis.top === globalThis) addEventListener('DOMContentLoaded', follow, { once: true });
};
