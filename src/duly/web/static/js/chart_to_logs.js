// Opens the logs around a double-clicked point of a trend chart.
const SPAN = 11 * 60_000;
const NEAR_PIXELS = 12;

function pointAt(event, plot, points) {
  const area = plot.querySelector(".nsewdrag").getBoundingClientRect();
  const place = ((event.clientX - area.left) / area.width) * points.length - 0.5;
  const distance = (point) => (Math.abs(points.indexOf(point) - place) * area.width) / points.length;
  const nearest = (among) => among.toSorted((one, other) => distance(one) - distance(other))[0];
  // Points are a few pixels wide, so a click beside one that shows something means that one.
  const showing = points.filter((point) => (plot.dataset.chart === "errors" ? point.errors : point.runs));
  return nearest(showing.filter((point) => distance(point) < NEAR_PIXELS)) ?? nearest(points);
}

export function openLogsAtPoint(event) {
  const plot = event.target.closest?.("[data-chart]");
  if (!plot?.querySelector(".nsewdrag")) return;
  const { trend, logs } = plot.closest("[data-trend]").dataset;
  const point = pointAt(event, plot, JSON.parse(trend).points);
  const width = point.width * 1000;
  const middle = Date.parse(point.start) + width / 2;
  const half = Math.max(SPAN, width) / 2;
  const isSpike = plot.dataset.chart === "errors" && point.errors > 0;
  const url = new URL(logs, location.href);
  url.searchParams.set("since", new Date(middle - half).toISOString());
  url.searchParams.set("until", new Date(middle + half).toISOString());
  url.searchParams.set("levels", isSpike ? "error" : "error,warning,notice,info");
  location.assign(url);
}
