import { useState } from 'preact/hooks';
import { get, send } from '../api';
import { Confirm } from '../ui/Confirm';
import { useLoad } from '../ui/hooks';
import { Badge, ErrorNotice } from '../ui/parts';
import { identityPath, NAME_RULE, type Policy } from './policy';

interface Secret {
  name: string;
  used: boolean;
}

export function Secrets({ policy }: { policy: Policy }) {
  const path = (name = '') => identityPath(policy.name, `/secrets/${encodeURIComponent(name)}`);
  const { data, error, reload } = useLoad(
    (signal) => get<Secret[]>(path(), signal),
    [JSON.stringify(policy)],
  );
  const [setting, setSetting] = useState<string>();
  const [deleting, setDeleting] = useState<string>();
  const set = (fields: FormData) =>
    send('PUT', path(fields.get('name') as string), { body: { value: fields.get('value') } }).then(
      reload,
    );
  const names = new Set(
    data && [...data.map(({ name }) => name), ...Object.keys(policy.secrets ?? {})],
  );

  return (
    <section class="card stack" aria-label="Secrets">
      <header class="row">
        <h2>Secrets</h2>
        <button onClick={() => setSetting('')}>Set a secret…</button>
      </header>
      <ErrorNotice error={error} />
      {data && !names.size && (
        <p class="soft">
          None. A secret is a password that the site gets and the agent never sees. The policy’s{' '}
          <code>secrets</code> says where each may go.
        </p>
      )}
      <ul class="items">
        {[...names].sort().map((name) => {
          const stored = data?.find((secret) => secret.name === name);
          return (
            <li key={name}>
              <div>
                <code>{name}</code> {!stored && <Badge tone="warn">No value</Badge>}
                {stored?.used === false && <Badge>Not in the policy</Badge>}
              </div>
              <button aria-label={`Set ${name}`} onClick={() => setSetting(name)}>
                Set…
              </button>
              {stored && (
                <button aria-label={`Delete ${name}`} onClick={() => setDeleting(name)}>
                  Delete…
                </button>
              )}
            </li>
          );
        })}
      </ul>
      {setting !== undefined && (
        <Confirm
          title="Set a secret"
          action="Set"
          onConfirm={set}
          onClose={() => setSetting(undefined)}
        >
          <label class="field">
            Name
            <input name="name" required defaultValue={setting} autocomplete="off" {...NAME_RULE} />
          </label>
          <label class="field">
            Value
            <input
              name="value"
              type="password"
              required
              autofocus={!!setting}
              autocomplete="new-password"
            />
          </label>
          <p class="soft">It replaces any earlier value, and is never shown again.</p>
        </Confirm>
      )}
      {deleting && (
        <Confirm
          title={`Delete the secret ${deleting}?`}
          action="Delete"
          danger
          onConfirm={() => send('DELETE', path(deleting)).then(reload)}
          onClose={() => setDeleting(undefined)}
        />
      )}
    </section>
  );
}
