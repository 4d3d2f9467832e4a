/** Storage throws where the browser has it switched off; the result is then undefined. */
export function withStorage<T>(use: (storage: Storage) => T) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
