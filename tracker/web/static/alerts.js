// The stored alerts, newest first, with their pictures and clips.

import { address, ask } from "./daemon.js";
import { $, make, say } from "./dom.js";
import { whileShown } from "./route.js";

const PAGE = 24;
const cards = new Map(); // by id, so that a clip goes on playing while the list grows
let wanted = PAGE;

function card({ id, rule, camera, time, text }) {
  const when = new Date(1000 * time).toLocaleString();
  const play = make("button", { hidden: true }, "Play the clip");
  const element = make("article", { className: "card" }, make("img", { alt: text, loading: "lazy", hidden: true }));
  element.append(make("h2", {}, `${camera}: ${text}`), make("p", {}, `${when}, ${rule}`), make("p", { className: "unwell" }), play);
  play.onclick = () => {
    const src = address(`alerts/${id}.mp4`);
    element.firstChild.replaceWith(make("video", { src, controls: true, autoplay: true, muted: true, playsInline: true }));
    play.replaceWith(make("a", { href: src, download: `${id}.mp4`, className: "button" }, "Download the clip"));
  };
  return element;
}

async function load() {
  const alerts = await ask("alerts", { limit: wanted + 1 });
  const shown = alerts.slice(0, wanted);
  for (const id of cards.keys()) {
    if (!shown.some((alert) => alert.id === id)) {
      cards.get(id).remove();
      cards.delete(id);
    }
  }
  shown.forEach((alert, n) => {
    if (!cards.has(alert.id)) {
      cards.set(alert.id, card(alert));
      $("alert-list").insertBefore(cards.get(alert.id), $("alert-list").children[n] ?? null);
    }
    const [picture, , , delivery, play] = cards.get(alert.id).children;
    if (alert.picture && !picture.src) Object.assign(picture, { src: address(`alerts/${alert.id}.jpg`), hidden: false });
    say(delivery, alert.delivered ? "" : "not yet delivered");
    play.hidden = !alert.clip;
  });
  $("no-alerts").hidden = alerts.length > 0;
  $("older").hidden = alerts.length <= wanted;
}

export function render() {}

$("older").onclick = () => {
  wanted += PAGE;
  load();
};
whileShown("alerts", 2000, load);
