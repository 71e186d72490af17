// Loads the predicted ends of the deadlines. They take longer than the rest of the page, so they are asked for less often.
import { localise } from "./times.js";

const EVERY = 30_000;
const asked = new WeakMap();

async function load() {
  const part = document.querySelector("[data-predictions]");
  if (!part || performance.now() - (asked.get(part) ?? -EVERY) < EVERY) return;
  asked.set(part, Infinity);
  const response = await fetch(part.dataset.predictions, { headers: { Accept: "text/html" } }).catch(() => null);
  if (response?.ok && !response.redirected) {
    part.replaceChildren(new DOMParser().parseFromString(await response.text(), "text/html").querySelector("ul"));
    localise(part);
  } else {
    for (const old of part.querySelectorAll("li > span")) Object.assign(old, { className: "faint", textContent: "No prediction" });
  }
  asked.set(part, performance.now());
}

document.addEventListener("duly:shown", load);
load();
