// A definition as a form and as YAML. The YAML is the definition; the server lays the form's changed fields over it.
import { changedTexts, fill } from "./forms.js";
import { note } from "./messages.js";
import { reviewAsTyped, SEE_REVIEW, showProblems } from "./review.js";
import { Rows } from "./rows.js";

const OUTSIDE_THE_YAML = ["name", "yaml", "reason"];

export class YamlForm {
  /** The YAML that the fields were filled from. Only typing in the YAML replaces it, so viewing it loses nothing. */
  #base;
  /** What the YAML view showed when it was opened. */
  #shown;

  /** `path` is the route that saves, `extra()` the rest of each request, and `show` gets each review. */
  constructor(edit, path, extra, show) {
    Object.assign(this, { edit, path, extra, fields: edit.form.elements });
    this.#base = this.#shown = this.fields.yaml.value;
    this.lists = [...edit.form.querySelectorAll("[data-rows]")].map((part) => new Rows(part));
    edit.hasOtherChanges = () => this.lists.some((list) => list.changes);
    this.review = reviewAsTyped(edit.form, `${path}/review`, () => this.body(), (check) => {
      this.#remark(check);
      show(check);
    });
    edit.part("views").addEventListener("click", ({ target }) => target.ariaPressed === "false" && this.#switchTo(target));
  }

  get #isYamlTyped() {
    return this.fields.yaml.value !== this.#shown;
  }

  body() {
    const named = { name: this.fields.name.value, ...this.extra() };
    if (this.#isYamlTyped) return { ...named, yaml: this.fields.yaml.value };
    const fields = changedTexts(this.edit.form);
    for (const name of OUTSIDE_THE_YAML) delete fields[name];
    const rows = Object.fromEntries(this.lists.map((list) => [list.key, list.changes]).filter(([, changes]) => changes));
    return { ...named, yaml: this.#base, fields, rows };
  }

  /** Saves through `send`. A refusal of the definition is left to the review, which names its fields. */
  async save(send) {
    try {
      return await send({ ...this.body(), reason: this.fields.reason.value.trim() || null });
    } catch (error) {
      if (error.code !== "invalid_definition") throw error;
      throw (await this.review()).problems.length ? new Error(SEE_REVIEW) : error;
    }
  }

  #remark({ problems, review, yaml }) {
    const inForm = !this.edit.part("form-view").hidden;
    const isUnnamed = !this.fields.name.value.trim() && yaml != null;
    const placed = isUnnamed ? [] : problems.map((problem) => (inForm ? { ...problem, line: null } : problem));
    const warnings = (review?.warnings ?? []).map((warning) => note("warning", warning));
    this.edit.part("remarks").replaceChildren(...showProblems(this.edit.form, placed), ...warnings);
  }

  async #switchTo(tab) {
    const check = await this.review();
    if (!check.fields) return this.edit.part("remarks").scrollIntoView({ block: "nearest" }); // they say what cannot be read
    if (this.#isYamlTyped) {
      this.#base = check.yaml;
      fill(this.edit.form, check.fields);
      for (const list of this.lists) list.load(check.rows[list.key]);
    }
    this.fields.yaml.value = tab.value === "yaml" ? check.yaml : this.#base;
    this.#shown = this.fields.yaml.value;
    for (const each of tab.parentElement.children) {
      each.ariaPressed = String(each === tab);
      this.edit.part(`${each.value}-view`).hidden = each !== tab;
    }
  }
}
