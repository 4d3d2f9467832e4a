// Prints the title of the page at the given address.
import { chromium } from 'playwright-core';

const browser = await chromium.connectOverCDP(process.env.VITRINE_CDP_URL);
const page = browser.contexts()[0].pages()[0];
await page.goto(process.argv[2]);
console.log(await page.title());
await browser.close();
