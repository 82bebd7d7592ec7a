// One camera, live: its picture, its tracks and its places.

import { health, loadPicture } from "./daemon.js";
import { $, make, refresh, say } from "./dom.js";
import * as editor from "./editor.js";
import { camera, whileShown } from "./route.js";
import { KINDS, outline, trackAt, trackBox } from "./shapes.js";
import * as teaching from "./teaching.js";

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
  const still = teaching.still();
  const [picture, snapshot] = still ? [$("still"), still] : [$("picture"), isCurrent() && latest];
  if (still) chosen = null;
  $("stage").classList.toggle("stale", !snapshot);
  if (picture.naturalWidth) $("camera").style.setProperty("--aspect", picture.naturalWidth / picture.naturalHeight);
  $("boxes").replaceChildren(...(snapshot ? snapshot.tracks.map((each) => trackBox(each, snapshot.size, each === chosenTrack())) : []));
  $("votes").hidden = !(isCurrent() && chosenTrack()) || !$("votes").firstChild.src;
  $("listing").hidden = editor.isOpen() || Boolean(still);
  $("taught").hidden = editor.isOpen();
  renderPlaces(camera());
  const hints = [editor.render(), teaching.render(), hint()];
  say($("hint"), hints.find(Boolean));
}

function choose(event) {
  const track = trackAt(event, latest);
  chosen = track && { id: track.id, run: camera().status?.run };
  $("votes").firstChild.removeAttribute("src");
}

$("overlay").addEventListener("click", (event) => {
  if (!editor.isOpen() && latest) choose(event);
  render();
});
$("votes").firstChild.onload = ({ target }) => ($("votes").lastChild.src = target.src);
$("still").onload = render;
editor.onChange(render);
teaching.onChange(render);

whileShown("camera", 60, async () => {
  if (teaching.still()) return;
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
