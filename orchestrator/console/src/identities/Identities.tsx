import './identities.css';
import { useState } from 'preact/hooks';
import { get, may, send } from '../api';
import { go, href } from '../router';
import { Confirm } from '../ui/Confirm';
import { useGet } from '../ui/hooks';
import { Badge, Empty, ErrorNotice, Loading, PageHead, Untrusted } from '../ui/parts';
import { draftOf } from './drafts';
import { Identity } from './Identity';
import { pauseOf, usePauses } from './Pause';
import { identityPath, NAME_RULE, type Policy, TEMPLATES } from './policy';

const FIRST_STEP = `echo '{"name": "reader", "egress": {"allow": ["example.com"]}}' | vitrine identity apply -`;

async function create(fields: FormData) {
  const name = fields.get('name') as string;
  const hosts = (fields.get('hosts') as string).split(/[\s,]+/).filter(Boolean);
  // A PUT would replace it without a word.
  if ((await get<Policy[]>('v1/identities')).some((policy) => policy.name === name))
    throw new Error(`There is an identity named ${name} already; choose another name.`);
  const body = { name, ...TEMPLATES[Number(fields.get('template'))]?.policy(hosts) };
  await send('PUT', identityPath(name), { body });
  go(['identities', name]);
}

const NewIdentity = ({ onClose }: { onClose: () => void }) => (
  <Confirm title="New identity" action="Create" onConfirm={create} onClose={onClose}>
    <label class="field">
      Name
      <input name="name" required placeholder="billing" autocomplete="off" {...NAME_RULE} />
    </label>
    <label class="field">
      Hosts that it may reach
      <input name="hosts" required placeholder="*.example.com, login.example.net" />
    </label>
    <label class="field">
      Template
      <select name="template">
        {TEMPLATES.map(({ label }, index) => (
          <option value={index}>{label}</option>
        ))}
      </select>
    </label>
  </Confirm>
);

const reach = ({ egress }: Policy) =>
  egress?.allow?.map((host) => (host === '*' ? 'the public internet' : host)).join(', ') ||
  'nothing';

function Table({ policies }: { policies: Policy[] }) {
  const pauses = usePauses();
  return (
    <div class="card flush">
      <table class="identities">
        <thead>
          <tr>
            <th>Name</th>
            <th>May reach</th>
            <th>Sessions save the login</th>
            <th class="number">Request rules</th>
            <th class="number">Secrets</th>
          </tr>
        </thead>
        <tbody>
          {policies.map((policy) => (
            <tr key={policy.name}>
              <td>
                <a href={href(['identities', policy.name])}>{policy.name}</a>{' '}
                {pauseOf({ name: policy.name, pauses }) && <Badge tone="bad">Paused</Badge>}{' '}
                {draftOf(policy.name) && <Badge tone="warn">Not saved</Badge>}
              </td>
              <td class="reach">
                <Untrusted text={reach(policy)} line />
              </td>
              <td>{policy.profile?.persist ? 'Yes' : 'No'}</td>
              <td class="number">{policy.requests?.length ?? 0}</td>
              <td class="number">{Object.keys(policy.secrets ?? {}).length}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function List() {
  const { data, error } = useGet<Policy[]>('v1/identities');
  const [creating, setCreating] = useState(false);
  const mayChange = may('changeIdentities');
  return (
    <>
      <PageHead title="Identities" note="Who an agent may be: a policy, a saved login and secrets.">
        {mayChange && (
          <button class="primary" onClick={() => setCreating(true)}>
            New identity…
          </button>
        )}
      </PageHead>
      <div class="stack">
        <ErrorNotice error={error} />
        {!data && !error && <Loading />}
        {!!data?.length && (
          <Table policies={[...data].sort((a, b) => a.name.localeCompare(b.name))} />
        )}
        {data?.every(({ name }) => name === 'default') && (
          <Empty title="No identity of your own yet" command={mayChange ? FIRST_STEP : undefined}>
            An identity limits where an agent may go, and lets it start logged in.{' '}
            {mayChange
              ? 'Make one with the button above, or in a terminal:'
              : 'An admin can make one.'}
          </Empty>
        )}
      </div>
      {creating && <NewIdentity onClose={() => setCreating(false)} />}
    </>
  );
}

export const Identities = ({ name }: { name?: string }) =>
  name ? <Identity key={name} name={name} /> : <List />;
