import type { Session } from '../api';

export const Replay = ({ session }: { session: Session }) => <h1>{session.id}</h1>;
