import './log.css';
import { Untrusted } from '../ui/parts';
import { narrate } from './sentences';
import type { Row } from './useLog';

/** In a line, a long value is cut so that it cannot push the rest of the sentence far away. */
const BRIEF_VALUE = 120;

const brief = (text: string) => ({ text: text.replace(/\r?\n/g, '↵'), limit: BRIEF_VALUE });

export function Sentence({ row, whole }: { row: Row; whole?: boolean }) {
  return (
    <span class={whole ? 'sentence whole' : 'sentence line'}>
      {narrate(row.entry, row.wording).map(({ text, isValue }) =>
        isValue ? <Untrusted {...(whole ? { text } : brief(text))} /> : text,
      )}
    </span>
  );
}

/** Who acted: a person by their key, and otherwise the agent, the page or the system. */
export function Actor({ row: { entry, human } }: { row: Row }) {
  const name = String((human && entry.key) || entry.actor);
  return (
    <span class="actor line" title={human ? name : undefined}>
      {name}
    </span>
  );
}

export const rowClass = ({ refusal, flag, human, routine }: Row) =>
  ['entry', refusal && 'refusal', flag && 'flag', human && 'human', routine && 'routine']
    .filter(Boolean)
    .join(' ');
