import type RFB from '@novnc/novnc';
import type { RefObject } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { sessionPath, withCredentials } from '../api';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;
// As in recorder/live/live.h.
const TEXT_MESSAGE = 86;
const TEXT_LIMIT = 65536;

/** On the viewer's own socket, since by any other way it could overtake a key or a click. */
export function sendText(socket: WebSocket, text: string) {
  const utf8 = new TextEncoder().encode(text);
  if (utf8.length > TEXT_LIMIT)
    throw new Error('Nothing was pasted: the text is over 64 KiB. Paste it in parts.');
  const message = new Uint8Array(8 + utf8.length);
  message[0] = TEXT_MESSAGE;
  new DataView(message.buffer).setUint32(4, utf8.length);
  message.set(utf8, 8);
  socket.send(message);
}

/**
 * Shows a session in `target`, and connects again whenever the socket closes. `viewer` and
 * `socket` are there while it is connected. `onClose` gets the reason of each close, which is empty
 * for a lost line.
 */
export function useViewer(
  sessionId: string,
  target: RefObject<HTMLElement>,
  onClose: (reason: string) => void,
) {
  const [state, setState] = useState<{ viewer?: RFB; socket?: WebSocket; lost?: boolean }>({});

  useEffect(() => {
    const url = new URL(sessionPath(sessionId, '/vnc'), location.href).href.replace(/^http/, 'ws');
    let retryMs = FIRST_RETRY_MS;
    let timer: number | undefined;
    let open: RFB | undefined;
    let stopped = false;

    const connect = async () => {
      // noVNC tries out the browser's video decoder as it loads, which other pages need not wait for.
      const { default: Viewer } = await import('@novnc/novnc');
      if (stopped || !target.current) return;
      const socket = new WebSocket(withCredentials(url));
      const viewer = (open = new Viewer(target.current, socket));
      viewer.viewOnly = true;
      viewer.scaleViewport = true;
      viewer.focusOnClick = false;
      viewer.background = 'none';
      viewer.qualityLevel = 8;
      viewer.addEventListener('connect', () => {
        retryMs = FIRST_RETRY_MS;
        setState({ viewer, socket });
      });
      socket.addEventListener('close', ({ reason }) => {
        open = undefined;
        if (stopped) return;
        setState({ lost: true });
        onClose(reason);
        timer = setTimeout(() => void connect(), retryMs);
        retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
      });
    };
    void connect();
    return () => {
      stopped = true;
      clearTimeout(timer);
      open?.disconnect();
    };
  }, [sessionId]);

  return state;
}
