// Starts the behaviour that every page has.
import { watchActions } from "./actions.js";
import { watchFilters } from "./filters.js";
import { watchKeys } from "./keys.js";
import { keepLive } from "./live.js";
import { showFlash } from "./messages.js";
import { watchTheme } from "./theme.js";

keepLive();
showFlash();
watchActions();
watchFilters();
watchKeys();
watchTheme();

const current = document.querySelector(".side [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3; // on a phone the pages are one row
