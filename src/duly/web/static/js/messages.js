// Toasts, notes, flash messages and confirmation dialogs. Everything is written as text, never as markup.
import { forConsole } from "./wording.js";

const FLASH_KEY = "duly.flash";

export function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

export const note = (tone, text) => element("p", `note tone ${tone}`, forConsole(text));

export function button(label, onClick) {
  const made = Object.assign(element("button", "button small", label), { type: "button" });
  made.addEventListener("click", onClick);
  return made;
}

export function toast(text, tone = "good") {
  const shown = note(tone, text);
  document.getElementById("toasts").append(shown);
  shown.addEventListener("click", () => shown.remove());
  setTimeout(() => shown.remove(), tone === "good" ? 5000 : 15000);
}

export const showError = (error) => toast(error.message, "bad");

/** Leaves the page. The promise never settles, so a control that awaits it stays busy until the page is gone. */
export function navigate(url, message) {
  if (message) sessionStorage.setItem(FLASH_KEY, message);
  location.assign(url);
  return new Promise(() => {});
}

export function showFlash() {
  const message = sessionStorage.getItem(FLASH_KEY);
  sessionStorage.removeItem(FLASH_KEY);
  if (message) document.getElementById("flash")?.append(note("good", message));
}

/** Resolves to the `value` of the choice made, or to "" if none was. The last choice is the main one. */
export function ask(title, text, choices, cancelLabel = "Cancel") {
  const dialog = document.getElementById("question");
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector("p").textContent = text;
  const buttons = [{ label: cancelLabel, value: "" }, ...choices].map(({ label, value, style = "" }) =>
    Object.assign(element("button", `button ${style}`, label), { value, autofocus: style === "primary" }),
  );
  dialog.querySelector(".row").replaceChildren(...buttons);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export function diffLines(diff) {
  return (diff ? diff.split("\n") : []).map((line) => {
    const shown = element("span", "", line);
    shown.dataset.mark = line[0];
    return shown;
  });
}

export function problemText({ message, path, line }) {
  const sentence = message[0].toUpperCase() + message.slice(1) + (/[.?!]$/.test(message) ? "" : ".");
  return [line && `Line ${line}`, path, sentence].filter(Boolean).join(": ");
}

export function errorNotes(error) {
  // A whole sentence stays as it is: it may begin with a name.
  const whole = error.message.endsWith(".") ? error.message : problemText(error);
  const texts = error.problems?.length ? error.problems.map(problemText) : [whole];
  return texts.map((text) => note("bad", text));
}

/** Runs `work` unless the control is busy with an earlier press. Disabling it would take its focus. */
export async function whileBusy(control, work) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    control.removeAttribute("aria-busy");
  }
}
