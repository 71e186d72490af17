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
document.querySelector(".side [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
