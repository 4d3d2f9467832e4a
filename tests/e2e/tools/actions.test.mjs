// The tools that act, and what they say about the page, the policy and people.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { after, test } from 'node:test';
import { assertAbsent, unpackedBytes } from '../../support/archive.mjs';
import { refusedUpgrade } from '../../support/clients.mjs';
import { Server, until } from '../../support/server.mjs';
import { startSite } from '../../support/site.mjs';
import { openTools } from '../../support/tools.mjs';

const site = await startSite({
  '/file': (_, response) => {
    response.setHeader('content-disposition', 'attachment; filename=note.txt');
    response.setHeader('content-type', 'text/plain');
    return 'A note';
  },
});
const server = await Server.start();
after(() => server.stop());

let count = 0;
async function open(t, html, policy) {
  const identity = `actor${++count}`;
  await server.identity(identity, policy);
  if (policy?.secrets)
    await server.mustCli(['secret', 'set', identity, 'pw'], { input: 'MarkerSecret9' });
  site.routes[`/${count}`] = `<!doctype html>${html}`;
  const session = await openTools(t, server, { identity });
  await session.agent.call('navigate', { url: site.url('a.test', `/${count}`) });
  return session;
}

test('a form is filled and sent, and the intent is logged without what was typed', async (t) => {
  const { id, agent } = await open(
    t,
    `<form method=post action=/form><label>Name <input name=name value=old></label>
    <label>Word <input type=password name=word></label><label><input type=checkbox name=agree style="opacity:0">Agree</label>
    <select name=size aria-label=Size><option>S<option value=l>Large</select><input type=date name=day aria-label=Day><button>Send</button></form>`,
  );
  const fields = [];
  for (const [type, name, value] of [
    ['textbox', 'Name', 'Zoë'],
    ['textbox', 'Word', 'Marker77'],
    ['checkbox', 'Agree', 'true'],
    ['combobox', 'Size', 'Large'],
    ['textbox', 'Day', '2026-03-17'],
  ])
    fields.push({ type, name, value, target: await agent.ref(type, name) });
  assert.match(
    await agent.fail('select_option', { target: fields[0].target, values: ['S'] }),
    /is no <select>/,
  );
  assert.match(
    await agent.call('fill_form', { fields, intent: 'Sign in with Marker77' }),
    /checkbox "Agree" \[checked\]/,
  );
  assert.match(await agent.click('button', 'Send'), /^Page .*\/form"[^]*heading "Hello"/);
  assert.equal(
    `${site.seen('/form')[0].body}`,
    'name=Zo%C3%AB&word=Marker77&agree=on&size=l&day=2026-03-17',
  );
  assert.match(await agent.call('navigate_back'), /button "Send"/);
  assert.equal(
    await agent
      .call('evaluate', {
        function: '(field) => field.name',
        target: await agent.ref('textbox', 'Day'),
      })
      .then((text) => /"(.*)"/.exec(text)[1]),
    'day',
  );
  await agent.call('close');
  const log = await server.mustCli(['session', 'log', id]);
  assert.match(log, /calls browser_fill_form, and says why: "Sign in with \*{8}"/);
  assert.match(log, /Clicked .*"Send"/);
  assert.deepEqual(
    log.match(/Ran a script.*/g).map((line) => /field\.name/.test(line)),
    [true],
  );
});

test('a typed password stays out of full recording, and out of a snapshot once the page reveals it', async (t) => {
  const { id, agent } = await open(
    t,
    `<input id=a type=password aria-label=Word><button onclick="a.type = 'text'">Show</button>`,
    { recording: { commands: 'full' } },
  );
  await agent.type('Word', 'Marker88');
  await agent.click('button', 'Show');
  assert.match(await agent.call('snapshot'), /"Word" \[masked\]/);
  await agent.call('close');
  assertAbsent(await unpackedBytes(await server.bundle(id)), 'Marker88');
});

test('an action waits for its element, and names what stays in the way', async (t) => {
  const { agent } = await open(
    t,
    `<button onclick="setTimeout(() => late.disabled = false, 900)">Arm</button>
    <button id=late disabled onclick="veil.hidden = false">Fire</button>
    <div id=veil hidden aria-label="Cookie banner" style="position:fixed;inset:0"></div>`,
  );
  await agent.click('button', 'Arm');
  await agent.click('button', 'Fire');
  assert.match(
    await agent.fail('click', { target: await agent.ref('button', 'Arm') }),
    /covered by div "Cookie banner"/,
  );
  assert.match(await agent.fail('wait_for', { text: 'Never', time: 0.2 }), /did not appear/);
});

test('hover, drag, keys and screenshots are real', async (t) => {
  const { agent } = await open(
    t,
    `<style>b { display: none } button:hover + b { display: inline }</style><button>Menu</button><b>Revealed</b>
    <p draggable=true ondragstart="event.dataTransfer.setData('text', 'Moved')">Card</p>
    <p style="width:200px;height:100px" ondragover="event.preventDefault()" ondrop="event.preventDefault(); this.textContent = event.dataTransfer.getData('text')">Bin</p>
    <script>onkeydown = (event) => document.body.append('Key ' + event.ctrlKey + event.code)</script>`,
  );
  assert.match(
    await agent.call('hover', { target: await agent.ref('button', 'Menu') }),
    /Revealed/,
  );
  const [startTarget, endTarget] = [
    await agent.ref('clickable', 'Card'),
    await agent.ref('clickable', 'Bin'),
  ];
  assert.match(await agent.call('drag', { startTarget, endTarget }), /"Moved"/);
  assert.match(await agent.call('press_key', { key: 'Control+k' }), /Key trueKeyK/);
  assert.match(await agent.fail('press_key', { key: 'Return key' }), /key: must be/);
  for (const [args, size] of [
    [{}, [1280, 720]],
    [{ target: endTarget }, [200, 100]],
  ]) {
    const png = Buffer.from(
      (await agent.send('browser_take_screenshot', args)).content[0].data,
      'base64',
    );
    assert.deepEqual([png.readUInt32BE(16), png.readUInt32BE(20)], size);
  }
});

test('a dialog, a new tab, a download and a file chooser are each told, with what to do', async (t) => {
  const { agent } = await open(
    t,
    `<button onclick="this.textContent = prompt('Who?')">Ask</button><a href=/other target=_blank>Other</a>
    <a href=/file>Get</a><input type=file aria-label=Attach onchange="files[0].text().then((text) => this.after(text))">`,
    { downloads: { allow: true }, uploads: { allow: true } },
  );
  assert.match(
    await agent.click('button', 'Ask'),
    /dialog \(prompt\) is open.*browser_handle_dialog.*"Who\?"/,
  );
  assert.match(await agent.fail('snapshot'), /held up[^]*dialog/);
  assert.match(
    await agent.call('handle_dialog', { accept: true, promptText: 'Ada' }),
    /button "Ada"/,
  );
  await agent.click('link', 'Get');
  await until(async () => /"note.txt"/.test(await agent.call('downloads')), 'the download');
  assert.match(await agent.click('button', 'Attach'), /browser_file_upload/);
  await agent.call('file_upload', { paths: ['/downloads/note.txt'] });
  await agent.expect('A note');
  await agent.click('button', 'Attach');
  assert.match(
    await agent.fail('file_upload', { paths: ['/etc/passwd'] }),
    /cannot read your files/,
  );
  const ada = await agent.ref('button', 'Ada');
  assert.match(await agent.click('link', 'Other'), /new tab.*index 1/);
  assert.match(
    await agent.call('tabs', { action: 'select', index: 1 }),
    /heading "Hello"[^]*1 \(current\)/,
  );
  assert.match(await agent.call('tabs', { action: 'close' }), new RegExp(`"Ada" \\[ref=${ada}\\]`));
});

test('a refusal and a wait for approval are said in words, and the approver sees the intent', async (t) => {
  const requests = [
    { url: 'a.test/pay', action: 'approve' },
    { url: 'a.test/drop', action: 'block' },
  ];
  const { agent } = await open(
    t,
    `<button onclick="fetch('/drop', { method: 'POST' })">Drop</button>
    <form method=post action=/pay><button>Pay</button></form>`,
    { requests },
  );
  assert.match(await agent.click('button', 'Drop'), /Notice: Blocked POST .*\/drop/);
  const target = await agent.ref('button', 'Pay');
  assert.match(
    await agent.call('click', { target, intent: 'Pay the invoice' }),
    /waits for approval[^]*browser_wait_for/,
  );
  const approval = await server.approval();
  assert.equal(approval.intent, 'Pay the invoice');
  const waiting = agent.call('wait_for');
  await server.api('POST', `/v1/approvals/${approval.id}`, { decision: 'approve' });
  assert.match(await waiting, /heading "Hello"[^]*admin approved POST/);
  assert.match(await agent.fail('navigate', { url: 'http://elsewhere.invalid/' }), /egress\.allow/);
});

test('a secret is typed by its name, and a person can take over', async (t) => {
  const secrets = { pw: { origins: [site.url('a.test', '')], fill: true } };
  const { id, agent } = await open(
    t,
    '<form method=post action=/secret><input name=a aria-label=Plain></form>',
    { secrets },
  );
  const target = await agent.ref('textbox', 'Plain');
  assert.match(await agent.fail('type_secret', { target, name: 'other' }), /"fill": true/);
  await agent.call('type_secret', { target, name: 'pw' });
  await agent.call('press_key', { key: 'Enter' });
  assert.equal(`${site.seen('/secret')[0].body}`, 'a=MarkerSecret9');
  assert.doesNotMatch(agent.texts.join(), /MarkerSecret/);

  const control = (action) => server.api('POST', `/v1/sessions/${id}/control`, { action });
  const handing = agent.call('hand_over', { reason: 'A captcha' });
  await until(async () => (await server.get(id)).attention.handoff, 'the request');
  await control('take');
  await control('release');
  assert.match(await handing, /handed control back/);
  await control('take');
  assert.match(await agent.fail('snapshot'), /a person has taken control/);
});

test('with cdp.allow and scripts.allow off, an agent has the tools and nothing else', async (t) => {
  const { cdp, scripts } = JSON.parse(
    fs.readFileSync(new URL('../../../docs/examples/tools-only.json', import.meta.url)),
  );
  const { id, agent, connectUrl } = await open(t, '<h1>Open</h1>', { cdp, scripts });
  assert.equal(connectUrl, undefined);
  assert.doesNotMatch(JSON.stringify(await server.api('GET', `/v1/sessions/${id}/debug`)), /wsUrl/);
  const refusal = await refusedUpgrade(
    `ws://127.0.0.1:${server.port}/connect?identity=actor${count}`,
    { headers: { authorization: `Bearer ${server.key}` } },
  );
  assert.match(refusal.message, /cdp\.allow is false/);
  assert.equal((await server.api('GET', '/v1/sessions?status=RUNNING')).length, 1);
  assert.match(await agent.fail('evaluate', { function: '() => 1' }), /scripts\.allow is false/);
  for (const url of [
    'javascript:alert(1)',
    ' JavaScript:alert(1)//a.test',
    'data:text/html,<script>alert(1)</script>',
    'file:///etc/passwd',
  ]) {
    await agent.fail('navigate', { url });
    await agent.fail('tabs', { action: 'new', url });
  }
  assert.deepEqual(await server.log(id, 'dialog'), []);
  const half = await server.request('PUT', '/v1/identities/half', {
    body: { name: 'half', scripts },
  });
  assert.match(half.body.message, /set cdp\.allow to false as well/);
  const { key } = await server.api('POST', '/v1/keys', { name: 'watcher', role: 'operator' });
  assert.equal(
    (await server.fetch('POST', `/v1/sessions/${id}/tools/browser_snapshot`, { key })).status,
    403,
  );
});

test('`vitrine capture` returns a page in each format, with its sealed evidence', async () => {
  await server.identity('capturer');
  const capture = (url, format) =>
    server.cli(['capture', url, '--identity', 'capturer', '--format', format]);
  for (const [format, start] of [
    ['markdown', /^# Hello\n$/],
    ['png', /^.PNG/],
    ['pdf', /^%PDF/],
  ]) {
    const { stdout, stderr } = await capture(site.url('a.test'), format);
    assert.match(stdout, start);
    await server.assertVerifies(/session (\S+)/.exec(stderr)[1]);
  }
  const refused = await capture('http://elsewhere.invalid/', 'markdown');
  assert.deepEqual([refused.status, refused.stdout], [1, '']);
  assert.match(refused.stderr, /session \S+: .*egress\.allow/);
});
