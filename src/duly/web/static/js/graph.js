// Highlights the edges of the node that is pointed at or has the focus.
let current;

function highlight() {
  const name = current?.dataset.node;
  for (const edge of document.querySelectorAll(".drawing .edge")) {
    edge.classList.toggle("lit", edge.dataset.from === name || edge.dataset.to === name);
  }
}

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    const node = target.closest(".node");
    if (node === current) return;
    current = node;
    highlight();
  });
}
document.addEventListener("duly:shown", highlight);

// A wide drawing opens at its first failure.
for (const drawing of document.querySelectorAll(".drawing")) {
  const node = drawing.querySelector(".node.chosen") ?? drawing.querySelector(".node:is(.failed, .missed, .warning, .running)");
  const hidden = node && node.offsetLeft + node.offsetWidth > drawing.clientWidth;
  if (hidden) drawing.scrollLeft = node.offsetLeft - (drawing.clientWidth - node.offsetWidth) / 2;
}
