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

edit.save = async (choice) => {
  const saved = await task.save((body) => edit.send("POST", apiUrl(task.path), { ...body, draft: choice === "draft" }));
  const page = pageUrl(`/tasks/${encodeURIComponent(saved.task)}`);
  const needsSchedule = !version && choice === "deploy" && !saved.change?.schedule;
  await navigate(needsSchedule ? `${page}/schedule` : page, saved.summary);
};
