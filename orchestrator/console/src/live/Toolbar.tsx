// The tab strip and the address bar, which are not part of the picture.
import { useState } from 'preact/hooks';
import { tame } from '../ui/format';
import { IconButton } from '../ui/Icon';
import { Untrusted } from '../ui/parts';
import { type Act, type Tab, tabTitle } from './control';

interface Props {
  tabs: Tab[];
  driving: boolean;
  act: (act: Act) => void;
  /** Whether the reader has to stay with the pages that are open. */
  isConfined?: boolean;
}

export function TabStrip({ tabs, driving, act, isConfined }: Props) {
  return (
    <div class="tab-strip">
      <ul aria-label="Tabs">
        {tabs.map((each) => {
          const { tab, shown } = each;
          return (
            <li key={tab} class={shown ? 'shown' : undefined}>
              <button
                class="quiet"
                aria-current={shown}
                disabled={!driving}
                onClick={() => act({ action: 'showTab', tab })}
              >
                <Untrusted line limit={200} text={tabTitle(each)} />
              </button>
              {driving && tabs.length > 1 && (
                <IconButton
                  icon="close"
                  label={`Close ${tame(tabTitle(each), 60)}`}
                  onClick={() => act({ action: 'closeTab', tab })}
                />
              )}
            </li>
          );
        })}
      </ul>
      {driving && !isConfined && (
        <IconButton icon="plus" label="New tab" onClick={() => act({ action: 'newTab' })} />
      )}
    </div>
  );
}

const STEPS = [
  ['back', 'Back'],
  ['forward', 'Forward'],
  ['reload', 'Reload'],
] as const;

export function AddressBar({ tabs, driving, act, isConfined }: Props) {
  const url = tabs.find(({ shown }) => shown)?.url ?? '';
  const [draft, setDraft] = useState<string>();
  return (
    <form
      class="address-bar"
      onSubmit={(event) => {
        event.preventDefault();
        const wanted = (draft ?? url).trim();
        if (driving && wanted && !isConfined) act({ action: 'navigate', url: wanted });
        setDraft(undefined);
      }}
    >
      {STEPS.map(([action, label]) => (
        <IconButton
          key={action}
          icon={action}
          label={label}
          disabled={!driving}
          onClick={() => act({ action })}
        />
      ))}
      <input
        aria-label="Address"
        dir="ltr"
        inputMode="url"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        placeholder={driving && !isConfined ? 'Type an address and press Enter' : 'about:blank'}
        readOnly={!driving || isConfined}
        value={draft ?? (url === 'about:blank' ? '' : tame(url, 8192))}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onFocus={(event) => event.currentTarget.select()}
        onKeyDown={(event) => event.key === 'Escape' && setDraft(undefined)}
        // Going to another window, to copy an address, keeps what was typed.
        onBlur={() => document.hasFocus() && setDraft(undefined)}
      />
    </form>
  );
}
