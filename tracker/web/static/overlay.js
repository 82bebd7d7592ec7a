// Draws the lines, zones and masks over the picture.

const COLOURS = { lines: "#5ab0ff", zones: "#5bd08a", masks: "#ff8577", draft: "#ffffff" };

function arrow(pen, [[ax, ay], [bx, by]]) {
  const length = Math.hypot(bx - ax, by - ay);
  const [x, y, dx, dy] = [(ax + bx) / 2, (ay + by) / 2, (by - ay) / length, (ax - bx) / length];
  pen.moveTo(x, y);
  pen.lineTo(x + 30 * dx, y + 30 * dy);
  for (const side of [-7, 7]) {
    pen.moveTo(x + 30 * dx, y + 30 * dy);
    pen.lineTo(x + 20 * dx + side * dy, y + 20 * dy - side * dx);
  }
}

function outline(pen, kind, name, fractions, colour) {
  const { width, height } = pen.canvas;
  const points = fractions.map(([x, y]) => [x * width, y * height]);
  if (!points.length) return;
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour + "33", lineWidth: 2, font: "bold 15px system-ui" });
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  if (kind !== "lines") {
    pen.closePath();
    pen.fill();
  } else if (points.length === 2) arrow(pen, points);
  pen.stroke();
  pen.fillStyle = colour;
  for (const [x, y] of points) pen.fillRect(x - 3, y - 3, 6, 6);
  const at = [Math.min(points[0][0] + 6, width - pen.measureText(name).width), Math.max(points[0][1] - 6, 16)];
  Object.assign(pen, { strokeStyle: "#000", lineWidth: 3 });
  pen.strokeText(name, ...at);
  pen.fillText(name, ...at);
}

export function drawPlaces(canvas, places, draft) {
  Object.assign(canvas, { width: canvas.clientWidth, height: canvas.clientHeight });
  const pen = canvas.getContext("2d");
  for (const kind of ["masks", "zones", "lines"]) {
    for (const [name, place] of Object.entries(places[kind])) outline(pen, kind, name, place.points, COLOURS[kind]);
  }
  if (draft) outline(pen, draft.kind, draft.name, draft.points, COLOURS.draft);
}
