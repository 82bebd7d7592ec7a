// Which view and which camera the address names.

import { known } from "./daemon.js";

const VIEWS = ["overview", "camera", "alerts", "reports"];
const named = (key) => new URLSearchParams(location.hash.slice(1)).get(key);

export const camera = () => known.cameras.find(({ name }) => name === named("camera")) ?? known.cameras[0];
export const view = () => (VIEWS.includes(named("view")) ? named("view") : known.cameras.length > 1 ? "overview" : "camera");
export const link = (view, name = camera()?.name ?? "") => `#${new URLSearchParams({ view, camera: name })}`;

// Calls `work` again and again, while its view is in sight.
export async function whileShown(wanted, milliseconds, work) {
  for (;;) {
    const shown = !document.hidden && camera() && view() === wanted;
    if (shown) await work().catch(console.warn);
    await new Promise((resolve) => setTimeout(resolve, shown ? milliseconds : 100));
  }
}
