// The server writes instants; they are put into words here, in the browser's zone.
const two = (number) => String(number).padStart(2, "0");
const monthAndDay = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

const date = (at) => `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())}`;
const minute = (at) => `${two(at.getHours())}:${two(at.getMinutes())}`;
const clock = (at) => `${minute(at)}:${two(at.getSeconds())}`;
const day = (at) => (at.getFullYear() === new Date().getFullYear() ? monthAndDay.format(at) : date(at));
export const stamp = (at) => `${date(at)} ${clock(at)}`;
export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

function relative(at, now) {
  const seconds = (at - now) / 1000;
  const [size, unit] = UNITS.find(([size]) => Math.abs(seconds) >= size) ?? [];
  if (!size) return "now";
  const amount = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds > 0 ? `in ${amount}` : `${amount} ago`;
}

const STYLES = {
  relative,
  minute,
  clock,
  exact: (at) => `${day(at)}, ${clock(at)}`,
  brief: (at, now) => (date(at) === date(now) ? clock(at) : `${day(at)}, ${minute(at)}`),
};

export function localise(page) {
  // By the server's clock, which decides what is due, whatever this machine's says.
  const now = new Date(page.body.dataset.now);
  for (const element of page.querySelectorAll("time[data-style]")) {
    const at = new Date(element.dateTime);
    element.textContent = STYLES[element.dataset.style](at, now);
    element.title = `${stamp(at)} ${zone}`;
  }
  for (const mark of page.querySelectorAll("[data-at]")) {
    mark.title = `${STYLES.exact(new Date(mark.dataset.at))} · ${mark.title}`;
  }
  for (const input of page.querySelectorAll("input[data-instant]")) {
    if (input.dataset.instant) input.defaultValue = stamp(new Date(input.dataset.instant)).replace(" ", "T");
  }
}
