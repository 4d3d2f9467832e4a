// Has a policy written from an identity's past sessions, or tries one against them.
import { useState } from 'preact/hooks';
import { post } from '../api';
import { href } from '../router';
import { plural } from '../ui/format';
import { useAction } from '../ui/hooks';
import { ErrorNotice, Time, Untrusted } from '../ui/parts';
import { identityPath, type Policy, writePolicy } from './policy';

const DAY_MS = 86400000;
const PERIODS = { 1: 'the last day', 7: 'the last week', 30: 'the last 30 days', 0: 'all time' };

interface Learned {
  policy: Policy;
  sessions: number;
  sessionsLeftOut: number;
}

interface Trial {
  sessions: number;
  approvals: number;
  refusals: number;
  sessionsRefused: number;
  results: {
    id: string;
    createdAt: string;
    refusals: { seq: number; ms: number; what: string; rule: string; count: number }[];
  }[];
}

const LearnedNotice = ({ learned }: { learned: Learned }) => (
  <p class="notice accent" role="status">
    Written from {plural(learned.sessions, 'session')}. Read it before you save it.
    {learned.sessionsLeftOut > 0 &&
      ` It leaves out ${plural(learned.sessionsLeftOut, 'flagged session')} that nobody has marked as fine.`}
  </p>
);

const TrialNotice = ({ trial }: { trial: Trial }) => (
  <div class={trial.refusals ? 'notice warn trial' : 'notice good'} role="status">
    {trial.refusals
      ? `It would have made ${plural(trial.refusals, 'refusal')}, in ${trial.sessionsRefused} of `
      : 'It would have refused nothing in '}
    {plural(trial.sessions, 'session')}.
    {trial.approvals > 0 &&
      ` ${plural(trial.approvals, 'request')} would have waited for approval.`}
    {trial.results.map(({ id, createdAt, refusals }) => (
      <div key={id}>
        <Time time={createdAt} />
        <ul>
          {refusals.map(({ seq, ms, what, rule, count }) => (
            <li key={seq}>
              <a href={href(['sessions', id, 'replay'], { at: ms, entry: seq })}>
                <Untrusted text={what} />
              </a>{' '}
              (<Untrusted text={rule} />
              {count > 1 && `, ${count} times`})
            </li>
          ))}
        </ul>
      </div>
    ))}
  </div>
);

interface Props {
  name: string;
  /** As it stands in the editor. */
  text: string;
  /** Learning would replace it. */
  hasDraft: boolean;
  onLearned: (text: string) => void;
}

export function Advice({ name, text, hasDraft, onLearned }: Props) {
  const [days, setDays] = useState(30);
  const [outcome, setOutcome] = useState<{ text: string; learned?: Learned; trial?: Trial }>();
  const { busy, error, run } = useAction(text);
  const path = (verb: string) =>
    identityPath(
      name,
      days ? `${verb}?since=${new Date(Date.now() - days * DAY_MS).toISOString()}` : verb,
    );
  const learn = async () => {
    const learned = await post<Learned>(path('/learn'));
    onLearned(writePolicy(learned.policy));
    setOutcome({ text: writePolicy(learned.policy), learned });
  };
  const test = async () => setOutcome({ text, trial: await post<Trial>(path('/test'), text) });
  const shown = outcome?.text === text ? outcome : undefined;
  return (
    <>
      <div class="row">
        <label class="row soft">
          Sessions of
          <select value={days} onChange={(event) => setDays(Number(event.currentTarget.value))}>
            {Object.entries(PERIODS).map(([value, words]) => (
              <option value={value}>{words}</option>
            ))}
          </select>
        </label>
        <button aria-disabled={busy} onClick={() => run(test)}>
          Test against them
        </button>
        <button
          aria-disabled={busy || hasDraft}
          title={hasDraft ? 'Save or discard your changes first' : undefined}
          onClick={() => hasDraft || run(learn)}
        >
          Learn from them
        </button>
      </div>
      <ErrorNotice error={error} />
      {shown?.learned && <LearnedNotice learned={shown.learned} />}
      {shown?.trial && <TrialNotice trial={shown.trial} />}
    </>
  );
}
