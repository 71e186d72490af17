import { watchActions } from "./actions.js";
import { watchFilters } from "./filters.js";
import { watchKeys } from "./keys.js";
import { keepLive } from "./live.js";
import { sayWhatHappened } from "./telling.js";
import { watchTheme } from "./theme.js";

keepLive();
sayWhatHappened();
watchActions();
watchFilters();
watchKeys();
watchTheme();

const current = document.querySelector(".side [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3; // on a phone the pages are one row
