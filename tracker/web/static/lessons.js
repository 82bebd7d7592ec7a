// A camera's lessons: giving one, the list of them, and undoing one.

import { ask, jpegAddress } from "./daemon.js";
import { $, make, refresh, say } from "./dom.js";
import { camera, whileShown } from "./route.js";

const PATIENCE = 65000; // milliseconds

let listed = { name: null, version: null, lessons: [], classes: [] };
let busy = false;

// It differs whenever the list may have changed, as by another viewer.
const versionOf = ({ name, status }) => JSON.stringify([name, status?.run, status?.lessons]);
const current = () => (listed.name === camera().name ? listed : { lessons: [], classes: [] });

export const classes = () => current().classes;
export const isBusy = () => busy;

async function load(owner) {
  const found = await ask("lessons", { camera: owner.name, pictures: true }, { patience: PATIENCE });
  listed = { ...found, name: owner.name, version: versionOf(owner) };
}

async function change(query, options) {
  const owner = camera();
  busy = true;
  try {
    await ask("lesson", query, { patience: PATIENCE, ...options });
    await load(owner).catch(console.warn);
  } finally {
    busy = false;
  }
}

export const teach = (lesson) => change({}, { method: "PUT", body: JSON.stringify({ camera: camera().name, ...lesson }) });

async function undo(lesson) {
  if (busy) return;
  say($("undoing"), "Undoing…");
  try {
    await change({ camera: camera().name, lesson }, { method: "DELETE" });
    say($("undoing"), "");
    $("lessons").focus();
  } catch (error) {
    say($("undoing"), error.message);
  }
  render();
}

function row({ id, time, class: name, jpeg }) {
  const [title, when] = [name ?? "nothing", new Date(1000 * time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })];
  const button = make("button", { onclick: () => undo(id), ariaLabel: `Undo ${title}, of ${when}` }, "Undo");
  const cells = [[make("img", { src: jpegAddress(jpeg), alt: "" })], [title, make("small", {}, when)], [button]];
  return make("tr", {}, ...cells.map((cell) => make("td", {}, ...cell)));
}

export function render() {
  const { lessons } = current();
  refresh($("lessons").tBodies[0], lessons.map(({ id }) => id), () => lessons.toReversed().map(row));
}

whileShown("camera", 500, async () => {
  if (camera().status && listed.version !== versionOf(camera()) && !busy) await load(camera());
});
