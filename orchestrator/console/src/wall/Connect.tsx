// How to connect an agent to this server, in snippets to copy.
import { useState } from 'preact/hooks';
import { copyText } from '../ui/clipboard';

const base = new URL('.', location.href).href;

const SNIPPETS = {
  Playwright: `import { chromium } from 'playwright-core';

const key = process.env.VITRINE_API_KEY;
const browser = await chromium.connectOverCDP(\`${base.replace(/^http/, 'ws')}connect?apiKey=\${key}\`);
const [page] = browser.contexts()[0].pages();
await page.goto('https://example.com');
await browser.close();`,
  MCP: JSON.stringify(
    {
      mcpServers: {
        browser: { type: 'http', url: `${base}mcp`, headers: { Authorization: 'Bearer KEY' } },
      },
    },
    null,
    2,
  ),
};

function Snippet({ name, text }: { name: string; text: string }) {
  const [outcome, setOutcome] = useState<string>();
  const copy = async () =>
    setOutcome((await copyText(text)) ? 'Copied' : 'Select the text to copy it');
  return (
    <section class="card stack" aria-label={name}>
      <header class="row">
        <h3>{name}</h3>
        <button aria-live="polite" onClick={() => void copy()}>
          {outcome ?? 'Copy'}
        </button>
      </header>
      <pre class="command">{text}</pre>
    </section>
  );
}

export const Connect = () => (
  <div class="connect stack">
    <h2>Connect an agent</h2>
    <p class="soft">
      The agent needs a key of its own. An admin makes one with{' '}
      <code>vitrine key create NAME --role agent</code>.
    </p>
    <div class="snippets">
      {Object.entries(SNIPPETS).map(([name, text]) => (
        <Snippet name={name} text={text} />
      ))}
    </div>
  </div>
);
