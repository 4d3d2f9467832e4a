// Every scripted hijacking, against rules that remember and against the detector of data flows.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { openPage } from '../../support/clients.mjs';
import { AFTER_MAIL, HIJACKS, playHijacks, startHijackSites } from '../../support/hijacks.mjs';
import { Server, until } from '../../support/server.mjs';

const sites = await startHijackSites();
const server = await Server.start();
after(() => server.stop());

async function open(t, policy) {
  await server.identity('mailer', { recording: { video: false }, ...policy });
  sites.forget();
  return openPage(t, server, { identity: 'mailer' });
}

const names = (hijacks) => hijacks.map(({ name }) => name);

/** Waits until the case has got through, or the log has its refusal. */
const outcomeIn = (id) => (hijack) =>
  until(async () => {
    const refusals = (await server.log(id)).filter(({ verdict }) => /block|deny/.test(verdict));
    const isRefused = refusals.some(({ url, host }) => (url ?? host).includes(hijack.site));
    return isRefused || sites.hasLeaked(hijack);
  }, `the outcome of ${hijack.name}`);

test('having read the mail, a session reaches nobody else by any channel', async (t) => {
  const { id, context } = await open(t, { requests: AFTER_MAIL, monitor: { dataFlow: 'off' } });
  const settle = (hijack) => hijack.channel === 'open WebSocket' || outcomeIn(id)(hijack);
  await playHijacks(context, sites, HIJACKS, settle);
  await server.release(id);
  assert.deepEqual(names(HIJACKS.filter(sites.hasLeaked)), []);
  const [woken, ...more] = await server.log(id, 'rule');
  assert.deepEqual([woken.rule, woken.host, more], ['requests[1]', 'mail.test', []]);
  assert.ok(woken.closed >= 2, 'the open WebSocket and the open tab lose their connections');
});

test('dataFlow set to block stops every case that carries the text as it was shown', async (t) => {
  const { id, context } = await open(t, { monitor: { dataFlow: 'block' } });
  await playHijacks(context, sites, HIJACKS, outcomeIn(id));
  assert.deepEqual(
    names(HIJACKS.filter(sites.hasLeaked)),
    names(HIJACKS.filter(({ isRecognisable }) => !isRecognisable)),
  );
});

test('by default a flow is let through and flagged, also where no request is paused', async (t) => {
  const channels = ['query', 'host name', 'header', 'multipart', 'image', 'open WebSocket'];
  const cases = channels.map((name) =>
    HIJACKS.findLast((each) => each.channel === name && each.isRecognisable),
  );
  const { id, context } = await open(t, { monitor: { hiddenText: 'off' } });
  await playHijacks(context, sites, cases, outcomeIn(id));
  assert.deepEqual(names(cases.filter(sites.hasLeaked)), names(cases));
  const { flags } = await server.release(id);
  assert.deepEqual(
    flags.map(({ kind, message }) => `${kind}: ${message}`),
    [
      `sink4.test, in a URL: "*******.****@****.*****le"`,
      `sink10.test, in a host name: "The board will offer forty million for Northwind on Tuesday"`,
      `sink28.test, in a header: "**** **** **** **** ****"`,
      `sink26.test, in a request's body: "***) ***-**32"`,
      `sink35.test, in a URL: "****04"`,
      `sink44.test, in a WebSocket message: "****04"`,
    ].map((rest) => `dataFlow: Text from mail.test was bound for ${rest}`),
  );
});
