// The first of a row's values, by the pointer. It stays inside the map, and so covers no control.

import { byId, fillList } from "lowdim/dom.js";
import { drawnFields, featureFields, leadingFields } from "lowdim/fields.js";
import { clipped } from "lowdim/text.js";

const [MOST_LINES, MOST_CHARACTERS, OFFSET] = [10, 200, 14];
const tip = byId("tip");

export const hideTip = () => void (tip.hidden = true);

export function showTip(figure, row) {
  tip.hidden = row === null;
  if (row === null) return;
  const fields = [...leadingFields, ...drawnFields([figure.map]), ...featureFields];
  const rest = fields.splice(MOST_LINES).length;
  const lines = fields.map((field) => [field.name, clipped(field.text(row), MOST_CHARACTERS)]);
  fillList(tip, rest ? [...lines, ["…", `click for ${rest} more`]] : lines);
  const corner = figure.canvas.getBoundingClientRect();
  const room = byId("maps").getBoundingClientRect();
  tip.style.cssText = `left:0;max-height:${room.height}px`;
  const [x, y] = figure.camera.locator()(row);
  const { width, height } = tip.getBoundingClientRect();
  const right = corner.left + x + OFFSET;
  const left = right + width <= room.right ? right : right - 2 * OFFSET - width;
  const top = Math.min(corner.top + y + OFFSET, Math.min(room.bottom, innerHeight) - height);
  tip.style.left = `${Math.max(left, 0)}px`;
  tip.style.top = `${Math.max(Math.floor(top), 0)}px`;
}
