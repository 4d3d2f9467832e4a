import type { RefObject } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { send, sessionPath } from '../api';
import { useLoad } from '../ui/hooks';

export function useOnScreen(element: RefObject<Element>) {
  const [onScreen, setOnScreen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((changes) =>
      setOnScreen(!!changes.at(-1)?.isIntersecting),
    );
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return onScreen;
}

/** A session's newest picture, renewed each second while it is scrolled into view. */
export function Thumbnail({ sessionId }: { sessionId: string }) {
  const frame = useRef<HTMLDivElement>(null);
  const onScreen = useOnScreen(frame);
  const [picture, setPicture] = useState<{ url: string; tag: string }>();
  const shownTag = useRef<string>();
  shownTag.current = picture?.tag;

  const renew = async (signal: AbortSignal) => {
    if (!onScreen) return;
    const headers = shownTag.current ? { 'if-none-match': shownTag.current } : undefined;
    const response = await send('GET', sessionPath(sessionId, '/screen'), { headers, signal });
    if (response.status !== 200) return;
    const url = URL.createObjectURL(await response.blob());
    setPicture({ url, tag: response.headers.get('etag') ?? '' });
  };
  const { error } = useLoad(renew, [sessionId, onScreen], onScreen ? 1000 : undefined);
  useEffect(() => () => picture && URL.revokeObjectURL(picture.url), [picture]);

  return (
    <div ref={frame} class="thumbnail">
      {picture && !error ? (
        <img src={picture.url} alt="The session's screen" />
      ) : (
        <span class="soft">{error && 'No picture'}</span>
      )}
    </div>
  );
}
