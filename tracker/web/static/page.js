// The chosen camera: its picture, its health, and the editor.

import { showCounts } from "./counts.js";
import { $, ask, every, make } from "./dom.js";
import { drawPlaces } from "./overlay.js";

let cameras = [];
let latest = null; // snapshot
let chosen = null; // the track whose voting images are shown
let draft = null; // the place being drawn
const shown = new Map();

const current = () => cameras.find(({ name }) => name === decodeURIComponent(location.hash.slice(1))) ?? cameras[0];
const well = (status) => Boolean(status && !status.trouble);

// Rebuilds a part only when what it shows has changed, so that a click is not lost to a refresh.
function refresh(id, content, build) {
  const key = JSON.stringify(content);
  if (shown.get(id) !== key) $(id).replaceChildren(...build(content));
  shown.set(id, key);
}

function tally(status, kind, name) {
  const counts = status?.counts?.[kind]?.[name];
  if (counts === undefined) return "";
  if (kind === "lines") return `${counts.forward} forward, ${counts.backward} backward`;
  const known = status.state === "live" && !status.paused;
  return `${known ? (status.occupancy[name] ?? 0) : "?"} inside, ${counts} in all`;
}

function hint() {
  if (draft?.kind === "lines") return "Click both ends, then save. The arrow points forward.";
  if (draft) return "Click each corner, on the ground where feet go, then save.";
  return chosen ? "Click beside the tracks to hide the voting images." : "Click a track to see its voting images.";
}

function render() {
  const camera = current();
  if (!camera) return;
  const { name, status, places } = camera;
  refresh("cameras", cameras.map((each) => [each.name, well(each.status), each === camera]), (tabs) =>
    tabs.map(([label, good, ariaCurrent]) =>
      make("button", { className: good ? "well" : "unwell", ariaCurrent, onclick: () => (location.hash = label) }, label),
    ),
  );
  $("title").textContent = name;
  $("health").className = well(status) ? "well" : "unwell";
  const detail = status && `${status.state}, ${status.tracks} tracked, results ${Math.round(status.age * 1000)} ms old`;
  $("health").textContent = [...new Set([status?.trouble ?? detail ?? "starting", status?.warning])].filter(Boolean).join("; ");
  const rows = ["lines", "zones", "masks"].flatMap((kind) => Object.keys(places[kind]).map((place) => [kind, place]));
  refresh("places", rows, () =>
    rows.map(([kind, place]) => {
      const onclick = () => confirm(`Remove ${place}?`) && save({ kind, name: place, points: null });
      const cells = [place, kind.slice(0, -1), "", make("button", { onclick, ariaLabel: `Remove ${place}` }, "Remove")];
      return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
    }),
  );
  rows.forEach(([kind, place], n) => ($("places").rows[n].cells[2].textContent = tally(status, kind, place)));
  $("hint").textContent = hint();
  $("draw").hidden = $("kind").disabled = $("name").disabled = Boolean(draft);
  $("save").hidden = $("cancel").hidden = !draft;
  $("votes").hidden = !chosen;
  drawPlaces($("overlay"), places, draft);
}

async function save(place) {
  try {
    await ask("place", {}, { method: "PUT", body: JSON.stringify({ camera: current().name, ...place }) });
    [draft, $("name").value, $("problem").textContent] = [null, "", ""];
  } catch (error) {
    $("problem").textContent = error.message;
  }
  render();
}

async function loadCameras() {
  try {
    cameras = await ask("cameras");
  } catch {
    for (const camera of cameras) camera.status = { trouble: "the daemon does not answer" };
  }
  render();
}

async function loadPicture() {
  const camera = current().name;
  const snapshot = await ask("snapshot", { camera, tracks: true, width: 1280 }).catch(() => null);
  if (camera !== current().name) return;
  $("view").classList.toggle("stale", !snapshot || current().status?.state !== "live");
  latest = snapshot;
  if (snapshot) $("picture").src = `data:image/jpeg;base64,${snapshot.jpeg}`;
}

async function loadVotes() {
  if (!chosen) return;
  const { jpeg } = await ask("snapshot", { camera: current().name, tracks: true, votes: chosen, width: 480 });
  $("votes").firstChild.src = `data:image/jpeg;base64,${jpeg}`;
}

async function loadCounts() {
  const { name, places } = current();
  showCounts($("counts"), Object.keys(places.lines), await ask("counts", { camera: name }));
}

$("overlay").onclick = ({ offsetX, offsetY, target }) => {
  // Near the border a point snaps to it, so that a line can close off the whole picture.
  const snap = (value) => (value < 0.015 ? 0 : value > 0.985 ? 1 : Math.round(1000 * value) / 1000);
  const [x, y] = [snap(offsetX / target.clientWidth), snap(offsetY / target.clientHeight)];
  if (draft) draft.points = [...(draft.kind === "lines" ? draft.points.slice(-1) : draft.points), [x, y]];
  else if (latest) {
    const [px, py] = [x * latest.size[0], y * latest.size[1]];
    const away = ({ box: [left, top, w, h] }) => Math.hypot(px - left - w / 2, py - top - h / 2) / Math.max(w, h);
    chosen = latest.tracks.filter((track) => away(track) < 0.7).sort((a, b) => away(a) - away(b))[0]?.id;
  }
  render();
};
$("editor").onsubmit = (event) => {
  event.preventDefault();
  draft = { kind: $("kind").value, name: $("name").value.trim(), points: [] };
  render();
};
$("save").onclick = () => save(draft);
$("cancel").onclick = () => {
  [draft, $("problem").textContent] = [null, ""];
  render();
};
$("picture").onload = window.onresize = render;
window.onhashchange = () => {
  draft = chosen = latest = null;
  $("picture").removeAttribute("src");
  render();
  loadCounts();
};

await loadCameras();
every(1000, loadCameras);
every(50, loadPicture);
every(400, loadVotes);
every(5000, loadCounts);
