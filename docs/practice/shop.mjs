// A site to practise on, for the start pages of the manual: node shop.mjs
// It listens on 127.0.0.1:8080. Any user can sign in, with the password "demo-password".
import http from 'node:http';
import { text } from 'node:stream/consumers';

const STYLE = `body { max-width: 560px; margin: 80px auto; font: 22px/1.6 sans-serif }
  label { display: block; margin-bottom: 16px }
  input, button { padding: 6px 16px; font: inherit }`;

const PAGES = {
  'GET /login': [
    'Sign in',
    `<form method="post">
      <label>User <input name="user"></label>
      <label>Password <input name="password" type="password"></label>
      <button>Sign in</button>
    </form>`,
  ],
  'GET /': [
    'Invoices',
    `<p>Invoice 1042 for toner: 212.50. <a href="/invoices.csv">Download as CSV</a></p>
    <form method="post" action="/pay"><button name="invoice" value="1042">Pay</button></form>`,
  ],
  'POST /pay': ['Paid', '<p>Thank you.</p>'],
};

async function serve(request, response) {
  const route = `${request.method} ${request.url}`;
  if (route === 'POST /login') {
    const form = new URLSearchParams(await text(request));
    if (form.get('password') === 'demo-password')
      response.setHeader('set-cookie', 'login=yes; HttpOnly');
    return response.writeHead(303, { location: '/' }).end();
  }
  if (route !== 'GET /login' && !request.headers.cookie?.includes('login=yes'))
    return response.writeHead(303, { location: '/login' }).end();
  if (route === 'GET /invoices.csv')
    return response.writeHead(200, { 'content-type': 'text/csv' }).end('1042,Toner,212.50\n');
  if (!PAGES[route]) return response.writeHead(404).end();

  const [title, body] = PAGES[route];
  response.writeHead(200, { 'content-type': 'text/html' });
  response.end(
    `<!doctype html><title>${title}</title><style>${STYLE}</style><h1>${title}</h1>${body}`,
  );
}

http.createServer(serve).listen(8080, '127.0.0.1', () => {
  console.log('The shop is at http://localhost:8080/');
});
