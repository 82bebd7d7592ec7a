// Drawing and changing a place. Each camera's draft outlasts a refusal, a look at another camera and a reload.

import { ask, loadCameras } from "./daemon.js";
import { $, make, refresh, say, shape } from "./dom.js";
import { camera } from "./route.js";
import { inFractions, inPixels, KINDS, NUDGES, outline } from "./shapes.js";

const SNAP = 0.015; // so near the border a point goes to it, so that a line can close off the whole picture
const NUDGE = 0.02;
const MOST_POINTS = { lines: 2, zones: 100, masks: 100, ground: 4 };
const NEW_POINTS = [[0.35, 0.35], [0.65, 0.35], [0.65, 0.65], [0.35, 0.65]];
const SAVING_PATIENCE = 60000;
const HINTS = {
  lines: "Click both ends, or drag them. The arrow points forward.",
  zones: "Click each corner, or drag one.",
  masks: "Click each corner of the area to ignore, or drag one.",
  ground: "Click four points on flat ground, and say where each lies on a plan, in metres.",
};

const drafts = new Map(JSON.parse(sessionStorage.drafts ?? "[]")); // by camera
const draft = () => drafts.get(camera().name);
let changed = () => {};
let dragged = null; // a point's number

export const onChange = (listener) => (changed = listener);
export const isOpen = () => Boolean(draft());
export const isEditing = (kind, name) => draft()?.kind === kind && draft().was === name;

function update(fields) {
  if (fields) drafts.set(camera().name, { ...draft(), problem: "", ...fields });
  else drafts.delete(camera().name);
  sessionStorage.drafts = JSON.stringify([...drafts]);
  changed();
}

export function open(kind, was = null) {
  const saved = kind === "ground" ? camera().places.ground : camera().places[kind][was];
  const metres = saved?.metres ?? [[0, 0], [0, 0], [0, 0], [0, 0]];
  update({ kind, was, name: was ?? "", points: saved?.points ?? [], metres, earlier: [], exists: Boolean(saved) });
  $(kind === "ground" ? "add-point" : "name").focus();
}

function close() {
  const { kind } = draft();
  update(null);
  document.querySelector(`[data-kind=${kind}]`).focus();
}

const snapped = (point) => point.map((value) => (value < SNAP ? 0 : value > 1 - SNAP ? 1 : Math.round(1000 * value) / 1000));
const remember = () => update({ earlier: [...draft().earlier, draft().points].slice(-100) });
const move = (number, point) => update({ points: draft().points.with(number, snapped(point)) });

function add(point) {
  if (draft().points.length === MOST_POINTS[draft().kind]) return;
  remember();
  update({ points: [...draft().points, snapped(point)] });
}

function handle(number) {
  const circle = shape("circle", { r: 11, tabindex: 0, role: "button", "aria-label": `Point ${number + 1}` });
  circle.onpointerdown = (event) => {
    event.stopPropagation();
    circle.setPointerCapture(event.pointerId);
    dragged = number;
    remember();
  };
  circle.onpointermove = (event) => dragged === number && move(number, inFractions(event));
  circle.onlostpointercapture = () => (dragged = null);
  circle.onkeydown = (event) => {
    if (!NUDGES[event.key]) return;
    event.preventDefault();
    remember();
    move(number, draft().points[number].map((value, axis) => value + NUDGE * NUDGES[event.key][axis]));
  };
  return shape("g", { class: "handle" }, circle, shape("text", { y: 5 }, number + 1));
}

function metreFields(number) {
  const field = (axis) => {
    const oninput = ({ target }) =>
      update({ metres: draft().metres.with(number, draft().metres[number].with(axis, Number(target.value))) });
    const ariaLabel = `Point ${number + 1}, ${"xy"[axis]} in metres`;
    return make("input", { type: "number", step: "any", value: draft().metres[number][axis], ariaLabel, oninput });
  };
  return make("div", { className: "row" }, `${number + 1}: x`, field(0), "y", field(1));
}

// Gives a hint, if anything is being edited.
export function render() {
  $("editor").hidden = !draft();
  $("stage").classList.toggle("drawing", isOpen());
  const { kind, name, points = [], earlier, exists, problem } = draft() ?? {};
  refresh($("draft"), points.length, () => [shape("g", {}), ...points.map((_, number) => handle(number))]);
  refresh($("metres"), [camera().name, kind], () => (kind === "ground" ? [0, 1, 2, 3].map(metreFields) : []));
  $("draft").firstChild.replaceChildren(...(draft() ? [outline(kind, "", points)] : []));
  if (!draft()) return null;
  points.forEach((point, n) => $("draft").children[n + 1].setAttribute("transform", `translate(${inPixels(point)})`));
  say($("editing"), kind === "ground" ? "The ground" : `${exists ? "Edit" : "New"} ${KINDS[kind]}`);
  say($("problem"), problem);
  if ($("name").value !== name) $("name").value = name;
  $("named").hidden = kind === "ground";
  $("remove").hidden = !exists;
  $("undo").ariaDisabled = !earlier.length;
  $("add-point").ariaDisabled = points.length === MOST_POINTS[kind];
  return HINTS[kind];
}

// The daemon answers with a question first, if the change would replace a place or touch its totals.
async function send(points) {
  const [{ name: owner }, { kind, was, name, metres }] = [camera(), draft()];
  const put = (confirmed) => {
    const edit = { camera: owner, kind, was, name: (points ? name : was ?? "").trim(), points, metres, confirmed };
    return ask("place", {}, { method: "PUT", body: JSON.stringify(edit), patience: SAVING_PATIENCE });
  };
  try {
    const { question } = await put(false);
    if (question && !confirm(question)) return;
    if (question) await put(true);
    await loadCameras();
    if (owner === camera().name) close();
  } catch (error) {
    if (owner === camera().name) update({ problem: error.message });
  }
}

for (const button of document.querySelectorAll("[data-kind]")) button.onclick = () => open(button.dataset.kind);
$("overlay").addEventListener("pointerdown", (event) => isOpen() && add(inFractions(event)));
$("name").oninput = ({ target }) => update({ name: target.value });
$("add-point").onclick = () => {
  add(NEW_POINTS[draft().points.length % NEW_POINTS.length]);
  $("draft").lastChild.firstChild.focus();
};
$("undo").onclick = () => draft().earlier.length && update({ points: draft().earlier.at(-1), earlier: draft().earlier.slice(0, -1) });
$("cancel").onclick = close;
$("remove").onclick = () => send(null);
$("editor").onsubmit = (event) => {
  event.preventDefault();
  send(draft().points);
};
