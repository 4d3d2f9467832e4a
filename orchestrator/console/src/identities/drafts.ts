// Policies that were edited and not saved. They outlast a visit to another page and a new sign-in.
// They may hold a proxy's password, so they stay out of storage, and closing the tab asks first.
import { myName } from '../api';

interface Draft {
  text: string;
  /** The stored policy when the editing began. */
  base: string;
}

const drafts = new Map<string, Draft>();
const slot = (identity: string) => `${myName()}/${identity}`;

addEventListener('beforeunload', (event) => {
  if (drafts.size) event.preventDefault();
});

export const draftOf = (identity: string) => drafts.get(slot(identity));

export function keepDraft(identity: string, draft?: Draft) {
  if (draft) drafts.set(slot(identity), draft);
  else drafts.delete(slot(identity));
}
