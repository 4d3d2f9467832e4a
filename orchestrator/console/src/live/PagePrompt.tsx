// What the browser would ask outside the page: files, a date or colour, or an HTTP password.
import { post, sessionPath } from '../api';
import { useAction } from '../ui/hooks';
import { ErrorNotice, Untrusted } from '../ui/parts';
import type { Act, Answer, Prompt } from './control';
import { Question } from './Question';

const HEADINGS = {
  file: 'The page asks for a file',
  picker: 'Choose a value',
  password: 'The site asks for a password',
  passkey: 'The page asked for a passkey',
};
const PICKERS = ['date', 'time', 'datetime-local', 'month', 'week', 'color'];

function Fields({ prompt }: { prompt: Prompt }) {
  switch (prompt.kind) {
    case 'file':
      return (
        <input name="file" type="file" aria-label="File" multiple={prompt.multiple} required />
      );
    case 'picker':
      return (
        <label class="field">
          <Untrusted text={prompt.name || 'Value'} />
          <input
            name="text"
            type={PICKERS.find((type) => type === prompt.input)}
            defaultValue={prompt.value}
            min={prompt.min}
            max={prompt.max}
            step="any"
          />
        </label>
      );
    case 'password':
      return (
        <>
          <p>
            It goes to{' '}
            <b>
              <Untrusted text={prompt.origin} />
            </b>
            {prompt.realm && (
              <>
                , which says: <Untrusted text={prompt.realm} />
              </>
            )}
          </p>
          <label class="field">
            User name
            <input name="username" autocomplete="off" autocapitalize="off" />
          </label>
          <label class="field">
            Password
            <input name="password" type="password" autocomplete="new-password" />
          </label>
        </>
      );
    case 'passkey':
      return (
        <p>
          This browser has no passkeys, and has told the page so. Choose another way to sign in.
        </p>
      );
  }
}

async function upload(sessionId: string, files: File[]): Promise<Answer> {
  const paths = [];
  for (const file of files) {
    const form = new FormData();
    form.set('file', file);
    paths.push(
      (await post<{ browserPath: string }>(sessionPath(sessionId, '/uploads'), form)).browserPath,
    );
  }
  return { files: paths };
}

export function PagePrompt(props: {
  sessionId: string;
  prompt: Prompt;
  perform: (act: Act) => Promise<void>;
}) {
  const { sessionId, prompt, perform } = props;
  const { busy, error, run } = useAction();
  async function answer(fields: FormData | null) {
    const given = fields?.has('file')
      ? await upload(sessionId, fields.getAll('file') as File[])
      : (Object.fromEntries(fields ?? []) as Answer);
    await perform({ action: 'answer', prompt: prompt.id, accept: !!fields, ...given });
  }
  return (
    <Question
      heading={HEADINGS[prompt.kind]}
      onAnswer={(fields) => run(() => answer(fields))}
      accept={busy ? 'Sending…' : 'OK'}
      canCancel={prompt.kind !== 'passkey'}
    >
      <Fields prompt={prompt} />
      <ErrorNotice error={error} />
    </Question>
  );
}
