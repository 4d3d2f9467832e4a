// Turns what an operator types into keysyms. noVNC's own handler listens on a canvas,
// where there is no paste and no input method, and it sends a Mac's Cmd as Alt.

const MAC = /Mac|iPhone|iPad/.test(navigator.platform);
const SHIFT = 0xffe1;
const CONTROL = 0xffe3;
const ALT = 0xffe9;
const F1 = 0xffbe;
const NAMED = new Map(
  Object.entries({
    Backspace: 0xff08,
    Tab: 0xff09,
    Enter: 0xff0d,
    Escape: 0xff1b,
    Home: 0xff50,
    ArrowLeft: 0xff51,
    ArrowUp: 0xff52,
    ArrowRight: 0xff53,
    ArrowDown: 0xff54,
    PageUp: 0xff55,
    PageDown: 0xff56,
    End: 0xff57,
    Insert: 0xff63,
    Delete: 0xffff,
  }),
);

const EDITS: Record<string, string> = {
  deleteContentBackward: 'Backspace',
  insertLineBreak: 'Enter',
};

const isCharacter = (key: string) => [...key].length === 1;

function keysymOf(key: string) {
  if (/^F([1-9]|1[0-2])$/.test(key)) return F1 + Number(key.slice(1)) - 1;
  if (!isCharacter(key)) return NAMED.get(key);
  const point = key.codePointAt(0) ?? 0;
  return point <= 0xff ? point : 0x1000000 + point;
}

function modifiersOf(event: KeyboardEvent | MouseEvent) {
  // AltGr, and a Mac's Option, choose a character: the page must not see a shortcut.
  const choosing =
    'key' in event &&
    isCharacter(event.key) &&
    (MAC ? event.altKey && !event.metaKey && !event.ctrlKey : event.getModifierState('AltGraph'));
  const held = new Set<number>();
  if (event.shiftKey) held.add(SHIFT);
  if (!choosing && (event.ctrlKey || (MAC && event.metaKey))) held.add(CONTROL);
  if (!choosing && event.altKey) held.add(ALT);
  return held;
}

/** On a layout such as Russian, a shortcut goes by the key's place: Ctrl+ф is Ctrl+A. */
function shortcutKey({ key, code }: KeyboardEvent) {
  const latin = /^Key([A-Z])$/.exec(code)?.[1];
  return latin && /^[^ -~]$/u.test(key) ? latin.toLowerCase() : key;
}

/** Without `down`, a press and its release. */
type SendKey = (keysym: number, down?: boolean) => void;

export class Keyboard {
  private held = new Set<number>();
  /** After a copy in the page, paste uses the page's clipboard, until the focus leaves. */
  private copiedInPage = false;

  constructor(
    private readonly send: SendKey,
    private readonly onCopy: () => void,
  ) {}

  private hold(wanted: Set<number>) {
    for (const keysym of this.held) if (!wanted.has(keysym)) this.send(keysym, false);
    for (const keysym of wanted) if (!this.held.has(keysym)) this.send(keysym, true);
    this.held = wanted;
  }

  /** Holds just the modifiers that `event` has. */
  follow = (event: KeyboardEvent | MouseEvent) => this.hold(modifiersOf(event));

  leave = () => {
    this.copiedInPage = false;
    this.hold(new Set());
  };

  /** Keys that make no keysym, and those that paste, are left to the operator's browser. */
  press(event: KeyboardEvent) {
    if (event.isComposing || event.keyCode === 229) return;
    if (event.metaKey && !MAC) return;
    this.follow(event);
    const key = this.held.has(CONTROL) ? shortcutKey(event) : event.key;
    const pastes = this.held.has(CONTROL) ? /^v$/i.test(key) : event.shiftKey && key === 'Insert';
    const keysym = keysymOf(key);
    if ((pastes && !this.copiedInPage) || keysym === undefined) return;
    event.preventDefault();
    this.send(keysym);
    if (!this.held.has(CONTROL) || !/^[cx]$/.test(key)) return;
    this.copiedInPage = true;
    this.onCopy();
  }

  /** An on-screen keyboard may report Backspace and Enter only as edits. */
  edit = (event: InputEvent) => {
    const keysym = NAMED.get(EDITS[event.inputType] ?? '');
    if (event.isComposing || keysym === undefined) return;
    event.preventDefault();
    this.send(keysym);
  };
}
