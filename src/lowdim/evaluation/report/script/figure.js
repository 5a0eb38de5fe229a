// One map on the page: its canvas, and when that is drawn again.

import { Camera } from "lowdim/camera.js";
import { data } from "lowdim/data.js";
import { drawMarks } from "lowdim/marks.js";
import { Names } from "lowdim/names.js";
import { Picture, pixelRatio } from "lowdim/picture.js";
import { state, watch } from "lowdim/state.js";

const REST_MS = 150; // a view that has not changed for so long is drawn in full

class Figure {
  lasso = null; // the corners of one that is being drawn
  #frame = 0;
  #timer = 0;
  #isMoving = false;

  constructor(map, node) {
    this.map = map;
    this.node = node;
    this.stage = node.querySelector(".stage");
    this.canvas = node.querySelector("canvas");
    this.camera = new Camera(map);
    this.picture = new Picture(this.camera);
    this.names = new Names(this.camera, this.stage);
  }

  start() {
    watch(["selection", "coloring", "focus", "showsNames", "showsTears"], () => this.redraw());
    for (const type of ["focus", "blur"]) this.canvas.addEventListener(type, () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(this.stage);
    this.redraw();
  }

  // Change the view by `change(camera)`.
  move(change) {
    change(this.camera);
    this.#isMoving = true;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#isMoving = false;
      this.redraw();
    }, REST_MS);
    this.redraw();
  }

  redraw() {
    this.node.ariaBusy = true;
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const { camera, canvas, stage } = this;
    this.#frame = 0;
    if (!stage.clientWidth) return; // hidden, as in a notebook's other tab
    const size = [stage.clientWidth, stage.clientHeight];
    const [width, height] = size.map((side) => Math.round(side * pixelRatio()));
    if (width !== canvas.width || height !== canvas.height)
      Object.assign(canvas, { width, height });
    [camera.width, camera.height] = size;
    const pen = canvas.getContext("2d");
    pen.setTransform(width / size[0], 0, 0, height / size[1], 0, 0);
    pen.clearRect(0, 0, ...size);
    this.node.ariaBusy = !this.picture.draw(pen, this.#isMoving);
    drawMarks(pen, camera, this.lasso, canvas.matches(":focus-visible"));
    this.names.place();
    stage.querySelector(".reset").hidden = camera.view === camera.home;
  }
}

export const figures = [...document.querySelectorAll("figure")].map(
  (node, i) => new Figure(data.maps[i], node),
);
