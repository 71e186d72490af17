// The From and To filters. Each is a date and a time in the browser's zone, and a hidden field holds their instant.
import { stamp } from "./times.js";

const DAY_EDGES = { since: "00:00:00.000", until: "23:59:59.999" };

function show(hidden, date, time) {
  const at = new Date(hidden.value);
  if (Number.isNaN(at.getTime())) return;
  const [day, clock] = stamp(at).split(" ");
  date.value = day;
  if (at.getTime() !== new Date(`${day}T${DAY_EDGES[hidden.name]}`).getTime()) time.value = clock;
}

/** A date alone means that whole day, and a time alone is today's. To includes the second or minute that it names. */
function instantOf(name, date, time) {
  if (time.value && !date.value && !date.validity.badInput) date.value = stamp(new Date()).split(" ")[0];
  if (!date.value) return "";
  const at = new Date(`${date.value}T${time.value}${DAY_EDGES[name].slice(time.value.length)}`);
  return Number.isNaN(at.getTime()) ? "" : at.toISOString();
}

for (const group of document.querySelectorAll("[data-span]")) {
  const [hidden, date, time] = group.querySelectorAll("input");
  show(hidden, date, time);
  group.addEventListener("input", () => (hidden.value = instantOf(hidden.name, date, time)));
}
