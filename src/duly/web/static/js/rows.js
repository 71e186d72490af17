// A list of rows in a form, such as a package's steps. A row remembers its place in the YAML, so its other keys stay.
import { changedTexts, fill, markLoaded } from "./forms.js";

export class Rows {
  #loaded = 0;

  /** `part` holds a `template` for one row, and the first rows as JSON in `data-values`. */
  constructor(part) {
    this.part = part;
    this.key = part.dataset.rows;
    this.list = part.querySelector("ol");
    this.load(JSON.parse(part.dataset.values));
    part.addEventListener("click", ({ target }) => {
      const pressed = target.closest("button[data-do]");
      if (pressed) this.#change(pressed);
    });
  }

  /** `values` is null for a list that only the YAML can show. */
  load(values) {
    this.#loaded = values?.length ?? 0;
    this.list.replaceChildren();
    values?.forEach((texts, index) => (this.#add(texts).dataset.was = index));
    this.part.querySelector("[data-do=add]").hidden = !values;
    this.part.querySelector("[data-part=only-yaml]").hidden = !!values;
    this.#number();
  }

  /** Every row with its changed fields, or null if the list is as it was loaded or does not apply. */
  get changes() {
    const rows = [...this.list.children].map((row) => ({
      was: "was" in row.dataset ? Number(row.dataset.was) : null,
      fields: Object.fromEntries(Object.entries(changedTexts(row)).map(([name, text]) => [name.slice(this.key.length + 1), text])),
    }));
    const isAsLoaded = rows.length === this.#loaded && rows.every(({ was, fields }, index) => was === index && !Object.keys(fields).length);
    return isAsLoaded || this.part.closest("[data-if][hidden]") ? null : rows;
  }

  #add(texts = {}) {
    const row = this.list.appendChild(this.part.querySelector("template").content.firstElementChild.cloneNode(true));
    markLoaded(row);
    fill(row, Object.fromEntries(Object.entries(texts).map(([path, text]) => [`${this.key}.${path}`, text])));
    return row;
  }

  #change(pressed) {
    const row = pressed.closest("[data-row]");
    const actions = {
      add: () => this.#add().querySelector("input").focus(),
      // The neighbour moves, so that the button keeps the focus.
      up: () => row.previousElementSibling && row.after(row.previousElementSibling),
      down: () => row.nextElementSibling && row.before(row.nextElementSibling),
      remove: () => {
        row.remove();
        this.part.querySelector("[data-do=add]").focus();
      },
    };
    actions[pressed.dataset.do]();
    this.#number();
    this.part.dispatchEvent(new Event("input", { bubbles: true }));
  }

  #number() {
    [...this.list.children].forEach((row, index) => (row.ariaLabel = `${this.part.dataset.noun} ${index + 1}`));
  }
}
