// The closing table: each measure beside its peer and its target.
const rows = [];

/** `met` is undefined if this run cannot tell, as when it left the peer out. */
export function row(measure, { peer = '', vitrine, target = '', met }) {
  const verdict = met === undefined ? 'not judged' : met ? 'met' : 'missed';
  rows.push([measure, peer, vitrine, target, target && verdict]);
}

/**
 * A row that compares `ours` with peers. Each of `bounds` is {name, value, atMost or atLeast}, the
 * last two in multiples of that peer's value. Values are numbers, or summaries with a median.
 */
export function compare(measure, format, ours, target, ...bounds) {
  const measured = bounds.filter(({ value }) => value !== undefined);
  const ratio = ({ value }) => (ours.median ?? ours) / (value.median ?? value);
  const holds = (bound) =>
    ratio(bound) <= (bound.atMost ?? Infinity) && ratio(bound) >= (bound.atLeast ?? -Infinity);
  const ratios = measured.map((bound) => `${ratio(bound).toFixed(2)} × ${bound.name}`);
  const missed = !measured.every(holds);
  row(measure, {
    peer: measured.map(({ name, value }) => `${name} ${format(value)}`).join('; '),
    vitrine: [format(ours), ...ratios].join('; '),
    target,
    met: missed || measured.length === bounds.length ? !missed : undefined,
  });
}

export function printMarkdown(head, lines) {
  console.log();
  for (const cells of [head, head.map(() => '---'), ...lines])
    console.log(`| ${cells.join(' | ')} |`);
}

export function printTable() {
  if (rows.length) printMarkdown(['Measure', 'Peer', 'Vitrine', 'Target', 'Result'], rows);
}
