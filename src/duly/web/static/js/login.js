// Signs in from the demo's link. Its account stands after the `#`, which a browser never sends anywhere.
import "./main.js";

const given = new URLSearchParams(location.hash.slice(1));
const form = document.querySelector("form[data-send]");
if (given.has("name") && given.has("password")) {
  history.replaceState(null, "", location.pathname + location.search);
  for (const name of ["name", "password"]) form.elements[name].value = given.get(name);
  form.requestSubmit();
}
