// A bar for each hour, for each line.

import { make } from "./dom.js";

const HOURS = 24;

function chart(line, rows) {
  const now = Date.now() / 1000;
  const hours = Array.from({ length: HOURS }, () => ({ forward: 0, backward: 0 }));
  for (const row of rows.filter((row) => row.line === line)) {
    const hour = hours[HOURS - 1 - Math.max(0, Math.floor((now - row.hour) / 3600))];
    if (hour) Object.assign(hour, { forward: hour.forward + row.forward, backward: hour.backward + row.backward });
  }
  const peak = Math.max(0, ...hours.map((hour) => hour.forward + hour.backward));
  const bars = hours.map((hour) => {
    const parts = ["forward", "backward"].map((way) => {
      const part = make("div", { className: way });
      part.style.height = `${(100 * hour[way]) / (peak || 1)}%`;
      return part;
    });
    return make("div", { title: `${hour.forward} forward, ${hour.backward} backward` }, ...parts);
  });
  const ends = ["24 h ago", "blue forward, amber backward", "now"];
  return [
    make("p", {}, `${line}: at most ${peak} in an hour`),
    make("div", { className: "bars" }, ...bars),
    make("div", { className: "axis" }, ...ends.map((text) => make("span", {}, text))),
  ];
}

export function showCounts(box, lines, rows) {
  box.replaceChildren(...(lines.length ? lines.flatMap((line) => chart(line, rows)) : ["Draw a line to count."]));
}
