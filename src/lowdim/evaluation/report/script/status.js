// The line at the foot: what is selected, and the buttons that clear it and lead to its details.

import { data } from "lowdim/data.js";
import { byId } from "lowdim/dom.js";
import { clear, state, watch } from "lowdim/state.js";
import { counted } from "lowdim/text.js";

const isTouch = matchMedia("(pointer: coarse)").matches;
const HINTS = {
  move: isTouch
    ? "Tap a point for its row. Two fingers zoom and move the map."
    : "Click a point for its row. Scroll to zoom, and drag with Shift to select.",
  turn: isTouch
    ? "Drag sideways to start turning the map. Two fingers zoom."
    : "Drag to turn the map, and scroll to zoom. Click a point for its row.",
  lasso: "Draw around the rows to select.",
};

export const announce = (text) => void (byId("status").textContent = text);

export function connectStatus() {
  byId("clear").onclick = clear;
  const isAtPanel = () => byId("panel").getBoundingClientRect().top < innerHeight / 2;
  byId("jump").onclick = () => byId(isAtPanel() ? "work" : "panel").scrollIntoView();
  addEventListener("scroll", () => (byId("jump").textContent = isAtPanel() ? "Map" : "Details"));
  watch(["selection", "focus", "tool"], () => {
    const { selection, focus, tool } = state;
    const parts = [
      selection && `${counted(selection.rows.length, "row")} selected.`,
      focus && `Row ${data.rows[focus.row]} and its true neighbours.`,
    ];
    announce(parts.filter(Boolean).join(" ") || HINTS[tool]);
    byId("clear").hidden = byId("jump").hidden = !selection && !focus;
  });
}
