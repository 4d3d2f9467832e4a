// The theme follows the system until the reader picks the other one.
const system = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = () => (system.matches ? 'dark' : 'light');
const root = document.documentElement.dataset;

/** Storage throws where the browser has it switched off; the choice then lasts for this page. */
function withStorage<T>(use: (storage: Storage) => T) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

export function startTheme() {
  const apply = () => {
    root.theme = withStorage((storage) => storage.getItem('theme')) ?? systemTheme();
  };
  apply();
  system.addEventListener('change', apply);
}

export function toggleTheme() {
  const theme = (root.theme = root.theme === 'dark' ? 'light' : 'dark');
  withStorage((storage) =>
    theme === systemTheme() ? storage.removeItem('theme') : storage.setItem('theme', theme),
  );
}
