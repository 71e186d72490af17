// Buttons and forms that send one request. The markup says which, and what follows.
import { post, send } from "./api.js";
import { formBody } from "./forms.js";
import { refresh, resumeRefresh, suspendRefresh } from "./live.js";
import { ask, navigate, errorNotes, toast, whileBusy } from "./messages.js";

const RESULT_HANDLERS = {
  channelTest({ answers }) {
    for (const { via, ok, answer } of answers) toast(`${via.replace("_", " ")}: ${answer}`, ok ? "good" : "bad");
  },
  token({ name, secret }) {
    ask(`The token ${name}`, `Copy it now: it is not shown again.\n\n${secret}`, [], "Done");
  },
  async purge({ runs }, request) {
    if (!runs) return toast("No run is that old.");
    const purge = { label: "Purge", value: "purge", style: "grave" };
    if (!(await ask(`Purge ${runs.toLocaleString("en")} of the runs?`, "They and their logs are gone for good.", [purge]))) return;
    const purged = await post("/purge", { ...request, dry_run: false });
    toast(`Purged ${purged.runs.toLocaleString("en")} of the runs.`);
  },
};

async function perform(control, typed) {
  const { send: request, body: fixed, done, then, onResult } = control.dataset;
  const [method, url] = request.split(" ");
  const body = { ...JSON.parse(fixed ?? "{}"), ...typed };
  // The request may delete what this page shows. A refresh would then load the error page in place of the next one.
  if (then) suspendRefresh();
  const answer = await send(method, url, method === "DELETE" ? undefined : body).catch((error) => {
    if (then) resumeRefresh();
    throw error;
  });
  const message = [done, ...(answer?.notes ?? []), ...(answer?.warnings ?? [])].filter(Boolean).join("\n");
  if (then) return navigate(then.replace(/\{(id|name)\}$/, (_, key) => encodeURIComponent(answer[key] ?? body[key])), message);
  control.closest("dialog")?.close();
  control.reset?.();
  if (message) toast(message);
  await RESULT_HANDLERS[onResult]?.(answer, body);
  await refresh();
}

async function press(button) {
  const [title, text] = button.dataset.confirm?.split("\n") ?? [];
  const style = button.matches(".danger") ? "grave" : "primary";
  if (title && !(await ask(title, text, [{ label: button.textContent || button.ariaLabel, value: "yes", style }], "Not now"))) return;
  await perform(button);
}

async function pauseFirst(link) {
  const task = link.dataset.pauseFirst;
  const editor = new URL(link.href);
  const choice = await ask(`${task} is live`, "Pause it while you edit? Times that pass meanwhile are not made up.", [
    { label: "Edit while it runs", value: "live" },
    { label: "Pause and edit", value: "pause", style: "primary" },
  ]);
  if (choice === "pause") {
    const { changed } = await post("/pause", { tasks: [task], reason: "Its schedule is being edited." });
    // Unless someone else has paused it meanwhile: that pause is not ours to undo.
    if (changed.length) editor.searchParams.set("was", "live");
  }
  if (choice) location.assign(editor);
}

const showError = (error) => toast(error.message, "bad");

function click(event) {
  const control = event.target.closest("button[data-send], [data-dialog], [data-close], [data-pause-first]");
  if (!control) return;
  event.preventDefault();
  const { dialog, close, send } = control.dataset;
  if (dialog) document.getElementById(dialog).showModal();
  else if (close !== undefined) control.closest("dialog").close();
  else whileBusy(control, () => (send ? press : pauseFirst)(control).catch(showError));
}

function submit(event) {
  const form = event.target;
  if (!form.dataset.send) return;
  event.preventDefault();
  const problems = form.querySelector("[data-problems]");
  problems.replaceChildren();
  whileBusy(form, async () => {
    try {
      await perform(form, formBody(form));
    } catch (error) {
      if (form.checkVisibility()) problems.replaceChildren(...errorNotes(error));
      else showError(error);
    }
  });
}

export function watchActions() {
  document.addEventListener("click", click);
  document.addEventListener("submit", submit);
}
