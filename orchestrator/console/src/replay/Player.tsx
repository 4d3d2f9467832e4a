import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type { Session } from '../api';
import { position } from '../log/entry';
import { idleSpans } from '../log/moments';
import type { Row } from '../log/useLog';
import { setQuery } from '../router';
import { copyText } from '../ui/clipboard';
import { plural } from '../ui/format';
import type { Playhead } from './playhead';
import { Screen } from './Screen';
import { Scrubber } from './Scrubber';
import { step, useShortcuts } from './shortcuts';
import { usePlayhead } from './usePlayhead';

const SPEEDS = [0.5, 1, 2, 4, 8, 16];
const NUDGE_MS = 5000;

function Clock({ playhead }: { playhead: Playhead }) {
  return <>{usePlayhead(playhead, () => position(playhead.ms, true))}</>;
}

function CopyLink({ playhead }: { playhead: Playhead }) {
  const [done, setDone] = useState<{ ms: number; seq?: number; text: string }>();
  const isStale = usePlayhead(
    playhead,
    () => playhead.ms !== done?.ms || playhead.seq !== done.seq,
  );
  const copy = async () => {
    playhead.pause();
    const { ms, seq } = playhead;
    setQuery({ at: ms, entry: seq });
    const isCopied = await copyText(location.href);
    setDone({ ms, seq, text: isCopied ? 'Link copied' : 'The link is in the address bar' });
  };
  return (
    <button aria-live="polite" onClick={() => void copy()}>
      {isStale ? 'Link to this moment' : done?.text}
    </button>
  );
}

interface Props {
  session: Session;
  playhead: Playhead;
  rows: Row[];
}

export function Player({ session, playhead, rows }: Props) {
  const [skipsIdle, setSkipsIdle] = useState(false);
  const playing = usePlayhead(playhead, () => playhead.playing);
  const speed = usePlayhead(playhead, () => playhead.speed);
  const { marked, idle, refusals, humanActs } = useMemo(() => {
    const marked = rows.filter((row) => row.refusal || row.human || row.flag);
    return {
      marked,
      idle: idleSpans(rows.filter((row) => row.human || !row.routine)),
      refusals: marked.filter((row) => row.refusal).length,
      humanActs: marked.filter((row) => row.human && !row.routine).length,
    };
  }, [rows]);
  const elapsedMs = session.endedAt ? 0 : Date.now() - Date.parse(session.startedAt ?? '') || 0;
  const durationMs = Math.max(1, rows.at(-1)?.ms ?? 0, session.usage?.durationMs ?? elapsedMs);
  useLayoutEffect(() => {
    playhead.durationMs = durationMs;
    playhead.skipped = skipsIdle ? idle : [];
  });

  const nudge = (byMs: number) => playhead.jump(Math.min(playhead.ms + byMs, durationMs));
  useShortcuts({
    ' ': () => playhead.toggle(),
    ArrowLeft: () => nudge(-NUDGE_MS),
    ArrowRight: () => nudge(NUDGE_MS),
    n: () => step(playhead, marked, 1),
    p: () => step(playhead, marked, -1),
  });

  return (
    <section class="card player" aria-label="Player">
      <Screen session={session} playhead={playhead} />
      <Scrubber {...{ playhead, durationMs, marked, idle }} />
      <div class="row">
        <button
          class="primary icon"
          aria-label={playing ? 'Pause' : 'Play'}
          onClick={() => playhead.toggle()}
        >
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <path d={playing ? 'M4.5 3.5h2v9h-2zM9.5 3.5h2v9h-2z' : 'M5 3.5v9L12.5 8z'} />
          </svg>
        </button>
        <span class="clock" role="timer">
          <Clock playhead={playhead} /> <span class="soft">/ {position(durationMs, true)}</span>
        </span>
        <select
          aria-label="Speed"
          value={speed}
          onChange={(event) => playhead.setSpeed(Number(event.currentTarget.value))}
        >
          {SPEEDS.map((choice) => (
            <option value={choice}>{choice}×</option>
          ))}
        </select>
        <button aria-pressed={skipsIdle} onClick={() => setSkipsIdle(!skipsIdle)}>
          Skip idle time
        </button>
        <CopyLink playhead={playhead} />
      </div>
      <div class="row legend soft">
        <span class="refusal">{plural(refusals, 'refusal')}</span>
        <span class="human">{plural(humanActs, 'human act')}</span>
        {session.flags.length > 0 && (
          <span class="flag">{plural(session.flags.length, 'flag')}</span>
        )}
        <span class="keys">
          <kbd>Space</kbd> play <kbd>←</kbd>
          <kbd>→</kbd> 5 s <kbd>J</kbd>
          <kbd>K</kbd> entry <kbd>N</kbd>
          <kbd>P</kbd> mark
        </span>
      </div>
    </section>
  );
}
