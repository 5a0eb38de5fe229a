// Which rows lie at a place on screen.

import { count, rowsWhere } from "lowdim/data.js";

// The row nearest to a pixel, or null if none is within `reach`.
export function nearestRow(camera, [across, down], reach) {
  const [x, y, z] = camera.points;
  const [[a, b, c, d], [e, f, g, h]] = camera.projection();
  let [best, least] = [null, reach ** 2];
  for (let i = 0; i < count; i++) {
    const dx = a * x[i] + b * y[i] + c * z[i] + d - across;
    const dy = e * x[i] + f * y[i] + g * z[i] + h - down;
    if (dx * dx + dy * dy < least) [best, least] = [i, dx * dx + dy * dy];
  }
  return best;
}

// The rows inside a polygon of pixels. A row is tested only against the sides at its own height.
export function rowsInside(camera, corners) {
  const lines = Array.from({ length: Math.ceil(camera.height) }, () => []);
  corners.forEach((from, i) => {
    const to = corners[(i + 1) % corners.length];
    const last = Math.min(Math.max(from[1], to[1]), lines.length - 1);
    for (let line = Math.max(Math.floor(Math.min(from[1], to[1])), 0); line <= last; line++)
      lines[line].push([from, to]);
  });
  const [x, y, z] = camera.points;
  const [[a, b, c, d], [e, f, g, h]] = camera.projection();
  return rowsWhere((i) => {
    const across = a * x[i] + b * y[i] + c * z[i] + d;
    const down = e * x[i] + f * y[i] + g * z[i] + h;
    if (across < 0 || across > camera.width || down < 0 || down >= lines.length) return false;
    let isInside = false;
    for (const side of lines[down | 0]) {
      const from = side[0];
      const to = side[1];
      if (from[1] > down === to[1] > down) continue;
      if (across < from[0] + ((down - from[1]) * (to[0] - from[0])) / (to[1] - from[1]))
        isInside = !isInside;
    }
    return isInside;
  });
}
