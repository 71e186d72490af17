// Switches between light and dark. The choice is a cookie, so the server renders it and nothing flashes.
export function watchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const changed = () => document.dispatchEvent(new Event("duly:theme"));
  system.addEventListener("change", changed);
  document.getElementById("theme")?.addEventListener("click", () => {
    const usual = system.matches ? "dark" : "light";
    const chosen = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
    root.dataset.theme = chosen === usual ? "" : chosen;
    document.cookie = `duly_theme=${root.dataset.theme}; path=${document.body.dataset.prefix || "/"}; max-age=31536000; samesite=lax`;
    changed();
  });
}
