// One session that is killed at a chosen moment, and all that must be true afterwards.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { BareClient } from '../support/clients.mjs';
import { allProcesses, descendants, isAlive, sessionProcesses } from '../support/processes.mjs';
import { Server, letTimePass, until } from '../support/server.mjs';
import { startSite } from '../support/site.mjs';
import { centrePixels } from '../support/video.mjs';

export const VICTIMS = ['browser', 'recorder', 'host', 'server'];
export const MOMENTS = ['start', 'work', 'checkpoint', 'release'];
const REASONS = { browser: 'browserCrashed', recorder: 'recorderCrashed', host: 'hostCrashed' };
const site = await startSite();
const args = ['--pool', '0'];

/** A generator of numbers from 0 to 1. */
export function seeded(seed) {
  return () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return (Math.imul(seed ^ (seed >>> 15), 2246822519) >>> 0) / 2 ** 32;
  };
}

// The page's colour counts the steps, so the video's last picture says how far it got.
const colourOf = (step) => `rgb(${(step % 16) * 16 + 8} ${(step >> 4) * 16 + 8} 0)`;
async function lastStepShown(file) {
  const [red, green, blue] = (await centrePixels(file)).subarray(-3);
  return blue > 40 ? 0 : (red >> 4) + (green & 0xf0);
}

/** A server with one identity, whose profile is carried from crash to crash. */
export class Bench {
  rounds = 0;
  good = 0; // the last round whose save was confirmed

  static async start() {
    const bench = new Bench();
    bench.server = await Server.start({ args });
    await bench.server.identity('kept', {
      profile: { persist: true },
      browser: { viewport: { width: 320, height: 200 } },
    });
    return bench;
  }

  /** Its calls fail once the socket has closed. */
  async #connect(url) {
    const client = await BareClient.connect(url);
    const ask = client.ask.bind(client);
    client.ask = (...all) =>
      Promise.race([ask(...all), client.closed.then(() => ({ error: { message: 'closed' } }))]);
    return client.attach();
  }

  async #open(round) {
    const session = await this.server.create({ identity: 'kept', keepAlive: true });
    const client = await this.#connect(session.connectUrl);
    await client.send('Page.navigate', { url: site.url('kept.test') }, client.tab);
    await until(() => client.evaluate('document.title'), 'the page');
    for (const stored of await client.evaluate(
      `[document.cookie.slice(6), localStorage.round ?? ''].map(Number)`,
    ))
      assert.ok(
        stored >= this.good && stored < round,
        `the profile is of round ${stored}, but ${this.good} was saved`,
      );
    await client.evaluate(
      `document.cookie = 'round=${round}'; localStorage.round = window.round = ${round}`,
    );
    return { ...session, client };
  }

  async #work(client, steps) {
    for (let step = 1; step < 250; step++) {
      await client.evaluate(`document.documentElement.style.background = '${colourOf(step)}'`);
      await client.send('Vitrine.annotate', { text: String(step) });
      steps.push(step);
      await letTimePass(100);
    }
  }

  async #kill(victim, processes) {
    const { data, port } = this.server;
    if (victim === 'server') {
      await this.server.stop('SIGKILL');
      this.server = await Server.start({ args, data, port });
    } else if (processes[victim] && isAlive(processes[victim].pid)) {
      try {
        process.kill(processes[victim].pid, 'SIGKILL');
      } catch (failure) {
        assert.equal(failure.code, 'ESRCH');
      }
    }
  }

  async #check(id, reasons, steps) {
    const { server } = this;
    const { endReason, endMessage } = await server.sealed(id, 90000);
    assert.ok(
      reasons.includes(endReason),
      `it ended by ${endReason} (${endMessage}), not ${reasons}`,
    );
    await server.assertVerifies(id);
    const log = await server.log(id);
    const notes = log.filter(({ type }) => type === 'note');
    assert.deepEqual(
      notes.slice(0, steps.length).map(({ text }) => Number(text)),
      steps,
    );
    const due = notes.filter(({ ms }) => ms < log.at(-1).ms - 2000).length;
    if (due) {
      const shown = await lastStepShown(await server.video(id));
      assert.ok(
        shown >= due,
        `the video ends at step ${shown}, but step ${due} was 2 s before the end`,
      );
    }
    return { endReason, videoChecked: due > 0 };
  }

  async #crashStarting(victim, random) {
    const ids = () => this.server.api('GET', '/v1/sessions?limit=1').then(([last]) => last?.id);
    const before = await ids();
    const answered = this.server
      .request('POST', '/v1/sessions', { body: { identity: 'kept' } })
      .catch(() => {});
    const id = await until(
      async () => await ids().then((id) => id !== before && id),
      'the session',
    );
    await letTimePass(random() * 300);
    const processes = await until(async () => {
      const { endReason, endMessage } = await this.server.get(id);
      assert.ok(!endReason, `it ended before the kill, by ${endReason}: ${endMessage}`);
      // The catalog has its row before the launcher's child has become its host.
      if (!allProcesses().some(({ command }) => command.endsWith(`/vitrine-host ${id}`))) return;
      const now = sessionProcesses(id);
      return (victim === 'server' || now[victim]) && now;
    }, `the ${victim}`);
    await this.#kill(victim, processes);
    await answered;
    await this.server.release(id);
    return {
      processes,
      ...(await this.#check(id, [REASONS[victim], 'launchFailed', 'released'], [])),
    };
  }

  async #crashRunning(victim, moment, random) {
    const round = this.rounds;
    const { id, client, connectUrl } = await this.#open(round);
    const processes = sessionProcesses(id);
    const steps = [];
    const working = this.#work(client, steps).catch(() => {});
    await letTimePass(random() * 3500);
    let saving;
    if (moment === 'checkpoint') saving = client.send('Vitrine.checkpoint').then(() => round);
    if (moment === 'release')
      saving = this.server
        .release(id)
        .then(({ context }) => (victim === 'server' && context.savedVersion ? round : 0));
    let underWay = Boolean(saving);
    saving = saving?.catch(() => 0).finally(() => (underWay = false));
    await letTimePass(random() * { work: 0, checkpoint: 1600, release: 200 }[moment]);
    const interrupted = underWay;
    await this.#kill(victim, processes);
    await working;
    this.good = (await saving) || this.good;
    if (victim === 'server' && moment !== 'release')
      assert.equal(await (await this.#connect(connectUrl)).evaluate('window.round'), round);
    if (victim === 'server') {
      await this.server.release(id);
      this.good = round;
    }
    const released = victim === 'server' || moment === 'release';
    return {
      processes,
      interrupted,
      ...(await this.#check(id, [REASONS[victim], released && 'released'], steps)),
    };
  }

  async crash(victim, moment, random) {
    this.rounds++;
    const { processes, ...outcome } = await (moment === 'start'
      ? this.#crashStarting(victim, random)
      : this.#crashRunning(victim, moment, random));
    await until(() => !processes.all.some(({ pid }) => isAlive(pid)), 'every process to end');
    return outcome;
  }

  async finish() {
    await this.server.release((await this.#open(++this.rounds)).id);
    await this.server.mustCli(['audit', '--verify']);
    await until(() => !descendants(this.server.process.pid).length, "the server's children to end");
    await this.server.stop();
    assert.deepEqual(fs.readdirSync(`${this.server.data}/live`), []);
  }
}
