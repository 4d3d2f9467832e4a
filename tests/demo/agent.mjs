// A sample agent: plain Playwright, with the address that `vitrine run` provides.
import { chromium } from 'playwright-core';

const shop = process.argv[2];
const browser = await chromium.connectOverCDP(process.env.VITRINE_CDP_URL, { slowMo: 400 });
const page = browser.contexts()[0].pages()[0];

await page.goto(shop);
await page.getByLabel('User').fill('demo');
await page.getByLabel('Password').fill('demo-password');
await page.getByRole('button', { name: 'Sign in' }).click();
await page.getByRole('heading', { name: 'Invoices' }).waitFor();
console.log('Signed in.');

const tab = await page.context().newPage();
await tab
  .goto(shop.replace('shop.test', 'tracker.test'))
  .catch((error) => console.log(`Refused, as it should be: ${error.message.split('\n')[0]}`));
await tab.close();

const started = page.waitForEvent('download');
await page.getByRole('link', { name: 'Download as CSV' }).click();
const download = await started;
console.log(
  `Download of ${download.suggestedFilename()}: ${(await download.failure()) ?? 'done'}.`,
);

await browser.close();
