// One camera, live: its picture, its tracks and its places.

import { health, loadPicture } from "./daemon.js";
import { $, make, refresh, say } from "./dom.js";
import * as editor from "./editor.js";
import { camera, whileShown } from "./route.js";
import { box, inFractions, KINDS, outline } from "./shapes.js";

const STALE_AFTER = 3000; // milliseconds without a new picture

let shown = null; // the camera's name
let latest = null; // snapshot
let pictured = 0;
let chosen = null; // the track whose voting images are shown: its id, and the run that it is unique in

const chosenTrack = () => chosen?.run === camera().status?.run && latest?.tracks.find(({ id }) => id === chosen?.id);
const isCurrent = () => Boolean(latest) && health(camera()).live && performance.now() - pictured < STALE_AFTER;

function tally(status, kind, name) {
  const counts = status?.counts?.[kind]?.[name];
  if (counts === undefined) return "";
  if (kind === "lines") return `${counts.forward} forward, ${counts.backward} backward`;
  const isKnown = health(camera()).live && !status.paused;
  return `${counts} visits; ${isKnown ? (status.occupancy[name] ?? 0) : "?"} inside now`;
}

function hint() {
  if (!chosen) return "Click a track to see its voting images.";
  return chosenTrack() ? `Track ${chosen.id}. Click beside it to let go.` : `Track ${chosen.id} is no longer in view.`;
}

function renderPlaces({ status, places }) {
  const rows = ["lines", "zones", "masks"].flatMap((kind) => Object.keys(places[kind]).map((name) => [kind, name]));
  refresh($("places"), rows, () =>
    rows.map(([kind, name]) => {
      const edit = make("button", { onclick: () => editor.open(kind, name), ariaLabel: `Edit ${name}` }, "Edit");
      const cells = [[name, make("small", {}, KINDS[kind])], [], [edit]];
      return make("tr", { className: kind }, ...cells.map((cell) => make("td", {}, ...cell)));
    }),
  );
  rows.forEach(([kind, name], n) => say($("places").rows[n].cells[1], tally(status, kind, name)));
  const saved = rows.filter(([kind, name]) => !editor.isEditing(kind, name));
  $("shapes").replaceChildren(...saved.map(([kind, name]) => outline(kind, name, places[kind][name].points)));
}

export function render() {
  if (shown !== camera().name) {
    [shown, latest, chosen, pictured] = [camera().name, null, null, 0];
    $("picture").removeAttribute("src");
  }
  const { well, text } = health(camera());
  $("health").className = well ? "well" : "unwell";
  say($("health"), text);
  $("stage").classList.toggle("stale", !isCurrent());
  if (latest) $("camera").style.setProperty("--aspect", $("picture").naturalWidth / $("picture").naturalHeight || 16 / 9);
  const tracks = isCurrent() ? latest.tracks : [];
  $("boxes").replaceChildren(...tracks.map((track) => box(track, latest.size, track === chosenTrack())));
  $("votes").hidden = !(isCurrent() && chosenTrack()) || !$("votes").firstChild.src;
  renderPlaces(camera());
  say($("hint"), editor.render() ?? hint());
}

// Of boxes that overlap, the smallest is the one that could not be clicked elsewhere.
function choose(event) {
  const [x, y] = inFractions(event).map((fraction, axis) => fraction * latest.size[axis]);
  const under = latest.tracks.filter(({ box: [left, top, w, h] }) => x >= left && x <= left + w && y >= top && y <= top + h);
  const [track] = under.sort((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3]);
  chosen = track && { id: track.id, run: camera().status?.run };
  $("votes").firstChild.removeAttribute("src");
}

$("overlay").addEventListener("click", (event) => {
  if (!editor.isOpen() && latest) choose(event);
  render();
});
$("votes").firstChild.onload = ({ target }) => ($("votes").lastChild.src = target.src);
editor.onChange(render);

whileShown("camera", 60, async () => {
  const { name } = camera();
  const snapshot = await loadPicture($("picture"), { camera: name, width: 1280 }, () => name === shown);
  if (snapshot) [latest, pictured] = [snapshot, performance.now()];
  else await new Promise((resolve) => setTimeout(resolve, 500));
  render();
});
whileShown("camera", 300, async () => {
  const wanted = chosen;
  if (!chosenTrack()) return;
  await loadPicture($("votes").firstChild, { camera: shown, votes: chosen.id, width: 480 }, () => wanted === chosen);
});
