// The part of noVNC's interface that the console uses. The package has no types.
declare module '@novnc/novnc' {
  export default class RFB extends EventTarget {
    constructor(target: HTMLElement, socket: WebSocket);
    viewOnly: boolean;
    scaleViewport: boolean;
    focusOnClick: boolean;
    background: string;
    qualityLevel: number;
    sendKey(keysym: number, code: null, down?: boolean): void;
    disconnect(): void;
  }
}
