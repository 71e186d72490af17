// Pausing a task while its schedule is edited. Whichever way the editor is left, the pause is not forgotten.
import { apiUrl, pageUrl, sendOnce } from "./api.js";
import { ask, element, navigate, note } from "./messages.js";

const STORED = "duly.pausedToEdit";

export async function offerPause(link) {
  const { pauseFirst: task, pauseReason: reason } = link.dataset;
  const choice = await ask(`${task} is live`, "Pause it while you edit? What is due during the pause does not run later.", [
    { label: "Edit while it runs", value: "live" },
    { label: "Pause and edit", value: "pause", style: "primary" },
  ]);
  if (choice === "pause") await sendOnce("POST", apiUrl("/pause"), { tasks: [task], reason });
  if (choice) await navigate(link.href);
}

export const notePause = (task) => sessionStorage.setItem(STORED, task);

/** On the next page after the editor, says so if the task is still paused for editing. */
export async function remindOfPause() {
  const task = sessionStorage.getItem(STORED);
  const flash = document.getElementById("flash");
  if (!task || !flash || document.querySelector("[data-paused-to-edit]")?.dataset.task === task) return;
  sessionStorage.removeItem(STORED);
  const path = `/tasks/${encodeURIComponent(task)}`;
  const isForgotten = async () => (await (await fetch(apiUrl(path))).json()).pause_reason === flash.dataset.editingReason;
  if (!(await isForgotten())) return;
  const reminder = note("warning", `${task} is still paused: you left its schedule editor without resuming it.`);
  const resume = Object.assign(element("button", "button small push", "Resume…"), { type: "button" });
  resume.dataset.dialog = pageUrl(`/dialogs${path}/resume`);
  flash.appendChild(reminder).append(resume);
  document.addEventListener("duly:shown", async () => reminder.isConnected && !(await isForgotten()) && reminder.remove());
}
