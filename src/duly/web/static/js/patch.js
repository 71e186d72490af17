// Makes one element look like another while keeping its nodes, and so focus, selection and scroll.

export function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep]")) return; // the browser owns it
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

const keyOf = (node) => node.getAttribute?.("id") ?? null;

function patchChildren(parent, fresh) {
  const wanted = [...fresh.childNodes];
  const wantedKeys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const node of [...parent.childNodes]) {
    if (keyOf(node) === null) continue;
    if (wantedKeys.has(keyOf(node))) keyed.set(keyOf(node), node);
    else node.remove();
  }
  let place = parent.firstChild;
  for (const node of wanted) {
    const key = keyOf(node);
    // Spare nodes are dropped rather than stepped over: moving a row would take its focus.
    while (place && keyOf(place) === null && (key === null ? place.nodeName !== node.nodeName && isBlank(place) : keyed.has(key))) {
      place = removed(place);
    }
    const match = key === null ? place && keyOf(place) === null && place : keyed.get(key);
    if (!match || match.nodeName !== node.nodeName) {
      parent.insertBefore(node, place);
      continue;
    }
    if (match === place) place = place.nextSibling;
    else parent.insertBefore(match, place);
    patch(match, node);
  }
  while (place) place = removed(place);
}

const isBlank = (node) => node.nodeType === Node.TEXT_NODE && !node.nodeValue.trim();

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
