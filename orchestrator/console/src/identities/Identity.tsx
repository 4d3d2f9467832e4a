import { useState } from 'preact/hooks';
import { may, post, send, type Session } from '../api';
import { go, href, useRoute } from '../router';
import { Confirm } from '../ui/Confirm';
import { useGet } from '../ui/hooks';
import { ErrorNotice, Loading, PageHead } from '../ui/parts';
import { draftOf, keepDraft } from './drafts';
import { PauseButton, PauseNotice, usePauses } from './Pause';
import { identityPath, type Policy } from './policy';
import { PolicyEditor } from './PolicyEditor';
import { Profile } from './Profile';
import { Secrets } from './Secrets';

export function Identity({ name }: { name: string }) {
  const { data: policy, error, set } = useGet<Policy>(identityPath(name));
  const context = useRoute().query.get('context') ?? 'default';
  const [asked, setAsked] = useState<'login' | 'delete'>();
  const pauses = usePauses();
  const close = () => setAsked(undefined);

  const logIn = async (fields: FormData) => {
    const url = (fields.get('url') as string).trim() || undefined;
    const { id } = await post<Session>(identityPath(name, '/login'), { url, context });
    go(['sessions', id]);
  };
  const remove = async () => {
    await send('DELETE', identityPath(name));
    keepDraft(name);
    go(['identities']);
  };

  if (!policy) {
    const unsaved = draftOf(name)?.text;
    if (!error) return <Loading />;
    return (
      <>
        <ErrorNotice error={error} />
        {unsaved && (
          <pre class="command" aria-label="Your unsaved policy">
            {unsaved}
          </pre>
        )}
      </>
    );
  }
  return (
    <>
      <PageHead title={name} note={<a href={href(['identities'])}>All identities</a>}>
        <a class="button" href={href(['history'], { identity: name })}>
          Its sessions
        </a>
        <PauseButton name={name} pauses={pauses} />
        {may('changeIdentities') && <button onClick={() => setAsked('delete')}>Delete…</button>}
        {may('control') && (
          <button class="primary" onClick={() => setAsked('login')}>
            Log in as this identity
          </button>
        )}
      </PageHead>
      <PauseNotice name={name} pauses={pauses} />
      <div class="identity">
        <PolicyEditor policy={policy} onStored={set} />
        <div class="stack">
          <Profile key={context} name={name} context={context} />
          {may('changeIdentities') && <Secrets policy={policy} />}
        </div>
      </div>
      {asked === 'login' && (
        <Confirm title={`Log in as ${name}`} action="Start" onConfirm={logIn} onClose={close}>
          <p class="soft">
            You get a browser under this policy, recorded like any other. Log in to the site and end
            the session; agents then start with that login.
          </p>
          <label class="field">
            Start address (optional)
            <input name="url" inputMode="url" placeholder="https://login.example.com" />
          </label>
        </Confirm>
      )}
      {asked === 'delete' && (
        <Confirm
          title={`Delete ${name}?`}
          action="Delete"
          danger
          onConfirm={remove}
          onClose={close}
        >
          <p class="soft">
            Its running sessions end, and its saved logins and secrets are deleted for good. The
            records of its sessions stay.
          </p>
        </Confirm>
      )}
    </>
  );
}
