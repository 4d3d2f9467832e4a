import { useState } from 'preact/hooks';
import { get, may } from '../api';
import type { Entry } from '../log/entry';
import { go } from '../router';
import { Confirm } from '../ui/Confirm';
import { Untrusted } from '../ui/parts';
import { allowanceFor } from './allowance';
import { draftOf, keepDraft } from './drafts';
import { identityPath, type Policy, writePolicy } from './policy';

function parseDraft(text: string) {
  try {
    return JSON.parse(text) as Policy;
  } catch {
    throw new Error(
      'Your unsaved changes to this policy are not valid JSON. Mend or discard them.',
    );
  }
}

/** For a refusal: offers the entry that would allow it, and puts that into the policy's editor. */
export function AllowRefusal({ identity, entry }: { identity: string; entry: Entry }) {
  const [asked, setAsked] = useState(false);
  const allowance = allowanceFor(entry);
  if (!allowance || !may('changeIdentities')) return null;
  const openEditor = async () => {
    const stored = writePolicy(await get<Policy>(identityPath(identity)));
    const draft = draftOf(identity) ?? { text: stored, base: stored };
    const policy = parseDraft(draft.text);
    allowance.add(policy);
    keepDraft(identity, { ...draft, text: writePolicy(policy) });
    go(['identities', identity]);
  };
  return (
    <>
      <button class="quiet" onClick={() => setAsked(true)}>
        Allow this…
      </button>
      {asked && (
        <Confirm
          title={`Allow this for ${identity}?`}
          action="Add in the editor"
          onConfirm={openEditor}
          onClose={() => setAsked(false)}
        >
          <p>Add this entry {allowance.place}:</p>
          <pre class="command">
            <Untrusted text={JSON.stringify(allowance.value)} />
          </pre>
          <p class="soft">Nothing changes until you save the policy.</p>
        </Confirm>
      )}
    </>
  );
}
