// From an operator's click to the changed picture, and what watching costs.
import { bareTab } from '../support/clients.mjs';
import { launchOperator, openConsole } from '../support/console.mjs';
import { descendants, readProc } from '../support/processes.mjs';
import { Server, letTimePass } from '../support/server.mjs';
import { Viewer } from '../support/vnc.mjs';
import { print, report, time } from './measure.mjs';

const server = await Server.start({ args: ['--pool', '0'] });
const { id, connectUrl } = await server.create();
const client = await bareTab(connectUrl);
await client.evaluate(`void (onmousedown = () => {
  const { style } = document.documentElement;
  style.background = style.background === 'red' ? 'blue' : 'red';
})`);
await server.api('POST', `/v1/sessions/${id}/control`, { action: 'take' });

let viewer;
await report('a viewer joins, until it has the whole picture', 11, async () => {
  viewer?.socket.close();
  await letTimePass(200);
  return time(async () => (viewer = await Viewer.connect(server, id)));
});
await report('click to changed picture, a raw VNC viewer', 40, async () => {
  await letTimePass(300);
  const before = viewer.colour(1279, 719);
  return time(
    () =>
      new Promise((resolve) => {
        viewer.onUpdate = () => viewer.colour(1279, 719) !== before && resolve();
        viewer.click(600, 300);
      }),
  );
});
const live = descendants(server.process.pid).find(({ command }) =>
  command.includes('/vitrine-live '),
);
print(
  "a viewer's process",
  `PSS ${(readProc(live.pid, 'smaps_rollup').match(/^Pss:\s*(\d+)/m)[1] / 1e3).toFixed(1)} MB`,
);
viewer.socket.close();

const browser = await launchOperator();
const page = await openConsole({ after() {} }, browser, server, { hash: `#/sessions/${id}` });
const picture = page.locator('canvas').first();
await page.getByLabel('Keyboard of the page').waitFor();
await letTimePass(1000);
await report('click to changed picture, in the console', 40, async () => {
  await letTimePass(300);
  await picture.evaluate((canvas) => {
    const red = () => canvas.getContext('2d').getImageData(1270, 710, 1, 1).data[0] > 128;
    const before = red();
    window.delay = new Promise((resolve) =>
      addEventListener(
        'pointerdown',
        ({ timeStamp }) => {
          const look = () =>
            red() === before ? requestAnimationFrame(look) : resolve(performance.now() - timeStamp);
          look();
        },
        { once: true, capture: true },
      ),
    );
  });
  await page.mouse.click(400, 400);
  return page.evaluate('delay');
});
await browser.close();
await server.stop();
