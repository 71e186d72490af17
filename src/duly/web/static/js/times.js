// Rewrites instants in the browser's time zone, which the server does not know.
const two = (number) => String(number).padStart(2, "0");
const monthAndDay = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const weekday = new Intl.DateTimeFormat("en", { weekday: "short" });

const date = (at) => `${at.getFullYear()}-${two(at.getMonth() + 1)}-${two(at.getDate())}`;
const minute = (at) => `${two(at.getHours())}:${two(at.getMinutes())}`;
const clock = (at) => `${minute(at)}:${two(at.getSeconds())}`;
const day = (at, now) => (at.getFullYear() === now.getFullYear() ? monthAndDay.format(at) : date(at));
export const stamp = (at) => `${date(at)} ${clock(at)}`;
export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const STYLES = {
  minute,
  clock,
  weekday: (at) => `${weekday.format(at)} ${minute(at)}`,
  exact: (at, now) => `${day(at, now)}, ${clock(at)}`,
  brief: (at, now) => (date(at) === date(now) ? clock(at) : `${day(at, now)}, ${minute(at)}`),
};

export function localise(page) {
  // By the server's clock, which decides what is due, whatever this machine's says.
  const now = new Date((page.body ?? document.body).dataset.now);
  for (const element of page.querySelectorAll("time[data-style]")) {
    const at = new Date(element.dateTime);
    if (element.dataset.style !== "relative") element.textContent = STYLES[element.dataset.style](at, now);
    element.title = `${stamp(at)} ${zone}`;
  }
  for (const mark of page.querySelectorAll("[data-at]")) {
    mark.title = `${STYLES.exact(new Date(mark.dataset.at), now)} · ${mark.title}`;
  }
}
