// How the action log describes what a user did, and what it leaves out.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { openBare, openPage } from '../../support/clients.mjs';
import { sessionProcesses } from '../../support/processes.mjs';
import { Server, mustRun, until } from '../../support/server.mjs';
import { colourPage, startSite } from '../../support/site.mjs';
import { colourChanges, coloursOf, probe, showsColour } from '../../support/video.mjs';

const site = await startSite({
  '/pay': `<form action="/paid"><label>Amount <input name="amount"></label>
    <input id="secret" name="s3" type="password" aria-label="Enter it"><input id="card" name="n" autocomplete="cc-number">
    <input id="once" name="otp"><input class="unknown"><input id="memo" name="memo"><input id="private" name="diagnosis">
    <label>Currency <select name="c"><option>EUR<option>CHF</select></label><label><input type="checkbox" id="agree"> I agree</label>
    <button><b>Pay</b> invoice</button></form><button id="later" onclick="">Remind me</button>`,
  '/paid': (_, response) => void response.setHeader('set-cookie', 'receipt=MARKER').end('Paid'),
  '/missing': (_, response) => void response.writeHead(404).end(),
  '/worker.js': 'fetch("/from-worker")',
  '/deaf':
    '<script>addEventListener("click", (event) => event.stopImmediatePropagation(), true)</script><form role="button" title="Quiet"><p style="margin:0">Press</p><input name="matches"><input name="getRootNode"><input name="labels"></form><button>x</button>',
  '/red': colourPage('red', '<button onclick="window.open(`/green`)">Open</button>'),
  '/green': colourPage('lime'),
});
const server = await Server.start();
after(() => server.stop());
for (const engine of ['shell', 'full']) await server.identity(engine, { browser: { engine } });
const open = (t, identity = 'shell', more) => openPage(t, server, { identity, ...more });
const everything = async (id) => mustRun('unzip', ['-p', await server.bundle(id), '-x', '*.mp4']);

async function assertStory(id, ...lines) {
  await server.release(id);
  const story = await server.mustCli(['session', 'log', id]);
  let from = 0;
  for (const line of lines) {
    const at = story.slice(from).search(line);
    assert.ok(at >= 0, `${line} should come next in:\n${story}`);
    from += at;
  }
}

for (const engine of ['shell', 'full']) {
  test(`${engine}: the log tells what Playwright did, and no sensitive text is in the bundle`, async (t) => {
    await server.identity('private', {
      browser: { engine },
      recording: { maskFields: ['Diagnosis'] },
    });
    const { id, page } = await open(t, 'private');
    await page.goto(site.url('a.test', '/pay'));
    await page.getByLabel('Amount').fill('120.50');
    await page.$eval('#secret', (field) => (field.type = 'text'));
    for (const selector of ['#secret', '#card', '#once', '.unknown', '#private'])
      await page.fill(selector, 'MARKER');
    await page.fill('#memo', '4111 1111 1111 1111');
    await page.selectOption('select', 'CHF');
    await page.check('#agree');
    await page.getByRole('button', { name: 'Pay invoice' }).click();
    await page.waitForURL('**/paid?*');
    assert.match(site.seen('/paid').at(-1).url, /s3=MARKER/);
    await assertStory(
      id,
      /agent +Navigated to .*\/pay/,
      /Typed "120.50" in the field "Amount"/,
      /Typed hidden text in the field "Enter it"/,
      /Chose "CHF" in the list "Currency"/,
      /Set the checkbox "I agree" to true/,
      /agent +Clicked the button "Pay invoice"/,
      /Submitted a form to .*amount=120.50&s3=\*\*\*/,
      /GET .*\/paid.*: 200/,
      /The cookie "receipt" of a.test was set/,
    );
    assert.deepEqual((await everything(id)).match(/.{0,80}(MARKER|4111.1111)/g), null);
  });
}

