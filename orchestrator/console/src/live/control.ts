// What `v1/sessions/ID/control` gives and takes.
import type { Handoff } from '../api';

export interface Tab {
  tab: number;
  title: string;
  url: string;
  shown: boolean;
}

export interface Dialog {
  tab: number;
  kind: 'alert' | 'confirm' | 'prompt' | 'beforeunload';
  message: string;
  defaultText?: string;
}

export interface Control {
  holder: string | null;
  handoff: Handoff | null;
  tabs: Tab[];
  dialog: Dialog | null;
}

export type Act =
  | { action: 'take'; force?: true }
  | { action: 'release' | 'back' | 'forward' | 'reload' | 'newTab' }
  | { action: 'navigate'; url: string }
  | { action: 'showTab' | 'closeTab'; tab: number }
  | { action: 'dialog'; accept: boolean; text?: string };

export function tabTitle({ title, url }: Tab) {
  const name = title.trim() || url;
  return name && name !== 'about:blank' ? name : 'Blank tab';
}
