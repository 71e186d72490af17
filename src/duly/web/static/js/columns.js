// Columns are resized by dragging their edge, or by the arrow keys on it. The browser remembers the widths.
const STORED = "duly.columns";
const NARROWEST = 56;

function setWidths(table, widths) {
  table.querySelectorAll("col").forEach((column, index) => (column.style.width = `${widths[index]}px`));
  for (const grip of table.querySelectorAll(".grip")) Object.assign(grip, { ariaValueNow: widths[grip.closest("th").cellIndex], ariaValueText: null });
  table.style.width = `${widths.reduce((sum, width) => sum + width)}px`;
  table.style.minWidth = "100%";
}

function resizer(grip) {
  const table = grip.closest("table");
  const widths = [...table.tHead.rows[0].cells].map((cell) => cell.offsetWidth);
  const index = grip.closest("th").cellIndex;
  return (change) => {
    const changed = widths.with(index, Math.max(NARROWEST, widths[index] + change));
    setWidths(table, changed);
    localStorage.setItem(STORED, JSON.stringify(changed));
  };
}

function restore() {
  const table = document.querySelector("table.board");
  const widths = JSON.parse(localStorage.getItem(STORED));
  if (table && widths?.length === table.querySelectorAll("col").length) setWidths(table, widths);
}

document.addEventListener("pointerdown", (down) => {
  if (!down.target.matches(".grip")) return;
  const resize = resizer(down.target);
  const move = (event) => resize(event.clientX - down.clientX);
  down.preventDefault();
  addEventListener("pointermove", move);
  addEventListener("pointerup", () => removeEventListener("pointermove", move), { once: true });
});
document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -16, ArrowRight: 16 }[event.key];
  if (!step || !event.target.matches(".grip")) return;
  event.preventDefault();
  resizer(event.target)(step);
});
document.addEventListener("dblclick", (event) => {
  if (!event.target.matches(".grip")) return;
  localStorage.removeItem(STORED);
  location.reload();
});
document.addEventListener("duly:shown", restore);
restore();
// The open row may be far down, as on coming back from its logs.
document.querySelector(".opened")?.scrollIntoView({ block: "nearest" });
