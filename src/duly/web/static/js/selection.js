// Pausing and resuming the rows that are ticked.
import { post } from "./api.js";
import { refresh } from "./live.js";
import { toast, whileBusy } from "./messages.js";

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

async function apply(verb) {
  const { changed } = await post(`/${verb}`, { tasks: picked() });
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
