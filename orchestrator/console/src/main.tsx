import './style/base.css';
import { render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { get, hasStatus, isLive, type Key, may, type Session, sessionPath } from './api';
import { setKey, watchKey } from './api';
import { Audit } from './audit/Audit';
import { History } from './history/History';
import { Identities } from './identities/Identities';
import { Replay } from './replay/Replay';
import { useRoute } from './router';
import { SignIn } from './signin/SignIn';
import { useGet } from './ui/hooks';
import { Navigation, SECTIONS } from './ui/Navigation';
import { Empty, ErrorNotice, Loading } from './ui/parts';
import { startTheme } from './ui/theme';

function SessionPage({ id }: { id: string }) {
  const [settled, setSettled] = useState(false);
  const { data, error } = useGet<Session>(sessionPath(id), settled ? undefined : 2000);
  useEffect(() => setSettled(!!data && !isLive(data) && data.sealed), [data]);
  if (!data) return error ? <ErrorNotice error={error} /> : <Loading />;
  return <Replay session={data} />;
}

function Page({ path: [section = '', name] }: { path: string[] }) {
  const needs = SECTIONS.find((known) => known.name === section)?.needs;
  if (needs && !may(needs))
    return <Empty title="Not for this key">Sign in with a key whose role may see this page.</Empty>;
  if (section === 'sessions' && name) return <SessionPage key={name} id={name} />;
  if (section === 'history') return <History />;
  if (section === 'identities') return <Identities name={name} />;
  if (section === 'audit') return <Audit />;
  return <Empty title="No such page">Check the link, or pick a section above.</Empty>;
}

function App() {
  const { path } = useRoute();
  const [signedIn, setSignedIn] = useState<Key | null>();
  const [error, setError] = useState<Error>();
  useEffect(() => {
    watchKey(setSignedIn);
    get<Key>('v1/sign-in').then(setKey, (failure: Error) => {
      if (!hasStatus(failure, 401)) setError(failure);
    });
  }, []);
  if (signedIn === undefined) return <ErrorNotice error={error} />;
  if (!signedIn) return <SignIn />;
  return (
    <>
      <Navigation signedIn={signedIn} current={path[0] ?? ''} waiting={{}} />
      <main>
        <Page path={path} />
      </main>
    </>
  );
}

startTheme();
render(<App />, document.body.appendChild(document.createElement('div')));
