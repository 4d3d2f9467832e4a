import { useMemo } from 'preact/hooks';
import { position } from '../log/entry';
import type { Span } from '../log/moments';
import type { Row } from '../log/useLog';
import type { Playhead } from './playhead';
import { usePlayhead } from './usePlayhead';

/** Marks are gathered in this many places, so a long log costs no more to draw than a short one. */
const PLACES = 500;

interface Props {
  playhead: Playhead;
  durationMs: number;
  marked: Row[];
  idle: Span[];
}

function Marks({ durationMs, marked, idle }: Omit<Props, 'playhead'>) {
  const place = (ms: number) => Math.round((ms / durationMs) * PLACES);
  const ticks = (kind: 'refusal' | 'human' | 'flag', y: number, height = 6) =>
    [...new Set(marked.filter((row) => row[kind]).map((row) => place(row.ms)))]
      .map((x) => `M${x} ${y}v${height}`)
      .join('');
  const gaps = new Set(idle.map((span) => `M${place(span.ms)} 16H${place(span.endMs)}`));
  return (
    <svg viewBox={`0 0 ${PLACES} 32`} preserveAspectRatio="none" aria-hidden="true">
      <path class="track" d={`M0 16H${PLACES}`} />
      <path class="idle" d={[...gaps].join('')} />
      <path class="flag" d={ticks('flag', 2, 28)} />
      <path class="refusal" d={ticks('refusal', 2)} />
      <path class="human" d={ticks('human', 24)} />
    </svg>
  );
}

export function Scrubber({ playhead, durationMs, marked, idle }: Props) {
  const ms = usePlayhead(playhead, () => playhead.ms);
  const marks = useMemo(
    () => <Marks {...{ durationMs, marked, idle }} />,
    [durationMs, marked, idle],
  );
  return (
    <div class="scrubber">
      {marks}
      <input
        type="range"
        aria-label="Position"
        aria-valuetext={position(ms)}
        max={durationMs}
        value={ms}
        onInput={(event) => playhead.jump(event.currentTarget.valueAsNumber)}
      />
    </div>
  );
}
