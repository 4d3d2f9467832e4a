// The theme follows the system until the reader picks the other one.
import { withStorage } from '../storage';

const system = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = () => (system.matches ? 'dark' : 'light');
const root = document.documentElement.dataset;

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
