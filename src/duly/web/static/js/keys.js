// `/` finds, `j` and `k` walk the rows, and `g` with a letter goes to a page.
let awaitingPageKey = false;

function step(by) {
  const links = [...document.querySelectorAll("main tbody tr:not(.opened)")]
    .map((row) => row.querySelector("a"))
    .filter(Boolean);
  const here = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, here + by))]?.focus();
}

const SHORTCUTS = {
  "/": () => document.querySelector("main input[type=search]")?.focus(),
  "?": () => document.getElementById("shortcuts").showModal(),
  j: () => step(1),
  k: () => step(-1),
  g: () => (awaitingPageKey = true),
};

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) if (menu !== except) menu.open = false;
}

export function watchKeys() {
  document.addEventListener("click", (event) => closeMenus(event.target.closest("summary")?.parentElement));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") closeMenus();
    const typing = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
    if (typing || event.metaKey || event.ctrlKey || event.altKey) return;
    const page = awaitingPageKey && [...document.querySelectorAll("nav [data-key]")].find((link) => link.dataset.key === event.key);
    awaitingPageKey = false;
    if (page) return page.click();
    if (!Object.hasOwn(SHORTCUTS, event.key)) return;
    event.preventDefault();
    SHORTCUTS[event.key]();
  });
}
