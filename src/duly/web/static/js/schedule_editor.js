// The schedule editor. The server builds the cron expression and says what a schedule means.
import { apiUrl, send } from "./api.js";
import { Edit } from "./edit.js";
import { ask, element, navigate, note } from "./messages.js";
import { notePause } from "./pause_to_edit.js";
import { reviewAsTyped, SEE_REVIEW, showProblems } from "./review.js";
import { typedKeys, withChanges } from "./schedule_keys.js";
import { stamp, zone } from "./times.js";

const form = document.getElementById("editor");
const part = (id) => document.getElementById(id);
const edit = new Edit(form);
const { task, home, kind: storedKind } = form.dataset;
const stored = JSON.parse(form.dataset.schedule);
const { preset: loadedPreset, ...loaded } = typedKeys(form);

// An expression stays as it was written until the builder is used.
const isBuilt = (preset) => !stored.cron || JSON.stringify(preset) !== JSON.stringify(loadedPreset);

function body() {
  const kind = form.elements.kind.value;
  const dataStart = form.elements.data_start;
  const shared = { task, data_start: (dataStart && !dataStart.disabled && dataStart.value.trim()) || null };
  if (kind === "none") return { ...shared, schedule: null };
  const { preset, ...typed } = typedKeys(form);
  const schedule = withChanges(stored, loaded, typed);
  if (kind !== storedKind) delete schedule[storedKind];
  return { ...shared, schedule, preset: preset && isBuilt(preset) ? preset : null };
}

function show({ problems, review, cron, times, counts_from: countsFrom }) {
  const remarks = showProblems(form, problems.map((problem) => ({ ...problem, path: problem.path.replace(/^schedule\.?/, "") })));
  part("sentence").textContent = review ? (review.schedule ?? "No schedule") : "";
  part("counts-from").textContent = countsFrom ? `Counted from ${countsFrom}.` : "";
  part("next").hidden = !times?.length;
  part("cron").value = cron ?? (review ? stored.cron : null) ?? "…";
  if (cron && form.elements["preset.kind"].value !== "advanced") form.elements["preset.expression"].value = cron;
  if (review) {
    part("next").querySelector("h3").textContent = `Next times in ${review.timezone}`;
    part("next").querySelector("ol").replaceChildren(...times.map((time) => element("li", "", time)));
    if (part("data-zone")) part("data-zone").textContent = review.timezone;
    const ifPaused = form.dataset.pauseVersion ? " If it stays paused, that run is skipped." : "";
    if (review.starts_now) remarks.push(note("notice", `It is due at once, as soon as it is saved.${ifPaused}`));
    remarks.push(...review.warnings.map((warning) => note("warning", warning)));
    if (review.data_start) remarks.push(note(review.skips_data ? "bad" : "notice", review.data_start));
  }
  part("remarks").replaceChildren(...remarks);
}

/** Resolves to `resume`, `stay` or nothing, with the version of the pause that this choice was made on. */
async function confirmResume() {
  const name = encodeURIComponent(task);
  const { version } = await send("GET", apiUrl(`/versions/pause/${name}`));
  const shown = await send("GET", apiUrl(`/tasks/${name}`));
  // The task names its longest pause only. A resume also ends the timed ones under that.
  const timed = shown.timed_pauses.filter((pause) => pause.in_force);
  const isAsLoaded = version === form.dataset.pauseVersion;
  if (!shown.paused_at || (isAsLoaded && (shown.paused_until || !timed.length))) return ["resume", version];
  const isOwn = "pausedToEdit" in form.dataset && shown.pause_reason === form.dataset.pauseReason;
  const untimed = shown.paused_until || (isOwn && timed.length) ? [] : [{ paused_by: shown.paused_by, reason: shown.pause_reason }];
  const pauses = [...untimed, ...timed];
  const who = [...new Set(pauses.map((pause) => pause.paused_by))];
  const lines = pauses.map(({ paused_by: by, reason, ends_at: end }) =>
    [who.length > 1 && `${by}: `, reason ?? "No reason was given", end && `, until ${stamp(new Date(end))} ${zone}`].filter(Boolean).join(""),
  );
  const choices = [{ label: "Save & resume anyway", value: "resume" }, { label: "Save, stay paused", value: "stay", style: "primary" }];
  const title = `${who.join(" and ")} ${who.length > 1 ? "have" : "has"} paused ${task}${isAsLoaded ? "" : " meanwhile"}`;
  return [await ask(title, lines.join("\n"), choices), version];
}

const review = reviewAsTyped(form, "/editor/schedule/review", body, show);
review();
if ("pausedToEdit" in form.dataset) notePause(task);
part("discard")?.addEventListener("click", () => edit.end());

edit.save = async (pressed) => {
  const typed = body();
  const check = await review();
  if (!check.review) throw new Error(SEE_REVIEW);
  const skipping = check.review.skips_data;
  const skip = { label: "Skip the data permanently", value: "skip", style: "grave" };
  if (skipping && !(await ask("Move the data start forward?", check.review.data_start, [skip]))) return;
  const [choice, ...pause] = pressed === "resume" ? await confirmResume() : [pressed];
  if (!choice) return;
  const paused = { resume: false, stay: true }[choice] ?? null;
  const options = { version: Number(form.dataset.version), skip_data: skipping, paused, overwrite: true };
  const reason = form.elements.reason.value.trim() || null;
  const saved = await edit.send("POST", apiUrl("/editor/schedule"), { ...typed, ...options, reason }, [...edit.versions, ...pause]);
  await navigate(home, saved.summary);
};
