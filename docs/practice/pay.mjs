// An agent that needs a person twice, for the operator's start page. Run it with `vitrine run`.
import { chromium } from 'playwright-core';

const browser = await chromium.connectOverCDP(process.env.VITRINE_CDP_URL);
const page = browser.contexts()[0].pages()[0];
// A person may take longer than Playwright's default of 30 seconds.
page.setDefaultTimeout(0);
await page.goto('http://localhost:8080/login');

const cdp = await page.context().newCDPSession(page);
const { key } = await cdp.send('Vitrine.requestHandoff', { reason: 'Please sign in for me' });
console.log(`${key} handed control back`);

await page.getByRole('button', { name: 'Pay' }).click();
console.log(await page.locator('h1').textContent());
await browser.close();
