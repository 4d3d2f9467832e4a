export const Identities = ({ name }: { name?: string }) => <h1>{name ?? 'Identities'}</h1>;
