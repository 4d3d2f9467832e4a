// An identity's saved login: importing cookies, and its versions.
import { useState } from 'preact/hooks';
import { may, post } from '../api';
import { Confirm } from '../ui/Confirm';
import { plural } from '../ui/format';
import { useAction, useGet } from '../ui/hooks';
import { Badge, Empty, ErrorNotice, Time, Untrusted } from '../ui/parts';
import { identityPath } from './policy';

interface Version {
  version: number;
  reason: string;
  createdAt?: string;
  cookies?: number;
  siteData?: boolean;
  key?: string;
  from?: number;
}

interface Import {
  imported: number;
  version: number;
  skipped: { line?: number; name?: string; reason: string }[];
}

const POLL_MS = 3000;

const REASONS: Record<string, string> = {
  import: 'Import',
  rollback: 'Rollback',
  sessionEnd: 'End of a session',
  checkpoint: 'Checkpoint',
  unreadable: 'Unreadable',
};

const Imported = ({ result: { imported, version, skipped } }: { result: Import }) => (
  <div class={`notice problems ${skipped.length ? 'warn' : 'good'}`} role="status">
    Imported {plural(imported, 'cookie')} as version {version}.
    {skipped.length > 0 && (
      <>
        {` Skipped ${skipped.length}:`}
        <ul>
          {skipped.map(({ line, name, reason }) => (
            <li>
              <Untrusted text={[line && `line ${line}`, name, reason].filter(Boolean).join(': ')} />
            </li>
          ))}
        </ul>
      </>
    )}
  </div>
);

export function Profile({ name, context }: { name: string; context: string }) {
  const path = (rest: string) =>
    identityPath(name, `${rest}?context=${encodeURIComponent(context)}`);
  const versions = useGet<Version[]>(path('/profile'), POLL_MS);
  const importing = useAction();
  const [result, setResult] = useState<Import>();
  const [target, setTarget] = useState<number>();
  const mayChange = may('changeIdentities');

  const importFrom = (input: HTMLInputElement) => {
    const file = input.files?.[0];
    if (!file) return;
    setResult(undefined);
    importing.run(() => post<Import>(path('/cookies'), file).then(setResult).then(versions.reload));
    input.value = ''; // So that the same file can be picked again.
  };

  return (
    <section class="card stack" aria-label="Saved login">
      <header class="row">
        <h2>Saved login{context !== 'default' && `: ${context}`}</h2>
        {mayChange && (
          <label class="button file">
            Import cookies…
            <input
              class="unseen"
              type="file"
              onChange={(event) => importFrom(event.currentTarget)}
            />
          </label>
        )}
      </header>
      <ErrorNotice error={importing.error ?? versions.error} />
      {result && <Imported result={result} />}
      {versions.data?.length === 0 && (
        <Empty
          title="Nothing saved yet"
          command={mayChange ? `vitrine cookies import ${name} cookies.txt` : undefined}
        >
          A version is made when someone logs in as this identity, or imports a file of cookies.
        </Empty>
      )}
      <ul class="items" aria-label="Versions">
        {versions.data?.map(
          ({ version, reason, from, key, createdAt, cookies = 0, siteData }, index) => (
            <li key={version}>
              <div>
                <strong>Version {version}</strong> · {plural(cookies, 'cookie')}
                {siteData && ' and site data'}
                <div class="soft">
                  {REASONS[reason] ?? reason}
                  {from && ` to ${from}`}
                  {key && ` by ${key}`}
                </div>
                <div class="soft">{createdAt && <Time time={createdAt} />}</div>
              </div>
              {index === 0 && <Badge tone="accent">Current</Badge>}
              {index > 0 && mayChange && (
                <button
                  aria-label={`Roll back to version ${version}`}
                  onClick={() => setTarget(version)}
                >
                  Roll back…
                </button>
              )}
            </li>
          ),
        )}
      </ul>
      {target && (
        <Confirm
          title={`Roll back to version ${target}?`}
          action="Roll back"
          onConfirm={() =>
            post(path('/profile/rollback'), { version: target }).then(versions.reload)
          }
          onClose={() => setTarget(undefined)}
        >
          <p class="soft">A copy of it becomes the newest version. The last 10 are kept.</p>
        </Confirm>
      )}
    </section>
  );
}
