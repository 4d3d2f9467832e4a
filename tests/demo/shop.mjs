// A small site with a login and a download, for the sample agent.
import { startSite } from '../support/site.mjs';

const page = (title, body) => `<!doctype html><title>${title}</title>
<style>
  body { margin: 0; font: 18px/1.5 sans-serif; color: #1c2733; background: #eef2f6 }
  header { padding: 16px 48px; color: white; background: #1d4e89; font-weight: bold }
  main { max-width: 620px; margin: 48px auto; padding: 16px 40px 40px; background: white; border-radius: 8px }
  label, input { display: block; width: 100%; box-sizing: border-box; margin-bottom: 12px }
  input, button { padding: 8px 16px; font: inherit }
  table { width: 100%; border-collapse: collapse; margin-bottom: 24px }
  td, th { padding: 8px; text-align: left; border-bottom: 1px solid #ccd5de }
</style>
<header>Example Supplies</header><main><h1>${title}</h1>${body}</main>`;

const invoices = [
  ['Invoice', 'Item', 'Amount'],
  ['1041', 'Paper', '48.00'],
  ['1042', 'Toner', '212.50'],
];

const signedIn = (handler) => (request, response) =>
  request.headers.cookie?.includes('login=yes')
    ? handler(request, response)
    : void response.writeHead(303, { location: '/' }).end();

export const startShop = () =>
  startSite({
    '/': page(
      'Sign in',
      `<form method="post" action="/login">
        <label>User <input name="user"></label>
        <label>Password <input name="password" type="password"></label>
        <button>Sign in</button>
      </form>`,
    ),
    '/login': (request, response) => {
      const right = new URLSearchParams(String(request.body)).get('password') === 'demo-password';
      if (right) response.setHeader('set-cookie', 'login=yes; HttpOnly');
      response.writeHead(303, { location: '/invoices' }).end();
    },
    '/invoices': signedIn(() =>
      page(
        'Invoices',
        `<table>${invoices.map((row, i) => `<tr>${row.map((cell) => `<${i ? 'td' : 'th'}>${cell}`).join('')}`).join('')}</table>
         <a href="/invoices.csv" download>Download as CSV</a>`,
      ),
    ),
    '/invoices.csv': signedIn((_, response) => {
      response.setHeader('content-type', 'text/csv');
      return invoices.map((row) => `${row}\n`).join('');
    }),
  });
