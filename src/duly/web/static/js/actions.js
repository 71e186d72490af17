// Buttons that send one request or open a dialog. The markup says which.
import { sendOnce } from "./api.js";
import { openDialog } from "./dialogs.js";
import { filtersNow } from "./filters.js";
import { showError, whileBusy } from "./messages.js";
import { offerPause } from "./pause_to_edit.js";
import { sendAndShow } from "./results.js";

/** A button with `data-if-stale` opens that dialog when its versions are no longer current. */
async function press(button) {
  const { versions, ifStale } = button.dataset;
  try {
    await sendAndShow(button, {}, (...request) => sendOnce(...request, versions?.split(" ")));
  } catch (error) {
    if (error.code !== "stale" || !ifStale) throw error;
    await openDialog(ifStale);
  }
}

const open = ({ dataset }) => openDialog(dataset.dialog + ("filtered" in dataset ? filtersNow().search : ""));

function click(event) {
  const control = event.target.closest("button[data-send], [data-dialog], [data-pause-first]");
  if (!control) return;
  event.preventDefault();
  // After the first click of two, another button may stand in this place: Resume, where Pause was.
  if (event.detail > 1) return;
  const action = control.dataset.dialog ? open : control.dataset.send ? press : offerPause;
  whileBusy(control, () => action(control).catch(showError));
}

export function watchActions() {
  document.addEventListener("click", click);
}
