export const Audit = () => <h1>Audit log</h1>;
