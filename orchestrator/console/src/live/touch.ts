// Makes a finger act on the picture as it would on a page: a tap clicks, a swipe scrolls, and a finger
// that rests before it moves drags. Two fingers zoom the reader's own browser, since a phone shows
// the picture very small. noVNC's own gestures would drag at each swipe, and keep the zoom.

const SLOP_PX = 8;
const REST_MS = 400;
const WHEEL_STEP_PX = 50; // noVNC's
const PAGE_STEP_PX = 100; // what one step scrolls in the page

/** Returns a function that ends it. */
export function followTouches(picture: HTMLElement, canvas: HTMLCanvasElement) {
  const listening = new AbortController();
  const options = { capture: true, passive: false, signal: listening.signal };
  let finger: { from: Touch; since: number; does?: 'scroll' | 'drag' } | undefined;

  const at = ({ clientX, clientY }: Touch) => ({ clientX, clientY, bubbles: true });
  // After a press, noVNC follows the mouse on the window.
  const mouse = (type: string, touch: Touch, buttons: number) =>
    (type === 'mousedown' ? canvas : window).dispatchEvent(
      new MouseEvent(type, { ...at(touch), buttons }),
    );

  function scroll(from: Touch, to: Touch) {
    const step = (PAGE_STEP_PX * canvas.clientWidth) / canvas.width;
    const [x, y] = [(from.clientX - to.clientX) / step, (from.clientY - to.clientY) / step];
    const steps = Math.floor(Math.max(Math.abs(x), Math.abs(y)));
    const delta =
      Math.abs(y) > Math.abs(x)
        ? { deltaY: Math.sign(y) * WHEEL_STEP_PX }
        : { deltaX: Math.sign(x) * WHEEL_STEP_PX };
    for (let left = steps; left; left--)
      canvas.dispatchEvent(new WheelEvent('wheel', { ...at(to), ...delta }));
    return steps ? to : from;
  }

  function move(touch: Touch, now: number) {
    if (!finger) return;
    const { from, since } = finger;
    if (
      !finger.does &&
      Math.hypot(touch.clientX - from.clientX, touch.clientY - from.clientY) > SLOP_PX
    ) {
      finger.does = now - since > REST_MS ? 'drag' : 'scroll';
      if (finger.does === 'drag') mouse('mousedown', from, 1);
    }
    if (finger.does === 'drag') mouse('mousemove', touch, 1);
    if (finger.does === 'scroll') finger.from = scroll(from, touch);
  }

  function handle(event: TouchEvent) {
    const [touch] = event.changedTouches;
    event.stopPropagation();
    if (!touch) return;
    if (event.type === 'touchmove') return move(touch, event.timeStamp);
    const isTap = event.type === 'touchend' && finger && !finger.does;
    if (isTap) event.preventDefault(); // or the browser would send a click of its own
    if (isTap) mouse('mousedown', touch, 1);
    if (isTap || finger?.does === 'drag') mouse('mouseup', touch, 0);
    const begins = event.type === 'touchstart' && event.touches.length === 1;
    finger = begins ? { from: touch, since: event.timeStamp } : undefined;
  }

  for (const type of ['touchstart', 'touchmove', 'touchend', 'touchcancel'] as const)
    picture.addEventListener(type, handle, options);
  return () => listening.abort();
}
