export type Theme = "system" | "light" | "dark";

const storageName = "serviced.theme";

export function storedTheme(): Theme {
  const stored = localStorage.getItem(storageName);
  return stored === "light" || stored === "dark" ? stored : "system";
}

export function applyTheme(theme: Theme): void {
  document.documentElement.dataset["theme"] = theme;
}

export function chooseTheme(theme: Theme): void {
  localStorage.setItem(storageName, theme);
  applyTheme(theme);
}
