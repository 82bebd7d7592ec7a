// All cameras at a glance.

import { health, known, loadPicture } from "./daemon.js";
import { $, make, refresh, say } from "./dom.js";
import { link, whileShown } from "./route.js";

const cards = () => known.cameras.map((camera, n) => [camera, $("overview").children[n]]);

export function render() {
  refresh($("overview"), known.cameras.map(({ name }) => name), (names) =>
    names.map((name) =>
      make("a", { className: "card", href: link("camera", name) }, make("img", { alt: "" }), make("h2", {}, name), make("p")),
    ),
  );
  for (const [camera, card] of cards()) {
    const { live, well, text } = health(camera);
    card.classList.toggle("stale", !live);
    card.lastChild.className = well ? "well" : "unwell";
    say(card.lastChild, text);
  }
}

whileShown("overview", 500, async () => {
  render();
  const inSight = (card) => card.getBoundingClientRect().bottom > 0 && card.getBoundingClientRect().top < innerHeight;
  for (const [camera, card] of cards().filter(([camera, card]) => health(camera).live && inSight(card))) {
    await loadPicture(card.firstChild, { camera: camera.name, tracks: true, width: 480 });
  }
});
