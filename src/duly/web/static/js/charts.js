// Draws the four trend charts. Plotly reads markup in labels, so it is given only numbers and words of our own.
import { openLogsAtPoint } from "./chart_to_logs.js";
import { stamp } from "./times.js";

const CHARTS = {
  rows: { series: { read: "Read", written: "Written" }, format: "~s", hover: ",d" },
  times: { series: { read_time: "Read", write_time: "Write" }, format: "~g", hover: ".3~r", timed: true },
  errors: { series: { errors: "Errors" }, format: "d", hover: ",d", bars: true },
  duration: { series: { duration: "Duration" }, format: "~g", hover: ".3~r", timed: true },
};
const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };
const UNITS = [[3600, "h"], [60, "m"], [1, "s"], [0.001, "ms"]];
const drawn = new Map();
let loading;

function load(src) {
  return (loading ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  }));
}

function colour(token) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${token})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

const faded = (rgb, alpha) => rgb.replace("rgb(", "rgba(").replace(")", `, ${alpha})`);
const local = (instant) => stamp(new Date(instant));
const middle = (point) => local(Date.parse(point.start) + point.width * 500);

function withUnit(chart, trend) {
  const top = Math.max(...trend.points.flatMap((point) => Object.keys(chart.series).map((key) => point[key] ?? 0)));
  const [size, unit] = chart.timed ? (UNITS.find(([size]) => top >= 2 * size) ?? UNITS.at(-1)) : [1, ""];
  return { ...chart, size, unit };
}

function trace(chart, [key, name], index, trend) {
  // A line runs on between two runs, but breaks where the task was paused.
  const points = trend.points.filter((point) => chart.bars || point.runs !== 0);
  const color = colour(chart.bars ? "bad" : ["accent", "second"][index]);
  const hovertemplate = `%{y:${chart.hover}}${chart.unit}`;
  const y = points.map((point) => (key in point ? point[key] / chart.size : null));
  const data = { name, x: points.map(middle), y, hovertemplate };
  if (chart.bars) return { ...data, type: "bar", marker: { color } };
  return { ...data, mode: "lines+markers", line: { color, width: 1.5, dash: index ? "dot" : "solid" }, marker: { color, size: 3.5 } };
}

function layout(chart, traces, trend, plot) {
  const [faint, line] = [colour("faint"), colour("line")];
  const last = trend.points.at(-1);
  const end = local(Date.parse(last.start) + last.width * 1000);
  const top = Math.max(0, ...traces.flatMap(({ y }) => y));
  const isMeasured = traces.some(({ y }) => y.some((value) => value !== null));
  const words = chart.bars ? "No errors" : trend.points.some((point) => point.runs) ? "Not measured" : "No runs";
  const pause = { type: "rect", yref: "paper", y0: 0, y1: 1, line: { width: 0 }, layer: "below", fillcolor: faded(colour("warn"), 0.1) };
  const days = trend.range.endsWith("d");
  return {
    width: plot.clientWidth,
    height: plot.clientHeight,
    margin: { l: 46, r: 10, t: 10, b: 24, pad: 4 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: getComputedStyle(plot).fontFamily, size: 10.5, color: faint },
    showlegend: false,
    dragmode: false,
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("surface"), bordercolor: line, font: { color: colour("text"), size: 11 } },
    xaxis: {
      type: "date", range: [local(trend.start), end], nticks: 7, showgrid: false, fixedrange: true,
      tickformat: days ? "%b %-d" : "%H:%M", hoverformat: "%b %-d, %H:%M:%S", spikethickness: -1, spikecolor: faint,
    },
    yaxis: {
      range: [0, top * 1.12 || 1], nticks: 4, gridcolor: line, zerolinecolor: line, fixedrange: true, showgrid: top > 0,
      showticklabels: top > 0, tickformat: chart.format, ticksuffix: chart.unit, dtick: !chart.unit && top < 4 ? 1 : undefined,
    },
    shapes: trend.pauses.map((span) => ({ ...pause, x0: local(span.start), x1: span.end ? local(span.end) : end })),
    annotations: top || (isMeasured && !chart.bars) ? [] : [{ text: words, xref: "paper", yref: "paper", showarrow: false, font: { size: 12 } }],
  };
}

async function draw() {
  for (const plot of drawn.keys()) {
    if (plot.isConnected) continue;
    Plotly.purge(plot);
    drawn.delete(plot);
  }
  const charts = document.querySelector("[data-trend]");
  if (!charts) return;
  await load(charts.dataset.plotly);
  const trend = JSON.parse(charts.dataset.trend);
  for (const plot of charts.querySelectorAll("[data-chart]")) {
    const picture = JSON.stringify([trend.points, trend.pauses, plot.clientWidth, colour("text")]);
    if (!plot.isConnected || drawn.get(plot) === picture) continue;
    drawn.set(plot, picture);
    const chart = withUnit(CHARTS[plot.dataset.chart], trend);
    const traces = Object.entries(chart.series).map((series, index) => trace(chart, series, index, trend));
    await Plotly.react(plot, traces, layout(chart, traces, trend, plot), CONFIG);
  }
}

document.addEventListener("dblclick", openLogsAtPoint, true);
document.addEventListener("duly:shown", draw);
document.addEventListener("duly:theme", draw);
addEventListener("resize", draw);
draw();
