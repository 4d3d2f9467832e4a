// The server's API: its types, who is signed in, and requests. Paths are relative to the page.
import { proofHeader } from './signin/proofs';

export type Role = 'agent' | 'operator' | 'auditor' | 'admin';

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

let signedIn: Key | null = null;
let onKeyChange: ((key: Key | null) => void) | undefined;

export function setKey(key: Key | null) {
  signedIn = key;
  onKeyChange?.(key);
}

export function watchKey(listener: (key: Key | null) => void) {
  onKeyChange = listener;
}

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
  /** A string or a Blob is sent as it is, anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

async function refusal(response: Response) {
  const answer = (await response.json().catch(() => null)) as { message?: string } | null;
  const fallback = `The server answered with status ${response.status}.`;
  return new ApiError(response.status, answer?.message ?? fallback);
}

/** Throws an ApiError with the server's message. A 401 also brings up the sign-in form. */
export async function send(method: string, path: string, options: RequestOptions = {}) {
  const { body, signal } = options;
  const headers = { ...proofHeader(), ...options.headers };
  const raw = body === undefined || typeof body === 'string' || body instanceof Blob;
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
  if (response.status === 401) setKey(null);
  if (response.status >= 400) throw await refusal(response);
  return response;
}

/** As `send`, for an answer in JSON. */
export async function request<T>(method: string, path: string, options?: RequestOptions) {
  return (await (await send(method, path, options)).json()) as T;
}

export const get = <T>(path: string, signal?: AbortSignal) => request<T>('GET', path, { signal });
export const post = <T>(path: string, body?: unknown) => request<T>('POST', path, { body });

export const sessionPath = (id: string, rest = '') =>
  `v1/sessions/${encodeURIComponent(id)}${rest}`;
