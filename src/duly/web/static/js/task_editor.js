// The task editor.
import { apiUrl, pageUrl } from "./api.js";
import { Edit } from "./edit.js";
import { diffLines, navigate, note } from "./messages.js";
import { YamlForm } from "./yaml_form.js";

const edit = new Edit(document.getElementById("editor"));
const version = Number(edit.form.dataset.version) || null;

function show({ review, yaml }) {
  const change = review?.change;
  const diff = change?.action === "add" ? yaml.trimEnd().replace(/^/gm, "+ ") : change?.diff;
  edit.part("diff").replaceChildren(...diffLines(diff));
  edit.part("diff").hidden = !diff;
  edit.part("sentence").textContent = !review ? "" : !change ? "This is what is deployed." : (change.schedule ?? "It has no schedule yet.");
  if (change?.starts_now) edit.part("remarks").append(note("notice", "It runs as soon as it is deployed."));
}

const task = new YamlForm(edit, "/editor/task", () => ({ version, overwrite: true }), show);
if (version) task.review();

// A step's new name also goes into the steps that need it.
const stepFields = (key) => [...edit.form.querySelectorAll(`[name="steps.${key}"]`)];
let nameBefore = "";
edit.form.addEventListener("focusin", ({ target }) => target.name === "steps.name" && (nameBefore = target.value.trim()));
edit.form.addEventListener("change", ({ target }) => {
  if (target.name !== "steps.name") return;
  const [old, name] = [nameBefore, target.value.trim()];
  const isShared = stepFields("name").some((other) => other !== target && [old, name].includes(other.value.trim()));
  if (!old || !name || isShared) return;
  nameBefore = name;
  for (const field of stepFields("needs")) {
    const needs = field.value.split(",").map((word) => word.trim());
    if (!needs.includes(old)) continue;
    field.value = needs.map((each) => (each === old ? name : each)).join(", ");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
});

edit.save = async (choice) => {
  const saved = await task.save((body) => edit.send("POST", apiUrl(task.path), { ...body, draft: choice === "draft" }));
  const page = pageUrl(`/tasks/${encodeURIComponent(saved.task)}`);
  const needsSchedule = !version && choice === "deploy" && !saved.change?.schedule;
  await navigate(needsSchedule ? `${page}/schedule` : page, saved.summary);
};
