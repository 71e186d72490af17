// Pausing and resuming the rows that are ticked. A tick stays while its row is on another page or filtered out.
import { apiUrl, sendOnce } from "./api.js";
import { refresh } from "./live.js";
import { ask, showError, toast, whileBusy } from "./messages.js";

const bar = document.getElementById("bulk");
const boxes = () => [...document.querySelectorAll("[data-pick]")];
/** The reason for each ticked task's pause, as last seen. */
const picked = new Map();

function show() {
  for (const box of boxes()) {
    box.checked = picked.has(box.value);
    if (box.checked) picked.set(box.value, box.dataset.reason);
  }
  const here = boxes().filter((box) => box.checked).length;
  const all = document.getElementById("pick-all");
  if (all) Object.assign(all, { checked: here === boxes().length, indeterminate: here > 0 && here < boxes().length });
  bar.hidden = !picked.size;
  bar.querySelector("b").textContent = `${picked.size} selected${picked.size > here ? `, ${picked.size - here} not on this page` : ""}`;
}

// Returns the tasks to resume, or nothing. It asks unless all that are ticked were paused for the same reason.
async function chooseToResume() {
  const all = [...picked.keys()];
  if (new Set(picked.values()).size < 2) return all;
  const lines = [...picked].filter(([, reason]) => reason).map(([task, reason]) => `${task}: ${reason}`);
  const others = all.filter((task) => !picked.get(task));
  const choices = [{ label: "Resume these too", value: "all" }];
  if (others.length) choices.push({ label: "Resume only the others", value: "others", style: "primary" });
  return { all, others }[await ask("Some were paused for a reason", lines.join("\n"), choices)];
}

async function apply(verb) {
  if (verb !== "clear") {
    const tasks = verb === "resume" ? await chooseToResume() : [...picked.keys()];
    if (!tasks?.length) return;
    const { changed } = await sendOnce("POST", apiUrl(`/${verb}`), { tasks });
    toast(`${verb === "pause" ? "Paused" : "Resumed"} ${changed.length} of ${picked.size}.`);
  }
  picked.clear();
  show();
  await refresh();
}

if (bar) {
  document.addEventListener("change", ({ target }) => {
    for (const box of boxes().filter((each) => each === target || target.id === "pick-all")) {
      if (target.checked) picked.set(box.value, box.dataset.reason);
      else picked.delete(box.value);
    }
    show();
  });
  document.addEventListener("duly:shown", show);
  bar.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) whileBusy(button, () => apply(button.value).catch(showError));
  });
}
