// Reads videos with FFmpeg's own tools.
import fs from 'node:fs';
import { mustRun, tempFile, tempFolder, until } from './server.mjs';

const CENTRE = 'crop=16:16,format=rgb24,scale=1:1:flags=area';

export async function probe(file) {
  const args = ['-v', 'error', '-show_streams', '-show_format', '-of', 'json', file];
  const { streams, format } = JSON.parse(await mustRun('ffprobe', args));
  return { ...streams[0], ms: Number(format.duration) * 1000 };
}

export function nameOf([red, green, blue]) {
  const lit = [red, green, blue].map((value) => (value > 190 ? 1 : value < 70 ? 0 : '?')).join('');
  return { 100: 'red', '010': 'lime', '001': 'blue', 111: 'white', 110: 'yellow' }[lit] ?? 'other';
}

/** Decodes every frame, failing on any error. Returns red, green and blue at each one's centre. */
export function centrePixels(file) {
  return mustRun(
    'ffmpeg',
    ['-v', 'error', '-xerror', '-i', file, '-vf', CENTRE, '-fps_mode', 'passthrough'].concat([
      '-enc_time_base',
      '1:1000',
      '-f',
      'rawvideo',
      '-',
    ]),
    { encoding: 'buffer' },
  );
}

/** When each picture starts, in milliseconds. */
export async function frameTimes(file) {
  const args = ['-v', 'error', '-show_entries', 'packet=pts_time', '-of', 'csv=p=0', file];
  const times = (await mustRun('ffprobe', args)).trim().split(/\s+/);
  return times.map((time) => parseFloat(time) * 1000);
}

/** Each change of colour at the centre. */
export async function colourChanges(file) {
  const pixels = await centrePixels(file);
  return (await frameTimes(file))
    .map((ms, i) => ({ ms, colour: nameOf(pixels.subarray(i * 3)) }))
    .filter((frame, i, frames) => frame.colour !== frames[i - 1]?.colour);
}

/** The colours in order, without a blank tab's white. */
export const coloursOf = async (file) =>
  (await colourChanges(file)).map(({ colour }) => colour).filter((colour) => colour !== 'white');

/** The colour that `ffmpeg -ss` finds at a moment. */
export async function colourAt(file, ms) {
  const args = [
    '-v',
    'error',
    '-ss',
    `${Math.round(ms)}ms`,
    '-i',
    file,
    '-frames:v',
    '1',
    '-vf',
    CENTRE,
  ];
  return nameOf(await mustRun('ffmpeg', [...args, '-f', 'rawvideo', '-'], { encoding: 'buffer' }));
}

/** A script that keeps a page moving. */
export const MOTION = `const mover = document.body.appendChild(document.createElement('div'));
  mover.style = 'position: fixed; width: 80px; height: 80px; background: black';
  (function move(ms) {
    mover.style.left = (ms / 7) % 1000 + 'px';
    requestAnimationFrame(move);
  })(0);`;

/** Waits until a running session's newest picture, which the video has too, is of that colour. */
export function showsColour(server, id, colour) {
  const args = '-v error -i - -vf crop=2:2 -pix_fmt rgb24 -f rawvideo -'.split(' ');
  return until(async () => {
    const input = await server.bytes(`/v1/sessions/${id}/screen`);
    return nameOf(await mustRun('ffmpeg', args, { input, encoding: 'buffer' })) === colour;
  }, `a ${colour} picture`);
}

/** What OCR reads in every frame that differs from the one before. */
export async function textOf(file) {
  const cwd = tempFolder();
  const distinct = ['-vf', 'mpdecimate', '-fps_mode', 'vfr'];
  await mustRun('ffmpeg', ['-v', 'error', '-i', file, ...distinct, '%04d.pgm'], { cwd });
  const list = tempFile('frames.txt', fs.readdirSync(cwd).join('\n'));
  return mustRun('tesseract', [list, '-'], { cwd, env: { OMP_THREAD_LIMIT: '1' } });
}
