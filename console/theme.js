// Light or dark: the system's choice, unless the user has made another.

const KEY = "plimsoll.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

export const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);

/** @type {() => void} */
let changed = () => {};

/** @param {() => void} redraw */
export function followTheme(redraw) {
  changed = redraw;
  system.addEventListener("change", redraw);
  withStorage((storage) => (root.dataset.theme = storage.getItem(KEY) ?? ""));
}

/** Going back to the system's theme follows the system again. */
export function toggleTheme() {
  const wantsDark = !isDark();
  const theme = wantsDark === system.matches ? "" : wantsDark ? "dark" : "light";
  root.dataset.theme = theme;
  withStorage((storage) => storage.setItem(KEY, theme));
  changed();
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // A report that is opened from a file may have none.
  }
}
