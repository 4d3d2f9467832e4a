// verify.html: checks an evidence bundle in the browser. It is one file, and sends nothing anywhere.
import '../style/base.css';
import './verify.css';
import { render } from 'preact';
import { useState } from 'preact/hooks';
import { Problems } from '../evidence/Problems';
import { plural } from '../ui/format';
import { useAction } from '../ui/hooks';
import { ErrorNotice, Time, Untrusted } from '../ui/parts';
import { startTheme } from '../ui/theme';
import { Check } from './check';
import { readZip } from './inventory';
import { readKeys } from './minisign';

const MAX_SHOWN_PROBLEMS = 100;

function Verdict({ check: { problems, sessions, index } }: { check: Check }) {
  if (problems.length)
    return (
      <Problems
        title="This bundle does not verify."
        check={{ ok: false, problems: problems.slice(0, MAX_SHOWN_PROBLEMS) }}
      />
    );
  return (
    <div class="notice good problems" role="status">
      <strong>The bundle is intact.</strong> It holds {plural(sessions.length, 'session')}, exactly
      as sealed.
      {index && (
        <>
          {' '}
          <Untrusted text={index.exportedBy} /> exported it on <Time time={index.exportedAt} />.
        </>
      )}
      <ul>
        {sessions.map(({ id, identity, startedAt, log, signer }) => (
          <li>
            <Untrusted text={`${id} of ${identity}`} />
            {startedAt && (
              <>
                , begun on <Time time={startedAt} />
              </>
            )}
            : {log?.entries} log entries, signed with <code>{signer}</code>
          </li>
        ))}
      </ul>
    </div>
  );
}

/** Windows tools may have saved a key as UTF-16, whose other bytes are zero. */
const keyText = async (file: File) => (await file.text()).replaceAll('\0', '');

function Verify() {
  const [check, setCheck] = useState<Check>();
  const [progress, setProgress] = useState('');
  const { busy, error, run } = useAction();
  async function verify(fields: FormData) {
    setCheck(undefined);
    const keys = readKeys(
      (await Promise.all((fields.getAll('keys') as File[]).map(keyText))).join('\n'),
    );
    if (!keys.size)
      throw new Error("That file holds no public key. Ask the server's operator for signing.pub.");
    const items = await readZip(fields.get('bundle') as File, (done, all) =>
      setProgress(` ${done} of ${all}`),
    );
    setCheck(new Check(items, keys));
  }
  return (
    <main class="verify stack">
      <h1>Check an evidence bundle</h1>
      <p>
        This page checks the signatures, the hashes and the chain of each log. Your files stay in
        this browser, and you can save the page and use it offline. It does not check timestamps;{' '}
        <code>vitrine verify</code> does.
      </p>
      <form
        class="card stack"
        onChange={() => setCheck(undefined)}
        onSubmit={(event) => {
          event.preventDefault();
          const fields = new FormData(event.currentTarget);
          run(() => verify(fields));
        }}
      >
        <label class="field">
          Bundle (a ZIP file)
          <input name="bundle" type="file" required disabled={busy} />
        </label>
        <label class="field">
          Public keys (signing.pub)
          <input name="keys" type="file" multiple required disabled={busy} />
        </label>
        <p class="soft">
          Get the key from the server's operator, and not from whoever gave you the bundle.
        </p>
        <button class="primary" aria-disabled={busy}>
          {busy ? `Checking…${progress}` : 'Check'}
        </button>
      </form>
      <ErrorNotice error={error} />
      {check && <Verdict check={check} />}
    </main>
  );
}

startTheme();
render(<Verify />, document.body.appendChild(document.createElement('div')));