test('the log tells what Puppeteer did, although it types key by key', async (t) => {
  const { id, connectUrl } = await openBare(t, server, { identity: 'shell' });
  const [page] = await (await puppeteer.connect({ browserWSEndpoint: connectUrl })).pages();
  await page.goto(site.url('a.test', '/pay'));
  await page.type('[name=amount]', '99');
  await page.type('#secret', 'MARKER');
  await Promise.all([page.waitForNavigation(), page.keyboard.press('Enter')]);
  await assertStory(
    id,
    /Typed "99" in the field "Amount"/,
    /Typed hidden text/,
    /Submitted a form/,
  );
  assert.doesNotMatch(await everything(id), /MARK/);
});

test('the log covers scripts, cross-site frames, popups, workers, dialogs and errors', async (t) => {
  const { id, page, context } = await open(t);
  await page.goto(site.url('a.test'));
  await page.setContent(
    `<iframe src="${site.url('b.test', '/pay')}"></iframe><button>After open</button>`,
  );
  await page.click('button');
  await page.frameLocator('iframe').locator('#later').click();
  const [popup] = await Promise.all([
    context.waitForEvent('page'),
    page.evaluate('void window.open("/pay")'),
  ]);
  await popup.waitForSelector('#later');
  await Promise.all([
    popup.waitForNavigation(),
    popup.evaluate('later.click(); document.forms[0].submit()'),
  ]);
  await popup.close();
  page.on('dialog', (dialog) => dialog.accept('MARKER'));
  await page.evaluate('prompt("Your code?")');
  await page.evaluate('fetch("/missing", { method: "POST" })');
  await Promise.all([
    page.waitForEvent('pageerror'),
    page.evaluate('void setTimeout(() => null.x)'),
  ]);
  await page.evaluate('void new Worker("/worker.js")');
  await until(
    async () => (await server.log(id, 'request')).some(({ url }) => url.endsWith('/from-worker')),
    'the worker',
  );
  await assertStory(
    id,
    /Clicked the button "After open"/,
    /Clicked the button "Remind me"/,
    /Opened tab 2 from tab 1/,
    /agent +A script clicked the button "Remind me"/,
    /agent +Submitted a form/,
    /Closed tab 2/,
    /dialog \(prompt\): "Your code\?"/,
    /accepted, with hidden text/,
    /agent +POST .*\/missing: 404/,
    /error: TypeError/,
  );
  assert.doesNotMatch(await everything(id), /MARKER/);
});

test('neither page nor client can silence or forge what is observed', async (t) => {
  const { id, client } = await openBare(t, server, { identity: 'shell' });
  const send = (method, params) => client.ask(method, params, client.tab);
  for (const domain of ['Runtime', 'Debugger']) await send(`${domain}.enable`);
  await send('Page.navigate', { url: site.url('a.test', '/deaf') });
  await until(() => client.evaluate('!!document.querySelector("button")'), 'the page');
  const contexts = client.events.filter(
    ({ method }) => method === 'Runtime.executionContextCreated',
  );
  assert.deepEqual(
    contexts.filter(({ params }) => params.context.name),
    [],
  );
  // A debugger can find the id and name of the observer's isolated world, but can use neither.
  const isolated = client.events.filter(
    ({ params }) => params.executionContextAuxData?.type === 'isolated',
  );
  const { executionContextId } = isolated.at(-1).params;
  const script = isolated.find(
    ({ params }) => params.executionContextId === executionContextId,
  ).params;
  const name = (
    await send('Debugger.getScriptSource', { scriptId: script.scriptId })
  ).result.scriptSource.match(/'(\w{32})'/)[1];
  const refused = [
    ['Runtime.evaluate', { expression: '1', contextId: script.executionContextId }],
    [
      'Runtime.callFunctionOn',
      { functionDeclaration: '() => 1', executionContextId: script.executionContextId },
    ],
    ['Page.createIsolatedWorld', { frameId: client.targetId, worldName: name }],
    ['Page.addScriptToEvaluateOnNewDocument', { source: '1', worldName: name }],
    ['Runtime.addBinding', { name }],
  ];
  for (const attempt of refused) assert.ok((await send(...attempt)).error, attempt[0]);
  assert.equal(await client.evaluate(`typeof window["${name}"]`), 'undefined');
  for (const domain of ['Runtime', 'Page', 'Network']) await send(`${domain}.disable`);
  for (const type of ['mousePressed', 'mouseReleased'])
    await send('Input.dispatchMouseEvent', { type, x: 20, y: 18, button: 'left', clickCount: 1 });
  await server.release(id);
  assert.deepEqual(
    (await server.log(id, 'click')).map(({ name, source }) => [name, source]),
    [['Quiet', 'page']],
  );
  assert.equal((await server.log(id, 'command')).find(({ x }) => x).source, 'relay');
});

