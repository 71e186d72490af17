// Has the server review a form as it is typed, and shows each problem under the name of its field.
import { post } from "./api.js";
import { fieldsOf } from "./forms.js";
import { note, problemText } from "./messages.js";

/** Finds the field of a key such as `steps.1.command`, or else the nearest one above or below that key. */
function fieldAt(form, path) {
  const [, list, index, inner] = path.match(/^(\w+)\.(\d+)(?:\.(.*))?$/) ?? [];
  const row = list && form.querySelectorAll(`[data-rows="${list}"] [data-row]`)[index];
  const wanted = row ? `${list}.${inner}` : path;
  const shown = fieldsOf(row || form).filter((field) => !field.disabled && !field.closest("[hidden]"));
  const field = shown.findLast(({ name }) => `${wanted}.`.startsWith(`${name}.`));
  return { row, field };
}

function labelOf({ row, field }) {
  const label = field?.closest("label:not(.chips > *, .tabs > *), fieldset")?.querySelector("span, legend")?.firstChild.textContent;
  return [row?.ariaLabel, label?.trim()].filter(Boolean).join(", ");
}

/** A missing key is reported at the key above it. In a form it is an empty field. */
function place(form, problem) {
  const missing = problem.message.match(/^the key '(\w+)' is missing/)?.[1];
  const empty = missing && fieldAt(form, [problem.path, missing].filter(Boolean).join("."));
  return empty?.field ? { problem: { message: "Fill this in" }, ...empty } : { problem, ...fieldAt(form, problem.path ?? "") };
}

export function showProblems(form, problems) {
  const placed = problems.map((problem) => place(form, problem));
  const invalid = new Set(placed.map(({ field }) => field));
  for (const field of form.querySelectorAll("[name]")) field.ariaInvalid = invalid.has(field) ? "true" : null;
  return placed.map(({ problem, ...where }) => note("bad", problemText({ ...problem, path: labelOf(where) || problem.path })));
}

export const SEE_REVIEW = "Nothing was saved. Fix what the review names, and save again.";

/** Returns a function that reviews at once. An answer that a later one has overtaken is not shown. */
export function reviewAsTyped(form, path, body, show) {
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
    if (target.name === "reason") return;
    clearTimeout(typing);
    typing = setTimeout(() => form.isConnected && review(), 250);
  });
  return review;
}
