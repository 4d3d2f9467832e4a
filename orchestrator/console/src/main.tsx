import './style/base.css';
import { render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { get, hasStatus, type Key, setKey, watchKey } from './api';
import { Console } from './Console';
import { LinkView } from './link/LinkView';
import { watchProofs } from './signin/proofs';
import { returnFromProvider } from './signin/provider';
import { SignIn } from './signin/SignIn';
import { ErrorNotice } from './ui/parts';
import { startTheme } from './ui/theme';

function App() {
  const [state, setState] = useState<{ signedIn: Key | null; notice?: string }>();
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const look = () =>
      get<Key>('v1/sign-in').then(setKey, (failure: Error) =>
        hasStatus(failure, 401) ? setState((old) => old ?? { signedIn: null }) : setError(failure),
      );
    watchKey((signedIn, why) =>
      setState({ signedIn, notice: why && `You were signed out: ${why}.` }),
    );
    watchProofs((hasProofs) =>
      hasProofs ? void look() : setKey(null, 'another tab has signed out'),
    );
    returnFromProvider().then(look, ({ message }: Error) =>
      setState({ signedIn: null, notice: message }),
    );
  }, []);
  if (!state)
    return (
      <main>
        <ErrorNotice error={error} />
      </main>
    );
  const { signedIn, notice } = state;
  return signedIn ? (
    <Console key={signedIn.name} signedIn={signedIn} />
  ) : (
    <SignIn notice={notice} />
  );
}

startTheme();
const page = location.pathname.endsWith('/view') ? <LinkView /> : <App />;
render(page, document.body.appendChild(document.createElement('div')));