test('full recording has scripts and parameters, and still no registered secret', async (t) => {
  await server.identity('verbose', {
    recording: { commands: 'full', maskParameters: ['patient'] },
    secrets: { token: { origins: ['https://a.test'] } },
  });
  await server.mustCli(['secret', 'set', 'verbose', 'token'], { input: 'MARKER "x"' });
  const { id, page } = await open(t, 'verbose');
  await page.goto(site.url('a.test', '/pay?patient=ann'));
  await page.fill('#memo', 'MARKER "x"');
  await page.evaluate(() => 'a script of the agent');
  await server.release(id);
  assert.match((await server.log(id, 'navigate'))[0].url, /patient=\*\*\*/);
  const text = await everything(id);
  assert.match(text, /a script of the agent/);
  assert.doesNotMatch(text, /MARKER/);
});

for (const engine of ['shell', 'full']) {
  test(`${engine}: the video follows a popup and comes back`, async (t) => {
    const { id, page, context } = await open(t, engine);
    await page.goto(site.url('a.test', '/red'));
    await showsColour(server, id, 'red');
    const [popup] = await Promise.all([context.waitForEvent('page'), page.click('button')]);
    await showsColour(server, id, 'lime');
    await popup.close();
    await showsColour(server, id, 'red');
    await server.release(id);
    assert.deepEqual(
      (await coloursOf(await server.video(id))).filter((colour) => colour !== 'other'),
      ['red', 'lime', 'red'],
    );
  });
}

test('any viewport is fitted into the video, and no frame is stamped before the click that caused it', async (t) => {
  const { id, browser } = await open(t);
  for (const [colour, width, height] of [
    ['blue', 390, 844],
    ['yellow', 2560, 1440],
  ]) {
    const page = await browser.newPage({ viewport: { width, height } });
    await page.setContent(
      colourPage(
        'white',
        `<button onclick="document.body.style.background = '${colour}'">${colour}</button>`,
      ),
    );
    await page.click('button');
    await showsColour(server, id, colour);
  }
  await server.release(id);
  const file = await server.video(id);
  assert.equal((await probe(file)).width, 1280);
  const changes = await colourChanges(file);
  for (const { name, ms } of await server.log(id, 'click'))
    assert.ok(changes.find(({ colour }) => colour === name).ms > ms - 200);
});

test('frames that are dropped behind a stalled recorder are a gap in the log', async (t) => {
  const { id, client } = await openBare(t, server);
  const { recorder } = sessionProcesses(id);
  process.kill(recorder.pid, 'SIGSTOP');
  await client.evaluate(`new Promise((resolve) => {
    const canvas = Object.assign(document.body.appendChild(document.createElement('canvas')), { width: 1280, height: 720 });
    const image = new ImageData(1280, 720);
    for (let i = 0; i < image.data.length; i++) image.data[i] = i % 4 === 3 ? 255 : Math.random() * 256;
    let frames = 0;
    const timer = setInterval(() => {
      canvas.getContext('2d').putImageData(image, frames % 7, 0);
      if (++frames === 25) resolve(clearInterval(timer));
    }, 150);
  })`);
  process.kill(recorder.pid, 'SIGCONT');
  await server.release(id);
  assert.match((await server.log(id, 'video.gap'))[0].reason, /fell behind/);
});
