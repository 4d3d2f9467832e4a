// Calls the tools as a model would: it reads their text, and picks references out of it.
import assert from 'node:assert/strict';
import { PASSWORD, USER } from './apps.mjs';
import { until } from './server.mjs';

/** `send(name, arguments)` gives MCP's {content, isError}. */
export class Agent {
  texts = [];

  constructor(send) {
    this.send = send;
  }

  async #call(name, args, fails) {
    const { content, isError } = await this.send(`browser_${name}`, args);
    const text = content.map((part) => part.text ?? '').join('');
    this.texts.push(text);
    assert.equal(Boolean(isError), fails, `${name}: ${text}`);
    return text;
  }

  call = (name, args = {}) => this.#call(name, args, false);
  fail = (name, args = {}) => this.#call(name, args, true);

  /** The reference of a control, from what has been shown since the last action, or by a search. */
  async ref(role, name, position = 0) {
    const inText = (text) =>
      text
        .split('\n')
        .filter((line) => new RegExp(`- '?(${role}) "[^"]*${name}`).test(line))
        .map((line) => /\[ref=(\w+)\]/.exec(line)?.[1])
        .filter(Boolean)
        .at(position);
    const shown =
      position === 0 &&
      inText(
        this.texts
          .at(-1)
          .split('\nGone:')[0]
          .replace(/^Gone:[^]*/, ''),
      );
    const search = async () => inText(await this.call('find', { text: name }));
    return shown || until(search, `${role} "${name}" in ${this.texts.at(-1)}`, 15000);
  }

  click = async (role, name, position) =>
    this.call('click', { target: await this.ref(role, name, position) });
  type = async (name, text, more, position) =>
    this.call('type', {
      target: await this.ref('textbox|searchbox', name, position),
      text,
      ...more,
    });

  async expect(text) {
    if (!this.texts.at(-1).includes(text)) await this.call('wait_for', { text });
  }
}

/** A session and an agent on the routes for programs. The session is released when `t` ends. */
export async function openTools(t, server, options) {
  const session = await server.create(options);
  t.after(() => server.release(session.id));
  const send = (name, args) => server.api('POST', `/v1/sessions/${session.id}/tools/${name}`, args);
  return { ...session, agent: new Agent(send) };
}

const lastTextbox = (text) => [...text.matchAll(/textbox.*\[ref=(\w+)\]/g)].at(-1)[1];

export const TOOL_TASKS = {
  async Gitea(agent, app, round = 0) {
    await agent.call('navigate', { url: app.url('/user/login') });
    await agent.type('Username or Email', USER);
    await agent.type('Password', PASSWORD, { submit: true });
    await agent.expect('Repositories');
    await agent.call('navigate', { url: app.url(`/${USER}/demo/issues`) });
    await agent.click('link', 'New Issue');
    await agent.type('Title', `Invoice ${round} is late`);
    await agent.type('Leave a comment', 'It was due on Monday.');
    await agent.click('button', 'Create Issue');
    await agent.expect('It was due on Monday.');
    await agent.click('button', 'Close Issue');
    await agent.expect('closed this issue');
    await agent.call('navigate', { url: app.url(`/${USER}/demo/issues?state=closed`) });
    await agent.click('link', `Invoice ${round} is late`);
    await agent.expect('It was due on Monday.');
  },
  async JupyterLab(agent, app, round = 0) {
    await agent.call('navigate', { url: app.url(`/login?next=/lab/workspaces/tools${round}`) });
    await agent.type('Password', PASSWORD, { submit: true });
    await agent.click('button|img', 'Python 3');
    await agent.expect('| Idle');
    await agent.click('menuitem', 'Run');
    await agent.call('press_key', { key: 'Escape' });
    const target = lastTextbox(await agent.call('snapshot'));
    await agent.call('type', { target, text: 'print("total", sum(range(10)))' });
    await agent.call('press_key', { key: 'Shift+Enter' });
    await agent.expect('total 45');
  },
  async DokuWiki(agent, app, round = 0) {
    await agent.call('navigate', { url: app.url('/doku.php?do=login') });
    await agent.type('Username', USER);
    await agent.type('Password', PASSWORD, { submit: true });
    await agent.expect('Logged in as');
    await agent.call('navigate', { url: app.url(`/doku.php?id=tools${round}&do=edit`) });
    const target = lastTextbox((await agent.call('snapshot')).split('"Edit summary')[0]);
    await agent.call('type', { target, text: '====== Plan ======\nShip on Friday.' });
    await agent.type('Edit summary', 'First draft');
    await agent.click('button', 'Save');
    await agent.expect('Ship on Friday.');
    await agent.click('link', 'Old revisions');
    await agent.expect('First draft');
    await agent.click('link', 'Log Out');
    await agent.ref('button', 'Log In');
  },
};
