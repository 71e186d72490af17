// Calls the HTTP API. Every change that the console makes goes through here.
const { prefix, csrf } = document.body.dataset;

export const pageUrl = (path) => prefix + path;

export class ApiError extends Error {
  constructor({ code, message, problems }) {
    super(message);
    Object.assign(this, { code, problems: problems ?? [] });
  }
}

export async function send(method, url, body) {
  const headers = { "X-CSRF-Token": csrf, Accept: "application/json" };
  if (body !== undefined) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  } catch {
    throw new ApiError({ code: "unreachable", message: "Duly does not answer. Check that it runs, and try again." });
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw new ApiError(answer?.error ?? { message: `The server answered ${response.status}. Try again.` });
}

export const post = (path, body) => send("POST", pageUrl(`/api/v1${path}`), body);
