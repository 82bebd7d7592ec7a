// A paused picture, on which a box is chosen or drawn and then named. It outlasts a look at another camera and a reload.

import { ask, jpegAddress } from "./daemon.js";
import { $, make, refresh, say, shape } from "./dom.js";
import * as lessons from "./lessons.js";
import { camera } from "./route.js";
import { box as drawBox, inFractions, inPixels, NUDGES, trackAt } from "./shapes.js";

const SLIP = 6; // pixels that a pointer may move in a click
const GRIP = 16; // and within which it takes hold of a corner
const NUDGE = 0.01; // of the picture

const stills = new Map(JSON.parse(sessionStorage.stills ?? "[]")); // by camera: a held snapshot, and what is marked on it
let changed = () => {};
let drag = null; // where the pointer went down, and the corner that stays

export const still = () => stills.get(camera().name);
export const onChange = (listener) => (changed = listener);

function update(fields, owner = camera().name) {
  if (fields) stills.set(owner, { ...stills.get(owner), problem: "", ...fields });
  else stills.delete(owner);
  changed();
}

addEventListener("pagehide", () => (sessionStorage.stills = JSON.stringify([...stills], (key, value) => (key === "note" ? "" : value))));

async function pause() {
  const { name } = camera();
  try {
    update({ ...(await ask("snapshot", { camera: name, hold: true })), box: null, marked: [], note: "" }, name);
    say($("pausing"), "");
    $("resume").focus({ preventScroll: true });
    $("stage").scrollIntoView({ block: "nearest" });
  } catch (error) {
    say($("pausing"), error.message);
  }
}

function resume() {
  update(null);
  $("pause").focus({ preventScroll: true });
}

const select = (box, track = "") => update({ box, track, note: "" });
const inSource = (event) => inFractions(event).map((fraction, axis) => Math.min(1, Math.max(0, fraction)) * still().size[axis]);
const onScreen = (point) => inPixels(point.map((value, axis) => value / still().size[axis]));
const apart = (a, b) => Math.hypot(...onScreen(a).map((value, axis) => value - onScreen(b)[axis]));
const corners = ([x, y, w, h]) => [[x, y], [x + w, y], [x + w, y + h], [x, y + h]];

function press(event) {
  const [from, points] = [inSource(event), still().box ? corners(still().box) : []];
  const distances = points.map((point) => apart(point, from));
  const nearest = distances.indexOf(Math.min(...distances));
  drag = { from, anchor: distances[nearest] < GRIP ? points[(nearest + 2) % 4] : from, moved: false };
  $("overlay").setPointerCapture(event.pointerId);
}

function pull(event) {
  const [to, [x, y]] = [inSource(event), drag.anchor];
  drag.moved ||= apart(to, drag.from) > SLIP;
  if (drag.moved) select([Math.min(x, to[0]), Math.min(y, to[1]), Math.abs(x - to[0]), Math.abs(y - to[1])]);
}

function release(event) {
  const track = !drag.moved && trackAt(event, still());
  if (track) select(track.box, track.id);
}

function nudge(event) {
  if (!NUDGES[event.key] || !still().box) return;
  event.preventDefault();
  const steps = NUDGES[event.key].map((step, axis) => step * NUDGE * still().size[axis]);
  const changes = event.shiftKey ? [0, 0, ...steps] : [...steps, 0, 0];
  select(still().box.map((value, n) => Math.max(n < 2 ? -Infinity : 1, value + changes[n])));
}

async function teach(name) {
  const [owner, { box, held }] = [camera().name, still()];
  if (lessons.isBusy()) return;
  if (!box) return update({ problem: "First choose a track, or draw a box." });
  const settle = (fields) => stills.get(owner)?.held === held && update(fields, owner);
  const learning = lessons.teach({ box, held, class: name });
  update({ note: "Learning…" });
  try {
    await learning;
    const { box: latest, marked = [] } = stills.get(owner) ?? {};
    const next = latest === box ? { box: null, track: "" } : {};
    settle({ ...next, marked: [...marked, { box, name }], note: "Learned. Mark another, or resume." });
    if ($("new-class").value === name) $("new-class").value = "";
  } catch (error) {
    settle({ note: "", problem: error.message });
    if (!stills.has(owner)) say($("pausing"), error.message);
  }
}

function marks({ box, size, marked }) {
  const done = marked.map(({ box, name }) => drawBox(box, size, name ?? "nothing", "taught"));
  if (!box) return done;
  const grips = corners(box).map(onScreen).map(([cx, cy]) => shape("circle", { cx, cy, r: 4 }));
  return [...done, drawBox(box, size, "", "track chosen"), shape("g", { class: "handle" }, ...grips)];
}

// Gives a hint, if the picture is paused.
export function render() {
  lessons.render();
  $("teaching").hidden = $("still").hidden = $("paused").hidden = !still();
  $("stage").classList.toggle("teaching", Boolean(still()));
  $("marks").replaceChildren(...(still() ? marks(still()) : []));
  if (!still()) return null;
  const { held, jpeg, tracks, box, track, note, problem } = still();
  if ($("still").dataset.held !== held) Object.assign($("still"), { src: jpegAddress(jpeg) }).dataset.held = held;
  refresh($("subject"), held, () => [
    make("option", { value: "" }, "no track"),
    ...tracks.map(({ id, kind, class: name }) => make("option", { value: id }, `${kind ?? name} ${id}`)),
  ]);
  $("subject").value = track ?? "";
  refresh($("classes"), lessons.classes(), (names) =>
    [null, ...names].map((name) => make("button", { type: "button", onclick: () => teach(name) }, name ?? "Nothing")),
  );
  for (const button of [...$("classes").children, $("teach-new")]) button.ariaDisabled = !box || lessons.isBusy();
  say($("box-numbers"), box ? `Box ${box.map((value, n) => Math.round(value + (n < 2 ? 1 : 0)))}` : "");
  say($("refusal"), problem);
  return note || (box ? "Say what is in the box. Drag a corner to adjust it." : "Click a false track, or drag a box round what was missed.");
}

$("pause").onclick = pause;
$("resume").onclick = resume;
$("overlay").addEventListener("pointerdown", (event) => still() && event.isPrimary && press(event));
$("overlay").addEventListener("pointermove", (event) => drag && event.isPrimary && pull(event));
$("overlay").addEventListener("pointerup", (event) => drag && event.isPrimary && release(event));
$("overlay").addEventListener("lostpointercapture", () => (drag = null));
$("subject").onchange = ({ target }) => {
  const track = still().tracks.find(({ id }) => id === Number(target.value));
  select(track?.box ?? null, track?.id);
};
$("add-box").onclick = () => select([0.4, 0.35, 0.2, 0.3].map((fraction, n) => fraction * still().size[n % 2]));
$("add-box").onkeydown = nudge;
$("teaching").onsubmit = (event) => {
  event.preventDefault();
  teach($("new-class").value);
};
