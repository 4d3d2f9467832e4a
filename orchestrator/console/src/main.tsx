import './style/base.css';
import { render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { get, hasStatus, type Key, setKey, watchKey } from './api';
import { Console } from './Console';
import { SignIn } from './signin/SignIn';
import { ErrorNotice } from './ui/parts';
import { startTheme } from './ui/theme';

function App() {
  const [signedIn, setSignedIn] = useState<Key | null>();
  const [error, setError] = useState<Error>();
  useEffect(() => {
    watchKey(setSignedIn);
    get<Key>('v1/sign-in').then(setKey, (failure: Error) => {
      if (!hasStatus(failure, 401)) setError(failure);
    });
  }, []);
  if (signedIn === undefined)
    return (
      <main>
        <ErrorNotice error={error} />
      </main>
    );
  return signedIn ? <Console signedIn={signedIn} /> : <SignIn />;
}

startTheme();
render(<App />, document.body.appendChild(document.createElement('div')));
