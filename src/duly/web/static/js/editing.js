// What both editors do: show the fields that apply, have the server review them, and save.
import { post } from "./api.js";
import { element, note, problemText, errorNotes, whileBusy } from "./messages.js";

export const form = document.getElementById("editor");
export const part = (id) => document.getElementById(id);

/** `data-if="kind=daily,weekly"` shows a part for those values of a field; `*` stands for any value. */
export function showWhatApplies() {
  for (const each of form.querySelectorAll("[data-if]")) {
    const [name, wanted] = each.dataset.if.split("=");
    const field = form.elements[name];
    const value = field.type === "checkbox" && !field.checked ? "" : field.value;
    each.hidden = wanted === "*" ? !value : !wanted.split(",").includes(value);
  }
  for (const field of form.querySelectorAll("[data-if] [name]")) field.disabled = !!field.closest("[data-if][hidden]");
}

export function showProblems(problems, fieldOf) {
  const invalid = new Set(problems.map(({ path }) => fieldOf(path).replace(/\.\d+$/, "")));
  for (const field of form.querySelectorAll("[name]")) field.ariaInvalid = invalid.has(field.name) ? "true" : null;
  return problems.map((problem) => note("bad", problemText({ ...problem, path: fieldOf(problem.path) })));
}

/** Returns a function that reviews at once. An answer that a later one has overtaken is not shown. */
export function reviewAsTyped(path, body, show) {
  let latest = 0;
  let typing;
  async function review() {
    const turn = ++latest;
    clearTimeout(typing);
    const check = await post(path, body()).catch(({ message }) => ({ problems: [{ message, path: "" }] }));
    if (turn === latest) show(check);
    return check;
  }
  form.addEventListener("input", ({ target }) => {
    showWhatApplies();
    clearTimeout(typing);
    if (target.name !== "reason") typing = setTimeout(review, 250);
  });
  showWhatApplies();
  return review;
}

export function onSave(save) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    part("refusal").replaceChildren();
    whileBusy(form, () => save(event.submitter.value).catch(showSaveError));
  });
}

function showSaveError(error) {
  part("refusal").replaceChildren(...errorNotes(error));
  if (error.code !== "stale" || !form.dataset.version) return;
  const link = element("a", "", "Open the current version in a new tab");
  const kept = element("p", "soft", "Nothing was saved, and what you typed is still here. ");
  kept.append(Object.assign(link, { href: location.pathname, target: "_blank" }));
  part("refusal").append(kept);
}

export const version = () => (form.dataset.version ? Number(form.dataset.version) : null);
export const reason = () => form.elements.reason.value.trim() || null;
