// A policy as far as the console reads it, and the ones that a new identity can start from.

interface FileRules {
  allow?: boolean;
  types?: string[];
}

export interface Policy {
  name: string;
  egress?: { allow?: string[] };
  profile?: { persist?: boolean };
  requests?: unknown[];
  secrets?: Record<string, unknown>;
  downloads?: FileRules;
  uploads?: FileRules;
}

export const writePolicy = (policy: Policy) => JSON.stringify(policy, null, 2);

export const identityPath = (name: string, rest = '') =>
  `v1/identities/${encodeURIComponent(name)}${rest}`;

/** The server's rule for the names of identities, profiles and secrets. */
export const NAME_RULE = {
  pattern: '[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}',
  title: "Up to 64 letters, digits, '.', '_' or '-', starting with a letter or digit",
};

const loggedIn = (hosts: string[]) => ({
  egress: { allow: hosts },
  profile: { persist: true },
  cookies: { keep: hosts },
});

export const TEMPLATES: { label: string; policy: (hosts: string[]) => object }[] = [
  { label: 'Logged in: keeps its login between sessions', policy: loggedIn },
  {
    label: 'Supervised: a person approves each change',
    policy: (hosts) => ({
      ...loggedIn(hosts),
      requests: [{ methods: ['POST', 'PUT', 'PATCH', 'DELETE'], url: '*/*', action: 'approve' }],
    }),
  },
  {
    label: 'Read-only: no posts, uploads or downloads',
    policy: (hosts) => ({
      egress: { allow: hosts },
      requests: [
        { methods: ['GET', 'HEAD', 'OPTIONS'], url: '*/*', action: 'allow' },
        { url: '*/*', action: 'block' },
      ],
      downloads: { allow: false },
      uploads: { allow: false },
    }),
  },
  { label: 'Plain: only limits the hosts', policy: (hosts) => ({ egress: { allow: hosts } }) },
];
