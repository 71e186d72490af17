// Turns a form's fields into a request's JSON. `data-type` says how a field is read.

const isChanged = (field) => {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  return field.options ? !field.selectedOptions[0].defaultSelected : field.value !== field.defaultValue;
};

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

export function formBody(form) {
  const body = {};
  const params = [];
  const changesOnly = "changesOnly" in form.dataset;
  for (const field of form.querySelectorAll("[name]")) {
    const { name, value } = field;
    const type = field.dataset.type ?? field.type;
    // An untouched parameter is left to the task, where its references to secrets resolve.
    if ((changesOnly || type.endsWith("param")) && !isChanged(field)) continue;
    if (type === "param") params.push([name, value]);
    else if (type === "json-param") params.push([name, jsonOrText(value)]);
    else if (type === "params") params.push(...pairs(value));
    else if (type === "checkbox") body[name] = field.checked;
    else if (type === "list") body[name] = value.trim() ? value.split(",").map((word) => word.trim()).filter(Boolean) : null;
    else if (value || changesOnly) body[name] = type === "password" || type === "verbatim" ? value : value.trim();
  }
  return params.length ? { ...body, params: Object.fromEntries(params) } : body;
}
