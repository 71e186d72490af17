// Turns the schedule editor's fields into a schedule. Only what was changed is laid over the stored one.
const NOT_KEYS = ["kind", "month_form", "day_form", "begins", "data_from", "watermark", "data_start", "reason", "nth", "nth_weekday"];
const LISTS = ["weekly.days", "monthly.weeks", "monthly.weekdays", "monthly.months", "preset.weekdays"];
const TICKS = ["event.all", "event.same_date"];
const FLAGS = ["once", "at_startup"];

/** The schedule that the fields say by themselves, with the cron builder's fields as `preset`. */
export function typedKeys(form) {
  const values = new FormData(form);
  const kind = values.get("kind");
  const schedule = FLAGS.includes(kind) ? { [kind]: true } : {};
  for (const [name, typed] of values) {
    if (NOT_KEYS.includes(name)) continue;
    const [key, inner] = name.split(".");
    const value = LISTS.includes(name) ? values.getAll(name) : TICKS.includes(name) || typed.trim();
    if (inner) schedule[key] ??= {};
    // An empty field of the builder is sent too, or it would quietly stand for its default.
    if (!value && key !== "preset") continue;
    if (inner) schedule[key][inner] = value;
    else schedule[key] = value;
  }
  if (values.has("nth")) schedule.monthly = { ...schedule.monthly, days: `${values.get("nth")} ${values.get("nth_weekday")}` };
  return schedule;
}

const isKeys = (value) => value?.constructor === Object;

/** Returns `stored` with what differs between `loaded` and `typed`, so keys that the form does not show stay. */
export function withChanges(stored, loaded, typed) {
  const result = { ...stored };
  for (const key of Object.keys({ ...loaded, ...typed })) {
    if (JSON.stringify(loaded[key]) === JSON.stringify(typed[key])) continue;
    if (typed[key] === undefined) delete result[key];
    else result[key] = [stored[key], loaded[key], typed[key]].every(isKeys) ? withChanges(stored[key], loaded[key], typed[key]) : typed[key];
  }
  return result;
}
