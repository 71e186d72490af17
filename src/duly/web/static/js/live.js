// Keeps the regions marked `data-live` as the server would show them now.
import { patch } from "./patch.js";
import { localise } from "./times.js";

let timer;
let latest = 0;
let suspended = false;
let requests = new AbortController();

export async function refresh() {
  if (suspended) return;
  const turn = ++latest;
  const began = performance.now();
  clearTimeout(timer);
  const answer = await fetchPage();
  if (turn !== latest) return;
  document.getElementById("offline").hidden = answer !== null && answer.status < 500;
  // The session has ended, or the error page says what has become of this one. An open dialog is finished first.
  const isGone = answer?.redirected || (answer?.status < 500 && !answer.ok);
  if (isGone && !document.querySelector("dialog[open]")) return location.reload();
  if (answer?.ok && !isGone) show(answer.page);
  // A slow server is asked less often.
  scheduleRefresh(5 * (performance.now() - began));
}

async function fetchPage() {
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html" }, signal: requests.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return { ok: response.ok, status: response.status, redirected: response.redirected, page };
  } catch {
    return null;
  }
}

function show(page) {
  localise(page);
  const focused = document.activeElement;
  const tails = () => [...document.querySelectorAll(".tail")];
  const scrolledBack = tails().filter((tail) => tail.scrollHeight - tail.scrollTop - tail.clientHeight > 30);
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
  document.body.dataset.every = page.body.dataset.every;
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
  for (const tail of tails()) if (!scrolledBack.includes(tail)) tail.scrollTop = tail.scrollHeight;
  document.dispatchEvent(new Event("duly:shown"));
}

function scheduleRefresh(atLeast = 0) {
  const every = Number(document.body.dataset.every) * 1000;
  clearTimeout(timer);
  if (every && !document.hidden) timer = setTimeout(refresh, Math.max(every, atLeast));
}

/** Stops refreshing, and drops the refreshes in progress. */
export function suspendRefresh() {
  suspended = true;
  latest++;
  clearTimeout(timer);
  requests.abort();
  requests = new AbortController();
}

export function resumeRefresh() {
  suspended = false;
  scheduleRefresh();
}

export function visit(url, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  return refresh();
}

export function keepLive() {
  localise(document);
  for (const tail of document.querySelectorAll(".tail")) tail.scrollTop = tail.scrollHeight;
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) clearTimeout(timer);
    else if (Number(document.body.dataset.every)) refresh();
  });
  // A page from the browser's cache would show old values, and the controls that were busy as it was left.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  scheduleRefresh();
}
