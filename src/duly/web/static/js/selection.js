// Pausing and resuming the rows that are ticked.
import { post } from "./api.js";
import { refresh } from "./live.js";
import { ask, toast, whileBusy } from "./messages.js";

const bar = document.getElementById("bulk");
const boxes = () => [...document.querySelectorAll("[data-pick]")];
const picked = () => boxes().filter((box) => box.checked).map((box) => box.value);

function show() {
  const count = picked().length;
  const all = document.getElementById("pick-all");
  if (all) Object.assign(all, { checked: count === boxes().length, indeterminate: count > 0 && count < boxes().length });
  bar.hidden = !count;
  bar.querySelector("b").textContent = `${count} selected`;
}

// Returns the tasks to resume, or nothing. It asks unless all that are ticked were paused for the same reason.
async function chooseToResume() {
  const ticked = boxes().filter((box) => box.checked);
  if (new Set(ticked.map((box) => box.dataset.reason)).size < 2) return picked();
  const lines = ticked.filter((box) => box.dataset.reason).map((box) => `${box.value}: ${box.dataset.reason}`);
  const others = ticked.filter((box) => !box.dataset.reason).map((box) => box.value);
  const choices = [{ label: "Resume these too", value: "all" }];
  if (others.length) choices.push({ label: "Resume only the others", value: "others", style: "primary" });
  return { all: picked(), others }[await ask("Some were paused for a reason", lines.join("\n"), choices)];
}

async function apply(verb) {
  const tasks = verb === "resume" ? await chooseToResume() : picked();
  if (!tasks) return;
  const { changed } = await post(`/${verb}`, { tasks });
  toast(`${verb === "pause" ? "Paused" : "Resumed"} ${changed.length} of ${picked().length}.`);
  for (const box of boxes()) box.checked = false;
  await refresh();
}

if (bar) {
  document.addEventListener("change", ({ target }) => {
    if (target.id === "pick-all") for (const box of boxes()) box.checked = target.checked;
    show();
  });
  document.addEventListener("duly:shown", show);
  bar.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) whileBusy(button, () => apply(button.value).catch((error) => toast(error.message, "bad")));
  });
}
