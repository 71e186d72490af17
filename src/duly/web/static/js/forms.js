// Reads a form's fields: which apply, which have changed since they were loaded, and the JSON that they make.
const loaded = new WeakMap();

const isToggle = (field) => field.type === "checkbox" || field.type === "radio";
const stateOf = (field) => (isToggle(field) ? field.checked : field.value);

/** The fields of a form, or of one row of it. Those in a row belong to that row alone. */
export function fieldsOf(scope) {
  return [...scope.querySelectorAll(":is(input, select, textarea)[name]")].filter((field) => field.closest("[data-row], form") === scope);
}

/** Takes the present values as the unchanged ones. They are read back, since a browser alters what it is given. */
export function markLoaded(scope) {
  for (const field of fieldsOf(scope)) loaded.set(field, stateOf(field));
}

export const isChanged = (field) => !field.disabled && stateOf(field) !== loaded.get(field);

/** The text of the fields of one name. Several ticked boxes make a list, and a single one "true". */
export function textOf(scope, name) {
  const given = fieldsOf(scope).filter((field) => field.name === name && !field.disabled && (!isToggle(field) || field.checked));
  return given.map((field) => (isToggle(field) && !field.hasAttribute("value") ? "true" : field.value)).join(", ");
}

export function changedTexts(scope) {
  return Object.fromEntries(fieldsOf(scope).filter(isChanged).map(({ name }) => [name, textOf(scope, name)]));
}

/** Sets the fields that `texts` names, as if they had been loaded so. */
export function fill(scope, texts) {
  for (const field of fieldsOf(scope).filter(({ name }) => Object.hasOwn(texts, name))) {
    const text = texts[field.name];
    if (isToggle(field)) field.checked = field.hasAttribute("value") ? text.split(", ").includes(field.value) : !!text;
    else if (field.options && ![...field.options].some(({ value }) => value === text)) field.add(new Option(text || "Another: see the YAML", text, true, true));
    else field.value = text;
    loaded.set(field, stateOf(field));
  }
  showWhatApplies(scope);
}

/** `data-if="kind=daily,weekly"` shows a part for those values of a field; `*` stands for any value. */
export function showWhatApplies(scope) {
  for (const part of scope.querySelectorAll("[data-if]")) {
    const owner = part.closest("[data-row], form");
    const [name, wanted] = part.dataset.if.split("=");
    const fields = fieldsOf(owner).filter((field) => field.name === name);
    const value = fields.find((field) => !isToggle(field) || field.checked)?.value ?? "";
    part.hidden = wanted === "*" ? !value : !wanted.split(",").includes(value);
  }
  for (const field of scope.querySelectorAll("[data-if] [name]")) field.disabled = !!field.closest("[data-if][hidden]");
}

function jsonOrText(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function pairs(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.map((line) => {
    const at = line.indexOf("=");
    if (at < 0) throw new Error(`“${line}” is not a parameter. Write NAME=VALUE, one a line.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
}

/** A request's JSON. `data-type` says how a field is read. A PATCH sends only what has changed, and the fields whose
 * `data-with` names one of those. */
export function formBody(form) {
  const body = {};
  const params = [];
  const changesOnly = form.dataset.send.startsWith("PATCH");
  for (const field of fieldsOf(form).filter((each) => !each.disabled)) {
    const { name, value } = field;
    const type = field.dataset.type ?? field.type;
    // An untouched parameter is left to the task, where its references to secrets resolve.
    const partner = form.elements[field.dataset.with];
    if ((changesOnly || type.endsWith("param")) && !isChanged(field) && !(partner && isChanged(partner))) continue;
    if (type.endsWith("param")) params.push([name.slice("params.".length), type === "param" ? value : jsonOrText(value)]);
    else if (type === "params") params.push(...pairs(value));
    else if (type === "ticked") body[name] = [...(body[name] ?? []), ...(field.checked ? [value] : [])];
    else if (type === "checkbox") body[name] = field.checked;
    else if (type === "radio" && !field.checked) continue;
    else if (type === "list") body[name] = value.trim() ? value.split(",").map((word) => word.trim()).filter(Boolean) : null;
    else if (value || changesOnly) body[name] = type === "password" ? value : value.trim();
  }
  return params.length ? { ...body, params: Object.fromEntries(params) } : body;
}
