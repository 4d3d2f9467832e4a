// Runs in the page's own world, and lets the host decide whether a request for a passkey goes on.
() => {
  const MESSAGE = 'This browser has no passkeys. Choose another way to sign in.';
  const prototype = globalThis.CredentialsContainer?.prototype;

  function askHost() {
    const waiting = new AbortController();
    const { signal } = waiting;
    return new Promise((resolve, reject) => {
      const refuse = () => reject(new DOMException(MESSAGE, 'NotAllowedError'));
      addEventListener('vitrinepasskeyallowed', resolve, { signal });
      addEventListener('vitrinepasskeyrefused', refuse, { signal });
      globalThis.dispatchEvent(new Event('vitrinepasskey'));
    }).finally(() => waiting.abort());
  }

  // A conditional request only offers passkeys in a field, and opens no dialog.
  function apply(method, self, args) {
    const call = () => Reflect.apply(method, self, args);
    const opensDialog = args[0]?.publicKey && args[0].mediation !== 'conditional';
    return opensDialog ? askHost().then(call) : call();
  }

  for (const name of prototype ? ['get', 'create'] : [])
    prototype[name] = new Proxy(prototype[name], { apply });
};
