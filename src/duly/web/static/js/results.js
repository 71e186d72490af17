// Sends the request that a button or a form names in `data-send`, and shows what its markup says should follow.
import { refresh, resumeRefresh, suspendRefresh } from "./live.js";
import { ask, navigate, problemText, toast } from "./messages.js";
import { forConsole } from "./wording.js";

export const testWords = (via, answer) => problemText({ message: `${via.replace("_", " ").replace("url", "URL")}: ${answer}` });

const HANDLERS = {
  tested({ answers }) {
    for (const { via, ok, answer } of answers) toast(testWords(via, answer), ok ? "good" : "bad");
  },
  purge({ runs }) {
    toast(`Purged ${runs.toLocaleString("en")} ${runs === 1 ? "run" : "runs"}.`);
  },
  pingUrl({ task, url }) {
    ask(`The ping URL of ${task}`, `Copy it now: it is not shown again.\n\n${url}`, [], "Done");
  },
  token({ name, secret }) {
    ask(`The token ${name}`, `Copy it now: it is not shown again.\n\n${secret}`, [], "Done");
  },
};

export async function sendAndShow(control, typed, send) {
  const { send: request, body: fixed, done, then, onResult } = control.dataset;
  const [method, url] = request.split(" ");
  const body = { ...JSON.parse(fixed ?? "{}"), ...typed };
  // The request may delete what this page shows. A refresh would then load the error page in place of the next one.
  if (then) suspendRefresh();
  const answer = await send(method, url, method === "DELETE" ? undefined : body).catch((error) => {
    if (then) resumeRefresh();
    throw error;
  });
  const message = [done ?? answer?.summary, ...(answer?.notes ?? []), ...(answer?.warnings ?? [])].filter(Boolean).join("\n");
  if (then) return navigate(then.replace(/\{(id|name)\}$/, (_, key) => encodeURIComponent(answer[key] ?? body[key])), message);
  control.closest("dialog")?.close();
  control.reset?.();
  if (message) toast(forConsole(message));
  HANDLERS[onResult]?.(answer);
  await refresh();
}
