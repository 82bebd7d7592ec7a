// Charts of crossings, visits and speeds at a camera or at whole boxes, and where a camera's tracks went.

import { address, ask, loadPicture } from "./daemon.js";
import { $, make, say } from "./dom.js";
import { camera, whileShown } from "./route.js";

const COLOURS = ["#5ab0ff", "#ffc14d", "#5bd08a", "#ff8577", "#c59bff", "#5fd6d6", "#f59ad0", "#c3cc66"];
const TITLES = {
  forward: "forward", backward: "backward", visits: "visits", mean_dwell_s: "mean dwell", max_dwell_s: "longest dwell",
  mean_occupancy: "mean occupancy", max_occupancy: "most inside", mean_kmh: "mean", p85_kmh: "85th percentile",
};
// For each subject, its charts. Counts are bars that add up, and the rest are curves.
const CHARTS = {
  lines: [{ figures: ["forward", "backward"], unit: "crossings", type: "bar" }],
  zones: [
    { figures: ["visits"], unit: "visits", type: "bar" },
    { figures: ["mean_occupancy", "max_occupancy"], unit: "inside", type: "line", blank: 0 },
    { figures: ["mean_dwell_s", "max_dwell_s"], unit: "seconds", type: "line", blank: null },
  ],
  speeds: [{ figures: ["mean_kmh", "p85_kmh"], unit: "km/h", type: "line", blank: null }],
};
const NOTHING = { lines: "No line was crossed", zones: "No zone was visited", speeds: "No speed was measured at a line" };

const MAX_PLACES = 24; // that get charts of their own
const REFRESH = 15000; // milliseconds, at least
const REST = 100; // times as long as a report took, so that an open page costs the daemon little

let asked = null; // the query, as text
let drawn = null; // and the report
const charts = new Map(); // by canvas, how to draw each
let due = Infinity; // when to ask again
let isSubjectChosen = false;
let boxes = null; // the names of the others

const query = () => ({ camera: camera().name, ...Object.fromEntries(new FormData($("query"))) });

// Only counts are drawn for several places together, so rows that meet are added up.
function series(report, rows, { figures, blank = 0 }) {
  const classes = [...new Set(rows.map((row) => row.class))].sort();
  return classes
    .flatMap((name) => figures.map((figure) => [name, figure]))
    .map(([name, figure], n) => {
      const data = report.labels.map(() => blank);
      for (const row of rows) if (row.class === name && row[figure] !== null) data[row.period] += row[figure];
      const colour = COLOURS[n % COLOURS.length];
      return { label: `${name} ${TITLES[figure]}`, data, backgroundColor: colour, borderColor: colour, pointRadius: 2 };
    });
}

function chart(report, place, rows, kind) {
  const [datasets, canvas, stacked] = [series(report, rows, kind), make("canvas"), kind.type === "bar"];
  const totals = datasets.map(({ label, data }) => `${data.reduce((a, b) => a + b)} ${label}`).join(", ");
  const title = make("h2", {}, `${place}: ${stacked ? totals : kind.unit}`);
  $("charts").append(make("article", { className: "card" }, title, make("div", { className: "chart" }, canvas)));
  const y = { stacked, beginAtZero: true, title: { display: true, text: kind.unit }, ticks: stacked ? { precision: 0 } : {} };
  const scales = { x: { stacked, ticks: { maxRotation: 0, autoSkipPadding: 16 } }, y };
  const options = { animation: false, maintainAspectRatio: false, interaction: { mode: "index", intersect: false }, scales };
  charts.set(canvas, { type: kind.type, data: { labels: report.labels, datasets }, options });
  inSight.observe(canvas);
}

// Dozens of long charts would freeze the page for seconds, so each is drawn when it is about to be seen.
const inSight = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting && charts.has(target) && !Chart.getChart(target)) new Chart(target, charts.get(target));
    }
  },
  { rootMargin: "100%" },
);

function show(report, { of, box } = {}) {
  const content = JSON.stringify([report?.labels, report?.rows]);
  if (drawn === content) return;
  drawn = content;
  for (const canvas of charts.keys()) Chart.getChart(canvas)?.destroy();
  charts.clear();
  inSight.disconnect();
  $("charts").replaceChildren();
  if (!report) return;
  const places = new Map();
  for (const row of report.rows) {
    const title = box ? `${row.camera}, ${row.place}` : row.place;
    (places.get(title) ?? places.set(title, []).get(title)).push(row);
  }
  const together = box && places.size > 1 ? CHARTS[of].filter(({ type }) => type === "bar") : [];
  for (const kind of together) chart(report, "All together", report.rows, kind);
  for (const title of [...places.keys()].sort().slice(0, MAX_PLACES)) {
    for (const kind of CHARTS[of]) chart(report, title, places.get(title), kind);
  }
  if (places.size > MAX_PLACES) $("charts").append(make("p", {}, `The CSV has all ${places.size} places.`));
}

async function offerBoxes() {
  boxes = await ask("boxes");
  const offered = boxes.length ? [["*", "all boxes"], ...boxes.map((name) => [name, name])] : [];
  $("query").elements.box.append(...offered.map(([value, text]) => make("option", { value }, text)));
}

async function load() {
  const [wanted, text, began] = [query(), asked, performance.now()];
  due = Infinity;
  const report = await ask("report", wanted, { patience: 300000 }).catch((error) => ({ error }));
  if (text !== asked) return;
  due = performance.now() + Math.max(REFRESH, report.error ? 0 : REST * (performance.now() - began));
  if (!wanted.box) {
    $("heat").src = address("heat.png", { ...wanted, at: Date.now() }); // a new address, or the old image would stay
    loadPicture($("scene"), { camera: wanted.camera, width: 1280 }, () => text === asked);
  }
  if (report.error) return say($("period"), report.error.message);
  show(report, wanted);
  const ends = Object.entries(report.ends).map(([name, end]) => ` Latest from ${name}: ${end}.`);
  const period = `from ${report.since} to ${report.until}, by the daemon's clock.${ends.join("")}`;
  say($("period"), report.rows.length ? `Counted ${period}` : `${NOTHING[wanted.of]} ${period}`);
}

// Until somebody chooses, a camera with only zones shows its visits.
function suggestSubject() {
  const [{ lines, zones }, select] = [camera().places, $("query").elements.of];
  const subject = Object.keys(zones).length && !Object.keys(lines).length ? "zones" : "lines";
  if (select.value !== subject) select.value = subject;
}

export function render() {
  if (!isSubjectChosen) suggestSubject();
  $("where").hidden = $("which").hidden = Boolean(query().box);
  if (asked === JSON.stringify(query())) return;
  asked = JSON.stringify(query());
  show(null);
  say($("period"), "Adding up…");
  $("csv").href = address("report.csv", query());
  for (const image of $("paths").children) image.removeAttribute("src");
  load();
}

Object.assign(Chart.defaults, { color: "#b8c2cc", borderColor: "#2f3742" });
Chart.defaults.plugins.legend.labels.boxWidth = 12; // or the legend fills half of a phone's chart
$("query").onchange = ({ target }) => {
  isSubjectChosen ||= target.name === "of";
  render();
};
$("scene").onload = ({ target }) => $("paths").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
whileShown("reports", 1000, async () => {
  if (!boxes) await offerBoxes();
  if (performance.now() >= due) await load();
});
