// The site that the released build visited. Stored policies and site data name its port, so the
// port is fixed.
import { until } from '../support/server.mjs';
import { colourPage, startSite } from '../support/site.mjs';

export const PORT = 31780;
export const ORIGIN = `http://shop.test:${PORT}`;

export const SECRETS = { password: 'test pässword', token: 'test-token', pin: 'test-pin-1234' };
export const PROXY_LOGIN = 'tester:test-proxy-password';
export const FILES = { 'invoice.csv': 'item,price\ntea,3\n', 'order.txt': 'Two more, please.' };

const FORM = `<form method="post" action="/session"><input name="password" type="password">
  <button>Go</button></form><a href="/invoice">Invoice</a><input type="file">`;

const ROUTES = {
  '/': (request) => colourPage(request.query.get('colour') ?? 'white', FORM),
  '/login'(request, response) {
    response.setHeader('set-cookie', `sid=${request.query.get('as')}; HttpOnly`);
    return 'Welcome';
  },
  '/invoice'(_, response) {
    response.setHeader('content-disposition', 'attachment; filename=invoice.csv');
    return FILES['invoice.csv'];
  },
};

/** Waits for the port, which another run of these tests may have. */
export function startShop() {
  const attempt = () =>
    startSite(ROUTES, undefined, PORT).catch((error) => {
      if (error.code !== 'EADDRINUSE') throw error;
    });
  return until(attempt, `port ${PORT} to be free`, 240000);
}

/** Stores `value`, if there is one, in localStorage and IndexedDB. Returns what the two hold. */
export const siteData = (page, value) =>
  page.evaluate(async (value) => {
    const done = (request) =>
      new Promise((resolve, reject) => {
        request.onsuccess = request.oncomplete = () => resolve(request.result);
        request.onerror = () => reject(request.error);
      });
    const opening = indexedDB.open('shop');
    opening.onupgradeneeded = () => opening.result.createObjectStore('login');
    const transaction = (await done(opening)).transaction('login', 'readwrite');
    const store = transaction.objectStore('login');
    if (value) {
      localStorage.token = value;
      store.put(value, 'token');
    }
    const [record] = await Promise.all([done(store.get('token')), done(transaction)]);
    return [localStorage.token, record];
  }, value);
