// Filters, sort, page and the open row are in the URL; changing them patches the page in place.
import { refresh, visit } from "./live.js";

/** The page's address with the filters as they are typed, which the address itself follows a moment later. */
export function filtersNow() {
  const form = document.querySelector("form[data-filters]");
  const url = new URL(location.href);
  const values = new FormData(form);
  for (const place of ["page", "before"]) url.searchParams.delete(place);
  for (const input of form.querySelectorAll("[name]")) {
    const value = values.getAll(input.name).join(",") || input.dataset.ifNone;
    if (value) url.searchParams.set(input.name, value);
    else url.searchParams.delete(input.name);
  }
  return url;
}

const apply = () => visit(filtersNow(), { replace: true });

function follow(event) {
  if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  const onRow = !event.target.closest("a, button, input, .pick") && getSelection().isCollapsed;
  const link = onRow
    ? event.target.closest("[data-opens]")?.querySelector("a[data-patch]")
    : event.target.closest("a[data-patch]");
  if (!link) return;
  event.preventDefault();
  visit(link.href);
}

export function watchFilters() {
  const form = document.querySelector("form[data-filters]");
  let typing;
  form?.addEventListener("input", (event) => {
    clearTimeout(typing);
    typing = setTimeout(apply, event.target.matches("select, [type=checkbox]") ? 0 : 200);
  });
  form?.addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  document.addEventListener("click", follow);
  // The filters' own fields are not live, so only a fresh page shows them as they were.
  addEventListener("popstate", () => (form ? location.reload() : refresh()));
}
