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

export type Prompt = { id: number } & (
  | { kind: 'file'; multiple: boolean }
  | { kind: 'picker'; input: string; name: string; value: string; min: string; max: string }
  | { kind: 'password'; origin: string; realm: string }
  | { kind: 'passkey' }
);

export interface Answer {
  text?: string;
  files?: string[];
  username?: string;
  password?: string;
}

export interface Control {
  holder: string | null;
  handoff: Handoff | null;
  tabs: Tab[];
  dialog: Dialog | null;
  prompt?: Prompt | null;
}

export type Act =
  | { action: 'take'; force?: true }
  | { action: 'release' | 'back' | 'forward' | 'reload' | 'newTab' }
  | { action: 'navigate'; url: string }
  | { action: 'showTab' | 'closeTab'; tab: number }
  | { action: 'dialog'; accept: boolean; text?: string }
  | ({ action: 'answer'; prompt: number; accept: boolean } & Answer);

export function tabTitle({ title, url }: Tab) {
  const name = title.trim() || url;
  return name && name !== 'about:blank' ? name : 'Blank tab';
}
