// The task editor. The YAML is the task; the server lays the form's changed fields over it.
import { pageUrl, post } from "./api.js";
import { form, onSave, part, reason, reviewAsTyped, showProblems, showWhatApplies, version } from "./editing.js";
import { diffLines, navigate, note } from "./messages.js";

const fields = [...part("form-view").querySelectorAll("[name]")];
const inForm = () => !part("form-view").hidden;
let filled = values();

function values() {
  const value = (field) => (field.type === "checkbox" ? (field.checked ? "true" : "") : field.value);
  const given = fields.filter((field) => field.type !== "radio" || field.checked);
  return Object.fromEntries(given.map((field) => [field.name, value(field)]));
}

function fill(given) {
  for (const field of fields) {
    if (field.type === "radio") field.checked = field.value === given[field.name];
    else if (field.type === "checkbox") field.checked = !!given[field.name];
    else field.value = given[field.name];
  }
  filled = values();
  showWhatApplies();
}

function body() {
  const changed = Object.entries(values()).filter(([name, text]) => text !== filled[name] && !form.elements[name].disabled);
  const { name, yaml } = form.elements;
  return { name: name.value, yaml: yaml.value, fields: Object.fromEntries(changed), version: version(), overwrite: true };
}

function show({ problems, review, yaml }) {
  if (!form.elements.name.value.trim() && yaml != null) return part("remarks").replaceChildren();
  const placed = problems.map((problem) => (inForm() ? { ...problem, line: null } : problem));
  const warnings = (review?.warnings ?? []).map((warning) => note("warning", warning));
  const change = review?.change;
  const diff = change?.action === "add" ? yaml.trimEnd().replace(/^/gm, "+ ") : change?.diff;
  part("remarks").replaceChildren(...showProblems(placed, (path) => path), ...warnings);
  part("diff").replaceChildren(...diffLines(diff));
  part("diff").hidden = !diff;
  part("sentence").textContent = !review ? "" : !change ? "This is what is deployed." : (change.schedule ?? "It has no schedule yet.");
  if (change?.starts_now) part("remarks").append(note("notice", "It runs as soon as it is deployed."));
}

const review = reviewAsTyped("/editor/task/review", body, show);
if (version()) review();

part("views").addEventListener("click", async ({ target }) => {
  if (!target.value) return;
  const check = await review();
  if (!check.fields) return; // the review says what cannot be read
  form.elements.yaml.value = check.yaml;
  fill(check.fields);
  for (const button of part("views").children) {
    button.ariaPressed = String(button === target);
    part(`${button.value}-view`).hidden = button !== target;
  }
});

onSave(async (choice) => {
  if (!(await review()).review) return;
  const saved = await post("/editor/task", { ...body(), draft: choice === "draft", reason: reason() });
  const page = pageUrl(`/tasks/${encodeURIComponent(saved.task)}`);
  const needsSchedule = !version() && choice === "deploy" && !saved.change?.schedule;
  navigate(needsSchedule ? `${page}/schedule` : page, saved.summary);
});
