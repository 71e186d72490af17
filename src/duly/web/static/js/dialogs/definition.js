// The form of a calendar, a channel, a connection, a lock, a project or a timetable.
import { post } from "../api.js";
import { errorNotes, note, whileBusy } from "../messages.js";
import { testWords } from "../results.js";
import { showProblems } from "../review.js";
import { YamlForm } from "../yaml_form.js";
import { CalendarEditor } from "./calendar.js";

const MOST_NAMED = 5;

function consequences({ changes, name }, kind) {
  const others = changes.filter((change) => change.kind !== kind || change.name !== name);
  const names = others.slice(0, MOST_NAMED).map((change) => change.name).join(", ");
  const more = others.length > MOST_NAMED ? ` and ${others.length - MOST_NAMED} more` : "";
  const effect = others.every(({ action }) => action === "replan") ? "moves the next times of" : "also changes";
  return others.length ? [note("notice", `This ${effect} ${names}${more}.`)] : [];
}

async function test(edit, definition) {
  const result = edit.part("test-result");
  result.replaceChildren(note("notice", "Testing…"));
  try {
    const { answers } = await post(`${definition.path}/test`, definition.body());
    result.replaceChildren(...answers.map(({ via, ok, answer }) => note(ok ? "good" : "bad", testWords(via, answer))));
  } catch (error) {
    const problems = error.problems?.map((each) => ({ ...each, line: null, path: each.path.replace(/^(channel|connection)s\.[^.]*\.?/, "") }));
    result.replaceChildren(...(problems?.length ? showProblems(edit.form, problems) : errorNotes(error)));
  }
  result.scrollIntoView({ block: "nearest" });
}

export function setUp(edit) {
  const { kind, replaces } = JSON.parse(edit.form.dataset.body);
  const calendar = kind === "calendar" ? new CalendarEditor(edit) : null;
  const definition = new YamlForm(edit, "/editor/definition", () => ({ kind, replaces, year: calendar?.year }), (check) => {
    calendar?.show(check);
    if (check.review) edit.part("remarks").append(...consequences(check.review, kind));
  });
  if (calendar) (calendar.review = definition.review)();
  edit.save = () => definition.save((body) => edit.submit(body));
  edit.part("test")?.addEventListener("click", ({ currentTarget }) => whileBusy(currentTarget, () => test(edit, definition)));
  edit.form.addEventListener("input", () => edit.part("test-result").replaceChildren());
}
