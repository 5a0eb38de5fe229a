// The mouse, a pen and fingers on a map.
//
// Where the page scrolls, the style leaves a vertical swipe of one finger to the browser. Two
// fingers always move and zoom the map.

import { nearestRow, rowsInside } from "lowdim/picking.js";
import { select, state, update } from "lowdim/state.js";
import { hideTip, showTip } from "lowdim/tip.js";

const SLACK = { mouse: 4, touch: 10 }; // pixels that a click may wander
const REACH = { mouse: 10, touch: 22 }; // and by which it may miss a point
const WHEEL_PIXELS = [1, 16, 400]; // for a wheel that counts pixels, lines or pages

const kindOf = (event) => (event.pointerType === "touch" ? "touch" : "mouse");
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const middle = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

// Open the row at a pixel, or add it to the selection. The selection stays either way.
export function pick(figure, pixel, reach, grows) {
  const row = nearestRow(figure.camera, pixel, reach);
  if (row !== null && (grows || state.isAdding)) select(Int32Array.of(row), "", true);
  else update({ focus: row === null ? null : { row, map: figure.map } });
}

export function connectGestures(figure) {
  const { stage, canvas } = figure;
  const pointers = new Map(); // where each one that is down was last seen
  let isDrag = false;

  function pixelOf(event) {
    const corner = canvas.getBoundingClientRect();
    return [event.clientX - corner.left, event.clientY - corner.top];
  }

  // Whether the browser is about to take this move for scrolling the page.
  function isSwipe(event, from, to) {
    const isVertical = Math.abs(to[1] - from[1]) > Math.abs(to[0] - from[0]);
    return (
      event.pointerType !== "mouse" && isVertical && getComputedStyle(stage).touchAction === "pan-y"
    );
  }

  function pinch(from, to, other) {
    const [before, after] = [middle(from, other), middle(to, other)];
    figure.lasso = null;
    figure.move((camera) => {
      camera.pan(after[0] - before[0], after[1] - before[1]);
      camera.zoom(distance(to, other) / distance(from, other) || 1, after);
    });
  }

  function drag(from, to) {
    if (figure.lasso) {
      figure.lasso.push(to);
      figure.redraw();
    } else {
      const turns = state.tool === "turn" && figure.camera.dimensions === 3;
      figure.move((camera) => camera[turns ? "turn" : "pan"](to[0] - from[0], to[1] - from[1]));
    }
  }

  function release(event) {
    if (!pointers.delete(event.pointerId)) return;
    const { lasso } = figure;
    figure.lasso = null;
    if (lasso) figure.redraw();
    if (event.type === "pointercancel") return;
    if (lasso) {
      const rows = rowsInside(figure.camera, lasso);
      if (rows.length) select(rows, "", event.shiftKey);
      if (kindOf(event) === "touch") update({ tool: "move" }); // so that the page scrolls again
    } else if (!isDrag && event.target === canvas) {
      pick(figure, pixelOf(event), REACH[kindOf(event)], event.shiftKey);
    }
  }

  stage.onpointerdown = (event) => {
    if (event.button || event.target.closest(".controls")) return;
    if (event.isPrimary) pointers.clear();
    pointers.set(event.pointerId, pixelOf(event));
    isDrag = pointers.size > 1;
    hideTip();
  };
  stage.onpointermove = (event) => {
    const [from, to] = [pointers.get(event.pointerId), pixelOf(event)];
    if (!from || !event.buttons) {
      pointers.delete(event.pointerId);
      return showTip(
        figure,
        event.target === canvas ? nearestRow(figure.camera, to, REACH.mouse) : null,
      );
    }
    if (!isDrag) {
      if (distance(from, to) < SLACK[kindOf(event)] || isSwipe(event, from, to)) return;
      isDrag = true;
      stage.setPointerCapture(event.pointerId); // only now, so that a click still reaches a name
      if (state.tool === "lasso" || event.shiftKey) figure.lasso = [from];
    }
    pointers.set(event.pointerId, to);
    const other = [...pointers].find(([id]) => id !== event.pointerId);
    if (other) pinch(from, to, other[1]);
    else drag(from, to);
  };
  stage.onpointerup = stage.onpointercancel = release;
  stage.onpointerleave = hideTip;

  const active = { passive: false };
  stage.addEventListener(
    "touchmove",
    (event) => event.touches.length > 1 && event.cancelable && event.preventDefault(),
    active,
  );
  stage.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      hideTip();
      const rate = event.ctrlKey ? 0.01 : 0.002; // a touchpad's pinch comes as a wheel with Ctrl
      figure.move((camera) =>
        camera.zoom(Math.exp(-rate * event.deltaY * WHEEL_PIXELS[event.deltaMode]), pixelOf(event)),
      );
    },
    active,
  );
}
