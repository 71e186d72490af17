// Starts the behaviour that every page has.
import { watchActions } from "./actions.js";
import { watchEdits } from "./edit.js";
import { watchFilters } from "./filters.js";
import { watchKeys } from "./keys.js";
import { keepLive } from "./live.js";
import { showFlash } from "./messages.js";
import { remindOfPause } from "./pause_to_edit.js";
import { watchTheme } from "./theme.js";
import { reword } from "./wording.js";

keepLive();
reword(document);
showFlash();
remindOfPause();
watchActions();
watchEdits();
watchFilters();
watchKeys();
watchTheme();

const current = document.querySelector(".side [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3; // on a phone the pages are one row
