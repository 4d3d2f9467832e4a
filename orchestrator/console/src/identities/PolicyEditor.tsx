import { useEffect, useId, useState } from 'preact/hooks';
import { get, hasStatus, may, request, send } from '../api';
import { Confirm } from '../ui/Confirm';
import { useAction } from '../ui/hooks';
import { Badge, ErrorNotice, Untrusted } from '../ui/parts';
import { Advice } from './Advice';
import { draftOf, keepDraft } from './drafts';
import { lineOf } from './locate';
import { identityPath, type Policy, writePolicy } from './policy';

const CHECK_AFTER_MS = 300;

/** The server's objection to the text as it last stood still, if it has one. */
function useObjection(name: string, text: string | undefined) {
  const [objection, setObjection] = useState<{ line: number; message: string }>();
  useEffect(() => {
    if (text === undefined) return setObjection(undefined);
    const controller = new AbortController();
    const { signal } = controller;
    const check = () =>
      void send('PUT', identityPath(name, '?check=true'), { body: text, signal }).then(
        () => setObjection(undefined),
        (error: Error) => {
          if (signal.aborted) return;
          const message = error.message.replace(/^the policy was refused: /, '');
          setObjection(
            hasStatus(error, 400) ? { line: lineOf(message, text), message } : undefined,
          );
        },
      );
    const timer = setTimeout(check, CHECK_AFTER_MS);
    return () => {
      clearTimeout(timer);
      controller.abort();
    };
  }, [text]);
  return objection;
}

export function PolicyEditor({
  policy,
  onStored,
}: {
  policy: Policy;
  onStored: (policy: Policy) => void;
}) {
  const { name } = policy;
  const stored = writePolicy(policy);
  const [draft, setDraft] = useState(draftOf(name));
  const [saved, setSaved] = useState(false);
  const [asked, setAsked] = useState<'discard' | 'overwrite'>();
  const { busy, error, run } = useAction(draft?.text);
  const objection = useObjection(name, draft?.text);
  const note = useId();
  const text = draft?.text ?? stored;
  const lines = text.split('\n');

  const edit = (next?: string, base = draft?.base ?? stored) => {
    keepDraft(name, next === undefined || next === stored ? undefined : { text: next, base });
    setDraft(draftOf(name));
  };
  const store = async () => {
    const answer = await request<Policy>('PUT', identityPath(name), { body: text });
    const typedSince = draftOf(name)?.text;
    edit(typedSince === text ? undefined : typedSince, writePolicy(answer));
    setSaved(true);
    onStored(answer);
  };
  const save = async () => {
    const present = await get<Policy>(identityPath(name));
    if (writePolicy(present) === draft?.base) return store();
    onStored(present);
    setAsked('overwrite');
  };

  return (
    <section class="card stack" aria-label="Policy">
      <header class="row">
        <h2>Policy</h2>
        <span role="status">
          {draft ? <Badge tone="warn">Not saved</Badge> : saved && <Badge tone="good">Saved</Badge>}
        </span>
        {may('changeIdentities') && (
          <>
            <button disabled={!draft} onClick={() => setAsked('discard')}>
              Discard…
            </button>
            <button
              class="primary"
              aria-disabled={!draft || busy}
              onClick={() => draft && run(save)}
            >
              Save
            </button>
          </>
        )}
      </header>
      <ErrorNotice error={error} />
      {may('changeIdentities') && (
        <Advice name={name} text={text} hasDraft={!!draft} onLearned={(next) => edit(next)} />
      )}
      <div class="editor mono">
        {/* The same text, unseen, gives the field its height and each line its number and mark. */}
        {lines.map((line, index) => {
          const isFaulty = objection && index + 1 === Math.min(objection.line, lines.length);
          return (
            <div class={isFaulty ? 'source faulty' : 'source'}>
              <span aria-hidden="true">{line || ' '}</span>
              {isFaulty && (
                <div id={note} class="objection" role="alert">
                  <Untrusted text={objection.message} />
                </div>
              )}
            </div>
          );
        })}
        <textarea
          aria-label="Policy as JSON"
          aria-invalid={!!objection}
          aria-describedby={objection && note}
          readOnly={!may('changeIdentities')}
          spellcheck={false}
          autocapitalize="off"
          value={text}
          onInput={(event) => edit(event.currentTarget.value)}
        />
      </div>
      <p class="soft">
        A running session keeps the policy that it started with.{' '}
        <code>vitrine identity schema</code> prints every key.
      </p>
      {asked === 'discard' && (
        <Confirm
          title="Discard your changes?"
          action="Discard"
          danger
          onConfirm={() => Promise.resolve(edit())}
          onClose={() => setAsked(undefined)}
        />
      )}
      {asked === 'overwrite' && (
        <Confirm
          title="Replace a newer policy?"
          action="Replace"
          danger
          onConfirm={store}
          onClose={() => setAsked(undefined)}
        >
          <p class="soft">It was changed elsewhere while you were editing, to this:</p>
          <pre class="command newer" tabIndex={0}>
            {stored}
          </pre>
        </Confirm>
      )}
    </section>
  );
}
