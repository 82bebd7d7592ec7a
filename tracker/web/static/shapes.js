// Lines, zones, masks and tracks, drawn over the picture.

import { $, shape } from "./dom.js";

export const KINDS = { lines: "line", zones: "zone", masks: "mask", ground: "ground" };
export const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const inPixels = ([x, y]) => [x * $("overlay").clientWidth, y * $("overlay").clientHeight];

export function inFractions({ clientX, clientY }) {
  const { left, top, width, height } = $("overlay").getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

function label(text, [x, y]) {
  const rightSide = x > 0.7 * $("overlay").clientWidth;
  return shape("text", { x: x + (rightSide ? -8 : 8), y: Math.max(y - 8, 16), "text-anchor": rightSide ? "end" : "start" }, text);
}

// It points forward, from the middle of a line.
function arrow([[ax, ay], [bx, by]]) {
  const degrees = (Math.atan2(by - ay, bx - ax) * 180) / Math.PI;
  const transform = `translate(${(ax + bx) / 2} ${(ay + by) / 2}) rotate(${degrees})`;
  return shape("path", { d: "M 0 0 V -30 M -7 -20 L 0 -30 L 7 -20", transform });
}

export function outline(kind, name, fractions) {
  const points = fractions.map(inPixels);
  const group = shape("g", { class: kind }, shape(kind === "lines" ? "polyline" : "polygon", { points: points.join(" ") }));
  if (kind === "lines" && points.length === 2) group.append(arrow(points));
  if (points.length) group.append(label(name, points[0]));
  return group;
}

export function box([left, top, w, h], [width, height], text, kind) {
  const [[x, y], [across, down]] = [inPixels([left / width, top / height]), inPixels([w / width, h / height])];
  const frame = shape("rect", { x, y, width: across, height: down });
  return shape("g", { class: kind }, frame, shape("text", { x, y: Math.max(y - 5, 14) }, text));
}

export const trackBox = (track, size, isChosen) =>
  box(track.box, size, `${track.kind ?? track.class} ${track.id}`, `track ${track.state} ${isChosen ? "chosen" : ""}`);

// Of boxes that overlap, the smallest is the one that could not be clicked elsewhere.
export function trackAt(event, { tracks, size }) {
  const [x, y] = inFractions(event).map((fraction, axis) => fraction * size[axis]);
  const under = tracks.filter(({ box: [left, top, w, h] }) => x >= left && x <= left + w && y >= top && y <= top + h);
  return under.sort((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3])[0];
}
