// The pages that contenders load, and what is done on them.
import assert from 'node:assert/strict';
import { startSite } from '../support/site.mjs';

const paragraph = (i) =>
  `<p>Order ${1000 + i * 37} left the warehouse on day ${i + 1}, with ${i * 3 + 2} parcels for the
   northern depot. <a href="/?order=${i}">Its papers</a> were checked, stamped and filed.</p>`;

// A field without a name is masked, so the video has to follow and cover it.
const FIELD_NAME = process.env.MASKED === '0' ? 'name="order"' : '';

// Text, a field and a button. A click or a key turns the button, at the centre, red or blue.
const FORM = `<!doctype html><title>Orders</title>
  <body style="font: 16px sans-serif; margin: 20px 40px">
  <h1>Orders</h1><input ${FIELD_NAME} style="position: fixed; left: 540px; top: 30px; width: 200px">
  ${Array.from({ length: 16 }, (_, i) => paragraph(i)).join('')}
  <button style="position: fixed; left: 540px; top: 310px; width: 200px; height: 100px; border: 0;
    background: white"></button>
  <script>
    let acts = 0;
    const button = document.querySelector('button'), field = document.querySelector('input');
    button.onclick = field.oninput = () => (button.style.background = ++acts % 2 ? 'red' : 'blue');
  </script>`;

const MOVING = `${FORM}
  <div style="position: fixed; top: 120px; width: 240px; height: 160px; font-size: 48px;
    background: linear-gradient(45deg, gold, teal)"></div>
  <script>
    let drawn = 0;
    const box = document.querySelector('div');
    requestAnimationFrame(function draw(ms) {
      box.style.left = 500 + 480 * Math.sin(ms / 700) + 'px';
      box.textContent = ++drawn;
      requestAnimationFrame(draw);
    });
  </script>`;

/** Serves /form and /moving besides `routes`. Returns a function from a path to its URL. */
export async function startPages(routes) {
  const site = await startSite({ '/form': FORM, '/moving': MOVING, ...routes });
  return (path) => site.url('127.0.0.1', path);
}

export async function load(client, url) {
  const { errorText } = await client.send('Page.navigate', { url }, client.tab);
  assert.ok(!errorText, `${url}: ${errorText}`);
  await client.evaluate(
    'document.readyState === "complete" || new Promise((resolve) => (onload = resolve))',
  );
}

const click = (x, y) =>
  ['mousePressed', 'mouseReleased'].map((type) => [
    'Input.dispatchMouseEvent',
    { type, x, y, button: 'left', clickCount: 1 },
  ]);

/** The commands of each act. Typing leaves the caret in the field, as an agent would. */
export const ACTS = [
  click(640, 360),
  [
    ...click(730, 40),
    ['Input.dispatchKeyEvent', { type: 'keyDown', key: 'a', text: 'a' }],
    ['Input.dispatchKeyEvent', { type: 'keyUp', key: 'a' }],
  ],
];
