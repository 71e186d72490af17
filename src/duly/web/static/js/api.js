// Calls the HTTP API. Every change that the console makes goes through here.
const { prefix, csrf } = document.body.dataset;

export const pageUrl = (path) => prefix + path;

export class ApiError extends Error {
  constructor({ code, message, problems }) {
    super(message);
    Object.assign(this, { code, problems: problems ?? [] });
  }
}

export const unreachable = () =>
  new ApiError({ code: "unreachable", message: "Duly does not answer. Check that it runs, and try again." });

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-"); // randomUUID needs HTTPS

/** The server makes one change for each `key`, and only while the `versions` are current. */
export async function send(method, url, body, { key, versions } = {}) {
  const headers = { "X-CSRF-Token": csrf, Accept: "application/json" };
  if (key) headers["Idempotency-Key"] = key;
  if (versions?.length) headers["If-Match"] = versions.map((version) => `"${version}"`).join(", ");
  if (body !== undefined) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw unreachable();
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw new ApiError(answer?.error ?? { message: `The server answered ${response.status}. Try again.` });
}

export const apiUrl = (path) => pageUrl(`/api/v1${path}`);

/** For requests that change nothing, such as a review. */
export const post = (path, body) => send("POST", apiUrl(path), body);

const REPEAT_WITHIN = 1000;
let last = {};

/** Sends a button's request. The same one again, at once or after no answer, has the same key and so changes nothing. */
export async function sendOnce(method, url, body, versions) {
  const request = JSON.stringify([method, url, body, versions]);
  const isRepeat = last.request === request && performance.now() < last.until;
  const sent = (last = { request, key: isRepeat ? last.key : newKey(), until: Infinity });
  const answer = await send(method, url, body, { key: sent.key, versions });
  sent.until = performance.now() + REPEAT_WITHIN;
  return answer;
}
