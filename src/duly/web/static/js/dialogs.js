// Dialogs. Each is loaded from the server when it opens and removed when it closes, so it never shows old values.
import { unreachable } from "./api.js";
import { Edit } from "./edit.js";
import { showError } from "./messages.js";
import { localise } from "./times.js";
import { reword } from "./wording.js";

async function load(url) {
  const response = await fetch(url, { headers: { Accept: "text/html" } }).catch(() => Promise.reject(unreachable()));
  if (response.redirected) throw new Error("Your session has ended. Reload the page to sign in again.");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector(".empty p")?.textContent ?? `The server answered ${response.status}.`);
  return page.querySelector("dialog");
}

export async function openDialog(url) {
  const dialog = await load(url);
  const form = dialog.querySelector("form");
  const script = form.dataset.script && (await import(`./dialogs/${form.dataset.script}.js`));
  if (document.querySelector("dialog[open]")) return;
  localise(document.body.appendChild(dialog));
  reword(dialog);
  const edit = new Edit(form, () => {
    dialog.close();
    return openDialog(url).catch(showError);
  });
  dialog.addEventListener("close", () => {
    edit.end();
    dialog.remove();
  });
  dialog.addEventListener("click", ({ target }) => target.closest("[data-close]") && !form.ariaBusy && dialog.close());
  // Not the `cancel` event, which a browser lets us refuse only once.
  dialog.addEventListener("keydown", async (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    if (!form.ariaBusy && (await edit.mayDiscard())) dialog.close();
  });
  script?.setUp(edit);
  dialog.showModal();
}
