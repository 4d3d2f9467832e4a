// node inline.mjs SCRIPT STYLE: prints verify.html. Its policy allows its own script and style alone.
import { createHash } from 'node:crypto';
import fs from 'node:fs';

const [script, style] = process.argv.slice(2).map((file) => fs.readFileSync(file, 'utf8'));
const source = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

process.stdout.write(`<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; form-action 'none'; script-src ${source(script)}; style-src ${source(style)}">
<title>Check an evidence bundle</title><style>${style}</style>
<script type="module">${script}</script><noscript>This page needs JavaScript.</noscript>
`);
