// Playwright looks for an ffmpeg of its own, and gets the system's. It reads the variable when it is
// loaded, so this module has to come first.
import fs from 'node:fs';
import { mustRun, tempFolder } from '../support/server.mjs';

process.env.PLAYWRIGHT_BROWSERS_PATH = tempFolder();
const { browsers } = JSON.parse(
  fs.readFileSync(new URL('../node_modules/playwright-core/browsers.json', import.meta.url)),
);
const { revision } = browsers.find(({ name }) => name === 'ffmpeg');
const folder = `${process.env.PLAYWRIGHT_BROWSERS_PATH}/ffmpeg-${revision}`;
fs.mkdirSync(folder);
fs.symlinkSync((await mustRun('sh', ['-c', 'command -v ffmpeg'])).trim(), `${folder}/ffmpeg-linux`);
