// The keyboard: on a map that has the focus, and anywhere on the page.

import { byId } from "lowdim/dom.js";
import { pick } from "lowdim/gestures.js";
import { rowsInside } from "lowdim/picking.js";
import { clear, select, state } from "lowdim/state.js";

const STEP = 40; // pixels
const ARROWS = {
  ArrowLeft: [STEP, 0],
  ArrowRight: [-STEP, 0],
  ArrowUp: [0, STEP],
  ArrowDown: [0, -STEP],
};
const ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

export function connectMapKeys(figure) {
  figure.canvas.onkeydown = (event) => {
    const { key, shiftKey } = event;
    const { width, height, dimensions } = figure.camera;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) {
      const [dx, dy] = ARROWS[key];
      figure.move((camera) =>
        state.tool === "turn" && dimensions === 3 ? camera.turn(-dx, -dy) : camera.pan(dx, dy),
      );
    } else if (key in ZOOMS) {
      figure.move((camera) => camera.zoom(ZOOMS[key]));
    } else if (key === "0") {
      figure.move((camera) => camera.reset());
    } else if (key === "Enter") {
      pick(figure, [width / 2, height / 2], Infinity, shiftKey);
    } else if (key.toLowerCase() === "s") {
      select(
        rowsInside(figure.camera, [
          [0, 0],
          [width, 0],
          [width, height],
          [0, height],
        ]),
        "",
        shiftKey,
      );
    } else {
      return;
    }
    event.preventDefault();
  };
}

export function connectPageKeys() {
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") clear();
    if (event.key === "/" && event.target !== byId("search")) {
      event.preventDefault();
      byId("search").focus();
    }
  });
}
