// Purging counts the runs first, and asks with the server's own words for what it would remove.
import { post } from "../api.js";
import { formBody } from "../forms.js";
import { ask } from "../messages.js";

export function setUp(edit) {
  edit.save = async () => {
    const body = formBody(edit.form);
    const { runs, rule } = await post("/purge", { ...body, dry_run: true });
    const whose = [body.task ? `the task ${body.task}` : "all tasks", body.project && `in the project ${body.project}`];
    const which = `${rule}, of ${whose.filter(Boolean).join(" ")}`;
    if (!runs) throw new Error(`There are no ${which}.`);
    const count = `${runs.toLocaleString("en")} ${runs === 1 ? "run" : "runs"}`;
    const purge = { label: "Purge", value: "purge", style: "grave" };
    if (await ask(`Purge ${count}?`, `The ${which}, are deleted permanently with their logs.`, [purge])) await edit.submit(body);
  };
}
