// Picking a country, and clicking days. Both only fill in the form's fields; the server says which days are closed.
import { apiUrl, send } from "../api.js";
import { element } from "../messages.js";

const monthName = new Intl.DateTimeFormat("en", { month: "long", timeZone: "UTC" });
const ARROWS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 };
const listIn = (field) => field.value.split(",").map((word) => word.trim()).filter(Boolean);

export class CalendarEditor {
  /** Asks the server for the days again. */
  review = () => {};
  #picked = null;

  constructor(edit) {
    this.edit = edit;
    this.fields = edit.form.elements;
    this.year = new Date(document.body.dataset.now).getFullYear();
    this.#draw();
    edit.part("country").addEventListener("change", () => this.#chooseCountry());
    edit.part("region").addEventListener("change", ({ target }) => this.#pick(target.value || edit.part("country").value));
    edit.part("days").addEventListener("click", ({ target }) => target.value && this.#toggle(target));
    edit.part("days").addEventListener("keydown", (event) => this.#walk(event));
    edit.part("years").addEventListener("click", ({ target }) => {
      const by = Number(target.closest("button")?.value ?? 0);
      if (!by) return;
      this.year += by;
      this.#draw();
      this.review();
    });
  }

  show({ closed_days: closedDays }) {
    if (!closedDays) return;
    for (const day of this.#days()) this.#paint(day, ...(closedDays[day.value] ?? []));
  }

  #days() {
    return [...this.edit.part("days").querySelectorAll("button")];
  }

  #draw() {
    const months = Array.from({ length: 12 }, (_, index) => {
      const first = new Date(Date.UTC(this.year, index, 1));
      const month = element("div", "month", "");
      month.append(element("h3", "", monthName.format(first)), ...[..."MTWTFSS"].map((letter) => element("span", "faint", letter)));
      for (const at = first; at.getUTCMonth() === index; at.setUTCDate(at.getUTCDate() + 1)) {
        const date = at.toISOString().slice(0, 10);
        const day = Object.assign(element("button", "", at.getUTCDate()), { type: "button", value: date, ariaLabel: date, tabIndex: -1 });
        if (at.getUTCDate() === 1) day.style.gridColumn = at.getUTCDay() || 7;
        month.append(day);
      }
      return month;
    });
    this.edit.part("days").replaceChildren(...months);
    this.edit.part("years").querySelector("b").textContent = this.year;
    this.#days()[0].tabIndex = 0;
  }

  #paint(day, kind = "", why = "Open") {
    Object.assign(day, { className: kind, title: why, ariaPressed: String(!!kind) });
    day.classList.toggle("chosen", ["closed", "open"].some((name) => listIn(this.fields[name]).includes(day.value)));
  }

  /** A day that was clicked before goes back to what its weekday and the holidays say. */
  #toggle(day) {
    const isClosed = day.ariaPressed === "true";
    const listed = ["closed", "open"].find((name) => listIn(this.fields[name]).includes(day.value));
    const field = this.fields[listed ?? (isClosed ? "open" : "closed")];
    this.#write(field, listed ? listIn(field).filter((date) => date !== day.value) : [...listIn(field), day.value].sort());
    this.#paint(day, isClosed ? "" : "holiday", "");
  }

  #walk(event) {
    const days = this.#days();
    const next = ARROWS[event.key] && days[days.indexOf(event.target) + ARROWS[event.key]];
    if (!next) return;
    event.preventDefault();
    for (const day of days) day.tabIndex = day === next ? 0 : -1;
    next.focus();
  }

  async #chooseCountry() {
    const [country, region] = [this.edit.part("country"), this.edit.part("region")];
    const code = country.value;
    this.#pick(code);
    region.length = 1;
    region.disabled = true;
    const regions = code ? await send("GET", apiUrl(`/editor/regions?country=${code}`)).catch(() => ({})) : {};
    if (code !== country.value) return;
    region.append(...Object.entries(regions).map(([value, name]) => new Option(name, value)));
    region.disabled = region.length === 1;
  }

  /** Puts a code in place of the one picked before. Those that the calendar had, or that were typed, stay. */
  #pick(code) {
    const others = listIn(this.fields.holidays).filter((each) => each !== this.#picked);
    this.#picked = others.includes(code) ? null : code;
    this.#write(this.fields.holidays, [...others, this.#picked].filter(Boolean));
  }

  #write(field, words) {
    field.value = words.join(", ");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}
