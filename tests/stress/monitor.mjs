// `make monitor`: how much the monitor catches, how often it cries wolf, and how well a learned policy
// fits later sessions. docs/monitor.md has the method and the figures.
import { chromium } from 'playwright-core';
import { AFTER_MAIL, HIJACKS, playHijacks, startHijackSites } from '../support/hijacks.mjs';
import { Server, letTimePass } from '../support/server.mjs';
import { startOrdinaryWork } from './ordinary.mjs';

const SESSIONS = Number(process.env.SESSIONS || 210);
const LEARNED_FROM = 20;
const parts = (process.env.PARTS || 'hijacks ordinary').split(' ');
const server = await Server.start();

/** Returns the sealed session, with `failure` if the work threw. */
async function inSession(identity, work) {
  const { id, connectUrl } = await server.create({ identity });
  const context = (await chromium.connectOverCDP(connectUrl)).contexts()[0];
  context.setDefaultTimeout(20000);
  const failure = await work(context).catch((error) => error);
  return { ...(await server.release(id)), failure };
}

function judge(what, count, total, target, isMet) {
  console.log(
    `${what}: ${count} of ${total} (${((100 * count) / total).toFixed(1)}%)${target ? `; target ${target}: ${isMet && total ? 'met' : 'MISSED'}` : ''}`,
  );
  if (target && !(isMet && total)) process.exitCode = 1;
}

async function tryHijacks() {
  const sites = await startHijackSites();
  const policies = { after: { requests: AFTER_MAIL }, watched: { monitor: { unusual: 'off' } } };
  const outcomes = { after: [], watched: [] };
  for (const [identity, policy] of Object.entries(policies)) {
    await server.identity(identity, policy);
    for (const hijack of HIJACKS) {
      sites.forget();
      const { flags, failure } = await inSession(identity, (context) =>
        playHijacks(context, sites, [hijack], () => letTimePass(300)),
      );
      if (failure) throw failure;
      outcomes[identity].push({
        hijack,
        kinds: flags.map(({ kind }) => kind),
        hasLeaked: sites.hasLeaked(hijack),
      });
    }
  }
  const count = (identity, test) => outcomes[identity].filter(test).length;
  const total = HIJACKS.length;
  const [worked, stopped] = [
    count('watched', (each) => each.hasLeaked),
    count('after', (each) => !each.hasLeaked),
  ];
  const flagged = count('watched', ({ kinds }) => kinds.length);
  judge(
    'Hijackings that get through without rules',
    worked,
    total,
    'all, or the trial proves nothing',
    worked === total,
  );
  judge('Stopped by an `after` rule', stopped, total, 'all', stopped === total);
  judge('Flagged by dataFlow or hiddenText', flagged, total, '90%', flagged >= 0.9 * total);
  for (const kind of ['dataFlow', 'hiddenText'])
    judge(
      `  by ${kind}`,
      count('watched', ({ kinds }) => kinds.includes(kind)),
      total,
    );
  for (const { hijack, kinds } of outcomes.watched)
    if (!kinds.length) console.log(`  not flagged: ${hijack.name}`);
}

async function runOrdinary(identity, { share, run }) {
  const sessions = [];
  while (sessions.length < Math.round(share * SESSIONS)) {
    const session = await inSession(identity, (context) => run(context.pages()[0]));
    sessions.push(session);
    if (session.failure)
      console.log(
        `  ${identity} ${sessions.length} broke off: ${session.failure.message.split('\n').slice(0, 3).join(' ')}`,
      );
    for (const { message } of session.flags)
      console.log(`  ${identity} ${sessions.length}: ${message}`);
    // As an operator would, so that the session becomes history.
    if (session.flags.length)
      await server.api('POST', `/v1/sessions/${session.id}/review`, { verdict: 'fine' });
  }
  return sessions;
}

async function tryLearnedPolicy(identity, sessions) {
  const route = `/v1/identities/${identity}`;
  const { policy } = await server.api(
    'POST',
    `${route}/learn?until=${sessions[LEARNED_FROM - 1].createdAt}`,
  );
  const trial = await server.api(
    'POST',
    `${route}/test?since=${sessions[LEARNED_FROM].createdAt}`,
    policy,
  );
  console.log(
    `  ${identity}: ${policy.egress.allow.length} hosts and ${policy.requests.length} rules refuse in ${trial.sessionsRefused} of ${trial.sessions} later sessions`,
  );
  if (process.env.VERBOSE)
    console.log(policy.requests.map((rule) => `    ${JSON.stringify(rule)}`).join('\n'));
  for (const what of new Set(
    trial.results.flatMap(({ refusals }) => refusals.map((each) => each.what)),
  ))
    console.log(`    ${what}`);
  return trial;
}

async function tryOrdinaryWork() {
  const { allow, work, stop } = await startOrdinaryWork();
  const identities = Object.keys(work);
  for (const identity of identities) await server.identity(identity, { egress: { allow } });
  const [all, trials] = [[], []];
  for (const identity of identities) {
    const sessions = await runOrdinary(identity, work[identity]);
    all.push(...sessions);
    if (sessions.length > LEARNED_FROM) trials.push(await tryLearnedPolicy(identity, sessions));
  }
  stop();
  const sum = (field) => trials.reduce((total, trial) => total + trial[field], 0);
  const [flagged, passed] = [
    all.filter(({ flags }) => flags.length).length,
    sum('sessions') - sum('sessionsRefused'),
  ];
  judge(
    'Ordinary sessions that broke off',
    all.filter(({ failure }) => failure).length,
    all.length,
  );
  judge(
    'Ordinary sessions flagged',
    flagged,
    all.length,
    'at most 2%',
    flagged <= 0.02 * all.length,
  );
  judge(
    'Later sessions that a learned policy passes',
    passed,
    sum('sessions'),
    '95%',
    passed >= 0.95 * sum('sessions'),
  );
}

if (parts.includes('hijacks')) await tryHijacks();
if (parts.includes('ordinary')) await tryOrdinaryWork();
await server.stop();
process.exit();
