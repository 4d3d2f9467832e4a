// Times the tasks on real applications under several identities, which take turns.
import { chromium } from 'playwright-core';
import { TASKS } from '../support/tasks.mjs';
import { QUICK, printTimes, takeTurns, time, timing } from './measure.mjs';
import { compare } from './table.mjs';

export async function inSession(server, identity, work) {
  const { id, connectUrl } = await server.create({ identity });
  const page = (await chromium.connectOverCDP(connectUrl)).contexts()[0].pages()[0];
  await server.warm();
  const task = await time(() => work(page, id));
  return { task, seal: await time(() => server.release(id)) };
}

/** `targets` has, for each identity, its greatest time as a multiple of that of the identity `off`. */
export async function timeTasks(server, feature, targets) {
  const identities = ['off', ...Object.keys(targets)];
  for (const [name, { start, run }] of Object.entries(TASKS)) {
    const app = await start();
    let round = 0;
    const samplers = identities.map((identity) => [
      identity,
      () => inSession(server, identity, (page) => run(page, app, round++)),
    ]);
    const results = await takeTurns(
      Object.fromEntries(samplers),
      Number(process.env.ROUNDS ?? (QUICK ? 2 : 7)),
    );
    app.stop();
    const tasks = {};
    for (const identity of identities) {
      const times = (part) => results[identity].map((result) => result[part]);
      tasks[identity] = printTimes(`${name}, ${feature} ${identity}: the task`, times('task'));
      printTimes('  its end and seal', times('seal'));
    }
    for (const [identity, atMost] of Object.entries(targets))
      compare(
        `${name}, ${feature} ${identity}`,
        timing,
        tasks[identity],
        `at most ${atMost} times off`,
        {
          name: 'off',
          value: tasks.off,
          atMost,
        },
      );
  }
}
