// One edit, in a dialog or on a page of its own. It is sent once, with the versions that it was loaded from; a refusal
// keeps what was typed; and leaving it unsaved asks first.
import { newKey, send } from "./api.js";
import { fieldsOf, formBody, isChanged, markLoaded, showWhatApplies } from "./forms.js";
import { ask, button, element, errorNotes, navigate, note, whileBusy } from "./messages.js";
import { sendAndShow } from "./results.js";
import { showProblems } from "./review.js";

const unfinished = new Set();

export class Edit {
  #key = newKey();
  #isStale = false;

  /** `startAgain` loads the form anew. A form with `data-no-guard`, such as the login, may be left without a question. */
  constructor(form, startAgain = () => navigate(location.href)) {
    this.form = form;
    this.startAgain = startAgain;
    this.versions = form.dataset.versions?.split(" ").filter(Boolean) ?? [];
    /** Set by a script that holds changes outside the form's fields. */
    this.hasOtherChanges = () => false;
    /** What submitting does. It gets the value of the button. A script may replace it. */
    this.save = () => this.submit(formBody(form));
    showWhatApplies(form);
    markLoaded(form);
    form.addEventListener("input", () => {
      showWhatApplies(form);
      if (!("noGuard" in form.dataset)) unfinished.add(this);
      if (!this.#isStale) this.part("refusal").replaceChildren();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      whileBusy(form, () => this.#save(event.submitter?.value));
    });
    form.addEventListener("keydown", (event) => {
      // In a long form, Enter in a field is more often a slip than a wish to save.
      if (event.key === "Enter" && event.target.matches("input") && "long" in form.dataset) event.preventDefault();
    });
  }

  part(name) {
    return this.form.querySelector(`[data-part="${name}"]`);
  }

  get isChanged() {
    return fieldsOf(this.form).some(isChanged) || this.hasOtherChanges();
  }

  /** Makes the change. The key stays until that has succeeded, so trying again after no answer is safe. */
  async send(method, url, body, versions = this.versions) {
    const answer = await send(method, url, body, { key: this.#key, versions });
    this.#key = newKey();
    this.end();
    return answer;
  }

  /** Sends the request that the form's markup names, and does what the markup says should follow. */
  submit(typed) {
    return sendAndShow(this.form, typed, (...request) => this.send(...request));
  }

  end() {
    unfinished.delete(this);
  }

  /** Resolves to whether the edit may be dropped, and if so ends it. */
  async mayDiscard() {
    const discard = { label: "Discard", value: "discard", style: "grave" };
    if (this.isChanged && !(await ask("Discard your changes?", "They are not saved.", [discard], "Keep editing"))) return false;
    this.end();
    return true;
  }

  async #save(choice) {
    const refusal = this.part("refusal");
    refusal.replaceChildren();
    try {
      await this.save(choice);
    } catch (error) {
      this.#isStale = error.code === "stale" && this.versions.length > 0;
      refusal.replaceChildren(...(this.#isStale ? this.#staleNotes(error) : this.#errorNotes(error)));
      refusal.scrollIntoView({ block: "nearest" });
    }
  }

  #errorNotes(error) {
    return error.problems?.length ? showProblems(this.form, error.problems) : errorNotes(error);
  }

  #staleNotes(error) {
    const choices = element("p", "row", "");
    const inNewTab = Object.assign(element("a", "button small", "Open it in a new tab"), { href: location.href, target: "_blank" });
    const again = button("Start again", async () => (await this.mayDiscard()) && this.startAgain());
    choices.append(inNewTab, again);
    return [note("bad", `${error.message} Nothing was saved, and what you typed is still here.`), choices];
  }
}

async function askBeforeLink(event) {
  const link = event.target.closest("a[href]:not([target], [href^='#'])");
  if (!link || event.defaultPrevented || event.metaKey || event.ctrlKey || event.shiftKey) return;
  if ("cancel" in link.dataset) return unfinished.clear();
  const changed = [...unfinished].find((edit) => edit.isChanged);
  if (!changed) return;
  event.preventDefault();
  if (await changed.mayDiscard()) location.assign(link.href);
}

export function watchEdits() {
  for (const form of document.querySelectorAll("form[data-send]")) new Edit(form);
  document.addEventListener("click", askBeforeLink);
  addEventListener("beforeunload", (event) => [...unfinished].some((edit) => edit.isChanged) && event.preventDefault());
}
