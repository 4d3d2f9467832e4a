// Writes a tree as lines. In place of a frame's content stands {frame, depth}, which the caller fills.
(tree) => {
  const UNSHOWN = ['', 'list', 'listitem', 'cell', 'pre', 'code', 'blockquote'];
  const LONGEST_LINE = 1500;
  const quote = JSON.stringify;
  const isPlain = (node) =>
    typeof node === 'string' || (!node.element && node.children.every(isPlain));

  /** Whatever the page wrote is quoted as in JSON, so it cannot pass for a line or a reference. */
  function snapshot(root, prefix) {
    const lines = [];
    let text = '';
    const add = (depth, line) => lines.push(`${' '.repeat(depth)}- ${line}`);
    function flush(depth) {
      const whole = text.trim().replace(/(?<=\S) {2,}/g, ' ');
      text = '';
      if (!/[^\s|»·•,.()]/.test(whole)) return;
      for (let at = 0; at < whole.length; at += LONGEST_LINE)
        add(depth, quote(whole.slice(at, at + LONGEST_LINE).toWellFormed()));
    }
    function write(node, depth) {
      if (typeof node === 'string') return void (text += node);
      if (!node.role || UNSHOWN.includes(node.role)) {
        if (!node.isInline) flush(depth);
        for (const child of node.children) write(child, depth);
        if (!node.isInline) flush(depth);
        return;
      }
      flush(depth);
      const cells =
        node.role === 'row' &&
        isPlain(node) &&
        node.children.filter((child) => child.role === 'cell');
      const isText = ['heading', 'alert', 'status'].includes(node.role) && isPlain(node);
      let name = isText ? tree.tidy(tree.textOf(node)) : node.name;
      if (cells?.length) name = cells.map((cell) => tree.tidy(tree.textOf(cell))).join(' | ');
      const isLeaf = node.isLeaf || ((isText || cells?.length) && name.length < LONGEST_LINE);
      if (!isLeaf) name = node.name;
      const marks = [...node.states, ...(node.number ? [`ref=${prefix}e${node.number}`] : [])];
      const head = [node.role, name && quote(name), ...marks.map((mark) => `[${mark}]`)];
      const count = add(
        depth,
        head.filter(Boolean).join(' ') + (node.value ? `: ${quote(node.value)}` : ''),
      );
      if (node.options) add(depth + 1, `options ${quote(node.options)}`);
      if (node.role === 'iframe') lines.push({ frame: node.number, depth: depth + 1 });
      if (!isLeaf) for (const child of node.children) write(child, depth + 1);
      flush(depth + 1);
      if (lines.length === count && !node.element && !name) lines.pop();
    }
    write(root, 0);
    flush(0);
    return lines;
  }

  const escape = (text) => text.replace(/[\\`*[\]<]|(?<![\p{L}\p{N}])_/gu, '\\$&');
  const fenceFor = (text, least) =>
    '`'.repeat(
      (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least),
    );
  const rawText = (node) =>
    typeof node === 'string'
      ? node
      : node.children.map(rawText).join('') + (node.isInline || node.element ? '' : '\n');
  const rowsOf = (node) => (node.role === 'row' ? [node] : (node.children ?? []).flatMap(rowsOf));
  const block = (text) => `\n\n${text.trim()}\n\n`;
  const oneLine = (text) => text.replace(/\s+/g, ' ').trim();

  function table(node) {
    const rows = rowsOf(node).map((row) =>
      row.children
        .filter((cell) => cell.role)
        .map((cell) => oneLine(inner(cell)).replaceAll('|', '\\|')),
    );
    if (rows.length)
      rows.splice(
        1,
        0,
        rows[0].map(() => '---'),
      );
    return block(rows.map((cells) => `| ${cells.join(' | ')} |`).join('\n'));
  }

  function list(node) {
    const items = node.children.map((item) => markup(item).trim()).filter(Boolean);
    const bullet = (index) => (node.tag === 'ol' ? `${index + 1}. ` : '- ');
    return block(
      items
        .map(
          (item, index) =>
            bullet(index) + item.replace(/\n+/g, `\n${' '.repeat(bullet(index).length)}`),
        )
        .join('\n'),
    );
  }

  const inner = (node) => node.children.map(markup).join('');

  function markup(node) {
    if (typeof node === 'string') return escape(node);
    const { role, name } = node;
    if (role === 'iframe') return block(`\0${node.number}`);
    if (role === 'heading')
      return block(
        `${'#'.repeat(Math.min(6, Math.max(1, node.states[0].slice(6))))} ${oneLine(inner(node))}`,
      );
    if (role === 'pre' || role === 'code') {
      const code = rawText(node).trimEnd();
      const fence = fenceFor(code, role === 'pre' ? 3 : 1);
      return !code
        ? ''
        : role === 'pre'
          ? block(`${fence}\n${code}\n${fence}`)
          : fence + oneLine(code) + fence;
    }
    if (role === 'table') return table(node);
    if (role === 'list') return list(node);
    if (role === 'blockquote')
      return block(
        inner(node)
          .trim()
          .replace(/\n{2,}/g, '\n\n')
          .replace(/^/gm, '> '),
      );
    if (role === 'img') return `![${escape(name)}]()`;
    if (role === 'link' && /^(https?|mailto):/.test(node.href)) {
      const address = node.href.replace(
        /[()<>\s]/g,
        (mark) => `%${mark.charCodeAt(0).toString(16)}`,
      );
      return `[${oneLine(inner(node)) || escape(name)}](${tree.cut(address, 500)})`;
    }
    if (node.element && !node.children.length)
      return ` ${escape([name, node.value].filter(Boolean).join(': '))} `;
    const text = inner(node);
    if (['b', 'strong'].includes(node.tag) && /^\S.*\S$/.test(text)) return `**${text}**`;
    return node.isInline || node.element ? text : block(text);
  }

  function markdown(root) {
    const lines = markup(root)
      .replace(/[ \t]+$/gm, '')
      .replace(/\n{3,}/g, '\n\n')
      .trim()
      .split('\n');
    return lines.flatMap((line) => {
      const [text, frame] = line.split('\0');
      if (frame) return { frame: parseInt(frame), depth: 0 };
      return text.match(new RegExp(`.{1,${4 * LONGEST_LINE}}`, 'gsu')) ?? '';
    });
  }

  return { snapshot, markdown };
};
