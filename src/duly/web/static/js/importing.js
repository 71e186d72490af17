// Importing: only what has been previewed can be imported.
import { apiUrl, pageUrl, post } from "./api.js";
import { Edit } from "./edit.js";
import { diffLines, element, navigate, note } from "./messages.js";

const form = document.getElementById("import");
const preview = document.getElementById("preview");
const importButton = form.querySelector("[value=import]");
const { file, format, text, overwrite } = form.elements;
const FORMATS = { yaml: "yaml", yml: "yaml", json: "json", toml: "toml", csv: "csv" };
const MOST_SHOWN = 100;
const edit = new Edit(form);
let edits = 0;
let previewed;

// A file goes as its bytes, so that it is read as the command line would read it.
function contents() {
  const [chosen] = file.files;
  if (!chosen) return { text: text.value, name: "the text" };
  const reader = new FileReader();
  reader.readAsDataURL(chosen);
  return new Promise((resolve, reject) => {
    reader.onload = () => resolve({ text: reader.result.split(",")[1] ?? "", base64: true, name: chosen.name });
    reader.onerror = () => reject(new Error(`${chosen.name} cannot be read. Choose it again.`));
  });
}

function describe({ action, kind, name, pipeline, schedule, paused, starts_now: startsNow, diff }) {
  const shown = element("div", "", "");
  const when = [schedule, paused && "paused", startsNow && "runs at once"].filter(Boolean).join(", ");
  shown.append(element("span", `tag tone ${action}`, action), ` ${kind} `, element("b", "", name), element("p", "help", when));
  if (pipeline) shown.append(element("code", "soft", pipeline));
  if (diff) shown.appendChild(element("pre", "diff", "")).append(...diffLines(diff));
  return shown;
}

edit.save = async (pressed) => {
  const turn = edits;
  const body = { ...(await contents()), format: format.value, overwrite: overwrite.checked };
  const { changes, unchanged, warnings } = await post("/import", { ...body, dry_run: true }).catch((error) => {
    preview.replaceChildren();
    throw error;
  });
  const gist = JSON.stringify(changes.map(({ action, kind, name, diff }) => [action, kind, name, diff]));
  if (pressed === "import" && gist === previewed) {
    const done = await edit.send("POST", apiUrl("/import"), body);
    return navigate(pageUrl("/tasks"), `Imported: ${done.changes.length} changed, ${done.unchanged} unchanged.`);
  }
  previewed = gist;
  preview.replaceChildren(
    element("b", "", `${changes.length} to change, ${unchanged} unchanged`),
    ...warnings.slice(0, MOST_SHOWN).map((warning) => note("warning", warning)),
    ...changes.slice(0, MOST_SHOWN).map(describe),
    element("p", "faint", changes.length > MOST_SHOWN ? `and ${changes.length - MOST_SHOWN} more` : ""),
  );
  importButton.disabled = !changes.length || edits !== turn;
  if (pressed === "import") throw new Error("Something has changed since the preview, so nothing was imported. Read the new preview.");
};

form.addEventListener("input", () => {
  edits += 1;
  importButton.disabled = true;
});
file.addEventListener("change", () => {
  const [chosen] = file.files;
  text.disabled = text.closest(".field").hidden = !!chosen;
  if (!chosen) return;
  format.value = FORMATS[chosen.name.split(".").pop().toLowerCase()] ?? "crontab";
  form.requestSubmit();
});
