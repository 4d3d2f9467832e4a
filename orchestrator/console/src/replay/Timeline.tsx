import type { Session } from '../api';
import { AllowRefusal } from '../identities/AllowRefusal';
import { hasContent, position } from '../log/entry';
import { EntryDetail } from '../log/EntryDetail';
import { EntryList } from '../log/EntryList';
import { lastReached } from '../log/moments';
import { type Kinds, ofTypes, useFilter } from '../log/useFilter';
import type { Log } from '../log/useLog';
import { ErrorNotice } from '../ui/parts';
import { OpenContent } from './OpenContent';
import type { Playhead } from './playhead';
import { step, useShortcuts } from './shortcuts';
import { usePlayhead } from './usePlayhead';

const KINDS: Kinds = {
  refusals: { label: 'Refusals', test: (row) => row.refusal },
  flags: ofTypes('Flags', 'flag', 'rule'),
  human: { label: 'Human acts', test: (row) => row.human },
  pages: ofTypes('Pages and tabs', 'navigate', 'title', 'tab', 'dialog', 'passkey', 'error'),
  input: ofTypes(
    'Clicks and typing',
    'click',
    'drag',
    'key',
    'input',
    'select',
    'submit',
    'paste',
    'copy',
  ),
  network: ofTypes('Network', 'request', 'egress', 'fulfill', 'approval'),
  files: ofTypes('Files', 'download', 'upload', 'attach'),
  logins: ofTypes('Secrets and cookies', 'secret', 'cookie', 'profile'),
  content: { label: 'Sent data and scripts', test: ({ entry }) => hasContent(entry) },
  rerun: ofTypes('Divergences', 'divergence', 'rerun'),
  agent: ofTypes('Notes and handoffs', 'note', 'tool', 'handoff'),
};

interface Props {
  session: Session;
  log: Log;
  playhead: Playhead;
}

export function Timeline({ session, log, playhead }: Props) {
  const { shown, fields } = useFilter(log.rows, KINDS, 'Routine', (row) => row.routine);
  const current = usePlayhead(playhead, () => lastReached(shown, playhead.hasReached));
  const jumped = usePlayhead(playhead, () => playhead.jumped);
  const entry = shown[current]?.entry;
  useShortcuts({ j: () => step(playhead, shown, 1), k: () => step(playhead, shown, -1) });
  return (
    <section class="card log timeline">
      {fields}
      <ErrorNotice error={log.error} />
      <EntryList
        label="Timeline"
        rows={shown}
        current={current}
        recall={jumped}
        when={(row) => position(row.ms, true)}
        onPick={(row) => playhead.jump(row.ms, row.entry.seq)}
      >
        {log.rows.length > 0 && 'No entry fits. Tick “Routine” to search protocol entries too.'}
      </EntryList>
      <EntryDetail log={log} shown={shown.length} row={shown[current]}>
        <OpenContent key={entry?.seq} id={session.id} entry={entry} />
        {entry && <AllowRefusal identity={session.identity} entry={entry} />}
      </EntryDetail>
    </section>
  );
}
