// The frame round the views.

import * as alerts from "./alerts.js";
import * as camera from "./camera.js";
import { known, loadCameras } from "./daemon.js";
import { $, make, refresh, say } from "./dom.js";
import * as overview from "./overview.js";
import * as reports from "./reports.js";
import * as route from "./route.js";

const VIEWS = { overview, camera, alerts, reports };

function render() {
  $("fault").hidden = !known.fault;
  say($("fault"), known.fault ?? "");
  if (!route.camera()) return;
  for (const anchor of document.querySelectorAll("nav a")) {
    const { view } = anchor.dataset;
    Object.assign(anchor, { href: route.link(view), ariaCurrent: view === route.view() ? "page" : null });
    $(view).hidden = view !== route.view();
  }
  refresh($("which"), known.cameras.map(({ name }) => name), (names) => names.map((name) => make("option", {}, name)));
  Object.assign($("which"), { value: route.camera().name, hidden: !["camera", "reports"].includes(route.view()) });
  VIEWS[route.view()].render();
}

$("which").onchange = ({ target }) => (location.hash = route.link(route.view(), target.value));
window.onhashchange = window.onresize = render;
for (;;) {
  if (!document.hidden) await loadCameras().then(render).catch(console.warn);
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
