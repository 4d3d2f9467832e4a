// The server's API: its types, who is signed in, and requests. Paths are relative to the page.
import { proofHeader, withProof } from './signin/proofs';

export type Role = 'agent' | 'operator' | 'auditor' | 'admin' | 'link';

export interface Key {
  name: string;
  role: Role;
  identities?: string[] | null;
}

export type Status = 'PENDING' | 'RUNNING' | 'COMPLETED' | 'TIMED_OUT' | 'ERROR';

export interface Handoff {
  reason: string;
  since: string;
}

export interface Flag {
  kind: string;
  message: string;
  seq: number;
  ms: number;
}

export interface Review {
  verdict: 'fine' | 'incident';
  key: string;
  time: string;
  note?: string;
}

export interface Session {
  id: string;
  identity: string;
  key: string;
  /** Only in a fleet. */
  node?: string;
  status: Status;
  endReason?: string | null;
  endMessage?: string | null;
  sealed: boolean;
  createdAt: string;
  startedAt?: string | null;
  endedAt?: string | null;
  expiresAt?: string | null;
  retainUntil?: string | null;
  hold?: unknown;
  flags: Flag[];
  review: Review | null;
  timestampMissing?: boolean;
  erased?: unknown;
  login?: boolean;
  /** Only in the result of a search by text. */
  match?: { sentence: string; seq: number; ms: number };
  archive?: { mode: 'sent' | 'full'; cut: number; limitReached: boolean };
  rerun?: { session: string; uploaded: boolean };
  userMetadata?: Record<string, unknown> | null;
  context?: { id: string; persist: boolean; version?: number; savedVersion?: number } | null;
  attention?: { holder: string | null; handoff: Handoff | null; approvals: number };
  usage?: {
    durationMs?: number;
    commands?: number;
    connections?: number;
    refusals?: number;
    bytesSent?: number;
    bytesReceived?: number;
  };
}

export const isLive = (session: Session) => ['PENDING', 'RUNNING'].includes(session.status);

/** Its node was lost before the recording had left it. */
export const isLost = (session: Session) => session.endReason === 'nodeLost' && !session.sealed;

/** The server enforces these; the console only leaves out what would be refused. */
const ROLES = {
  endSessions: ['agent', 'operator', 'admin'],
  control: ['operator', 'admin'],
  approve: ['operator', 'admin'],
  approveOwn: ['admin'],
  review: ['operator', 'auditor', 'admin'],
  pause: ['operator', 'admin'],
  readPolicies: ['operator', 'auditor', 'admin'],
  verify: ['operator', 'auditor', 'admin'],
  export: ['auditor', 'admin'],
  hold: ['auditor', 'admin'],
  readAudit: ['auditor', 'admin'],
  erase: ['admin'],
  changeIdentities: ['admin'],
} satisfies Record<string, Role[]>;

export type Ability = keyof typeof ROLES;

type KeyListener = (key: Key | null, why?: string) => void;

let signedIn: Key | null = null;
let onKeyChange: KeyListener | undefined;
let linkToken: string | undefined;

/** `why` explains a sign-out that the reader did not ask for. */
export function setKey(key: Key | null, why?: string) {
  signedIn = key;
  onKeyChange?.(key, why);
}

export function watchKey(listener: KeyListener) {
  onKeyChange = listener;
}

/** From now on, requests present a link's token in the place of a sign-in. */
export function presentLink(token: string, name: string) {
  linkToken = token;
  signedIn = { name, role: 'link' };
}

/** For a WebSocket, which can have no headers. */
export const withCredentials = (url: string) =>
  linkToken ? `${url}?token=${linkToken}` : withProof(url);

/** The name of the key that is signed in. */
export const myName = () => signedIn?.name;

export function may(ability: Ability): boolean {
  if (!signedIn || (ability === 'readAudit' && signedIn.identities?.length)) return false;
  return (ROLES[ability] as Role[]).includes(signedIn.role);
}

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number) =>
  error instanceof ApiError && error.status === status;

export interface RequestOptions {
  /** A string, a Blob or a form is sent as it is, anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

async function refusal(response: Response) {
  const answer = (await response.json().catch(() => null)) as { message?: string } | null;
  const fallback = `The server answered with status ${response.status}.`;
  return new ApiError(response.status, answer?.message ?? fallback);
}

/** Once the cookie has lapsed, the server no longer knows that there was a sign-in. */
const reasonOf = ({ message }: Error) =>
  message.endsWith('sign in again') ? message : 'the sign-in has ended; sign in again';

/** Throws an ApiError with the server's message. A 401 also brings up the sign-in form. */
export async function send(method: string, path: string, options: RequestOptions = {}) {
  const { body, signal } = options;
  const credentials = linkToken ? { authorization: `Bearer ${linkToken}` } : proofHeader();
  const headers = { ...credentials, ...options.headers };
  const raw =
    body === undefined ||
    typeof body === 'string' ||
    body instanceof Blob ||
    body instanceof FormData;
  const response = await fetch(path, {
    method,
    signal,
    cache: 'no-store',
    headers: raw ? headers : { 'content-type': 'application/json', ...headers },
    body: raw ? body : JSON.stringify(body),
  }).catch((error: unknown) => {
    if (signal?.aborted) throw error;
    throw new ApiError(0, 'The server does not answer. Check that it runs and can be reached.');
  });
  if (response.status < 400) return response;
  const error = await refusal(response);
  // A request that crossed another tab's sign-in went out with the old proof.
  const isCurrent = !linkToken && JSON.stringify(credentials) === JSON.stringify(proofHeader());
  if (response.status === 401 && signedIn && isCurrent) setKey(null, reasonOf(error));
  throw error;
}

/** As `send`, for an answer in JSON. */
export async function request<T>(method: string, path: string, options?: RequestOptions) {
  return (await (await send(method, path, options)).json()) as T;
}

export const get = <T>(path: string, signal?: AbortSignal) => request<T>('GET', path, { signal });
export const post = <T>(path: string, body?: unknown) => request<T>('POST', path, { body });

export const sessionPath = (id: string, rest = '') =>
  `v1/sessions/${encodeURIComponent(id)}${rest}`;
