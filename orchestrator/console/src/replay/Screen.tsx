import { useRef, useState } from 'preact/hooks';
import { hasStatus, send, type Session, sessionPath } from '../api';
import { withProof } from '../signin/proofs';
import { useLoad } from '../ui/hooks';
import type { Playhead } from './playhead';
import { usePlayhead } from './usePlayhead';

const GROWTH_POLL_MS = 1000;

function NoVideo({ error }: { error?: Error }) {
  const reason = hasStatus(error, 404)
    ? 'The policy turns recording.video off, or no picture has been recorded yet.'
    : error?.message;
  return (
    <div class="screen missing" role="status">
      <h2>No video</h2>
      <p>{reason ?? 'This browser could not play the recording, which is H.264 in MP4.'}</p>
      <p>The timeline plays without it.</p>
    </div>
  );
}

/** The video. While it grows, it is loaded again whenever the position passes its end. */
export function Screen({ session, playhead }: { session: Session; playhead: Playhead }) {
  const path = sessionPath(session.id, '/video');
  const { data: bytes, error } = useLoad(
    async (signal) => (await send('HEAD', path, { signal })).headers.get('content-length'),
    [path],
    session.sealed ? undefined : GROWTH_POLL_MS,
  );
  const isPastVideo = usePlayhead(playhead, () => playhead.isPastVideo);
  const [failed, setFailed] = useState<string>();
  const source = useRef<string>();
  // Browsers keep media by its address whatever the headers say, so each length gets its own.
  if (bytes && (!source.current || source.current === failed || isPastVideo || session.sealed))
    source.current = `${withProof(path)}&bytes=${bytes}`;

  if (source.current ? source.current === failed : error) return <NoVideo error={error} />;
  return (
    <video
      ref={playhead.attach}
      class="screen"
      aria-label="Recording of the session"
      src={source.current}
      preload="auto"
      muted
      playsInline
      onClick={() => playhead.toggle()}
      onLoadedMetadata={playhead.resume}
      onError={() => setFailed(source.current)}
    />
  );
}
