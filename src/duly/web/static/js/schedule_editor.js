// The schedule editor. The server builds the cron expression and says what a schedule means.
import { post } from "./api.js";
import { form, onSave, part, reason, reviewAsTyped, showProblems, version } from "./editing.js";
import { ask, element, navigate, note } from "./messages.js";

const before = JSON.parse(form.dataset.schedule);
const NOT_KEYS = ["kind", "month_form", "day_form", "begins", "data_from", "watermark", "data_start", "reason"];
const LISTS = ["weekly.days", "monthly.weeks", "monthly.weekdays", "monthly.months", "preset.weekdays"];
let builderTouched = !before.cron;

function keys(values) {
  const schedule = {};
  for (const [name, typed] of values) {
    if (NOT_KEYS.includes(name)) continue;
    const [key, inner] = name.split(".");
    const value = LISTS.includes(name) ? values.getAll(name) : name === "event.all" || typed.trim();
    if (inner) schedule[key] ??= {};
    // An empty field of the builder is sent too, or it would quietly stand for its default.
    if (!value && key !== "preset") continue;
    if (inner) schedule[key][inner] = value;
    else schedule[key] = value;
  }
  return schedule;
}

function body() {
  const values = new FormData(form);
  const kind = values.get("kind");
  const shared = { task: form.dataset.task, data_start: values.get("data_start")?.trim() || null };
  if (kind === "none") return { ...shared, schedule: null };
  const { preset, ...schedule } = keys(values);
  if (kind === "once" || kind === "at_startup") schedule[kind] = true;
  if (before.paused) schedule.paused = true;
  if (!before.timezone && schedule.timezone === form.dataset.zone) delete schedule.timezone;
  // An expression stays as it was written until the builder is used.
  if (kind === "cron" && !builderTouched) return { ...shared, schedule: { ...schedule, cron: before.cron } };
  return { ...shared, schedule, preset };
}

function show({ problems, review, cron, times }) {
  const remarks = showProblems(problems, (path) => path.replace(/^schedule\.?/, ""));
  part("sentence").textContent = review ? (review.schedule ?? "No schedule") : "";
  part("next").hidden = !times?.length;
  if (builderTouched) part("cron").value = cron ?? "…";
  if (cron && form.elements["preset.kind"].value !== "advanced") form.elements["preset.expression"].value = cron;
  if (review) {
    part("next").querySelector("h3").textContent = `Next times in ${review.timezone}`;
    part("next").querySelector("ol").replaceChildren(...times.map((time) => element("li", "", time)));
    if (review.starts_now) remarks.push(note("notice", "It is due at once, as soon as it is saved and not paused."));
    remarks.push(...review.warnings.map((warning) => note("warning", warning)));
    if (review.data_start) remarks.push(note(review.skips_data ? "bad" : "notice", review.data_start));
  }
  part("remarks").replaceChildren(...remarks);
}

form.addEventListener("input", ({ target }) => (builderTouched ||= target.name.startsWith("preset.")));
const review = reviewAsTyped("/editor/schedule/review", body, show);
review();

onSave(async (choice) => {
  const typed = body();
  const check = await review();
  if (!check.review) return;
  const skipping = check.review.skips_data;
  const skip = { label: "Skip the data for good", value: "skip", style: "grave" };
  if (skipping && !(await ask("Move the data start forward?", check.review.data_start, [skip]))) return;
  const paused = { resume: false, stay: true }[choice] ?? null;
  const options = { version: version(), skip_data: skipping, paused, overwrite: true, reason: reason() };
  const saved = await post("/editor/schedule", { ...typed, ...options });
  navigate(form.dataset.home, saved.summary);
});
