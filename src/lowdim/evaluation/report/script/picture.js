// The picture of a map's points, kept smooth while the view changes.
//
// Where drawing all rows would miss a frame, a moving view slides and stretches the last picture,
// over one of the whole map, and a turning view draws a sample. At rest, all rows are drawn.

import { count, rowsWhere } from "lowdim/data.js";
import { rasterize } from "lowdim/raster.js";
import { state } from "lowdim/state.js";

const FRAME_MS = 10;
const DRAFT_ROWS = 60_000;
const DIMMED = 0.2; // the opacity of rows that are not selected
const LIT_CROWDING = 4; // a selection is mostly close together, so its dots get less room

const isDrafted = (row) => (Math.imul(row, 0x85ebca6b) >>> 0) / 2 ** 32 < DRAFT_ROWS / count;
const draftRows = rowsWhere(isDrafted);

// Finer dots cost time and do not show.
export const pixelRatio = () => Math.min(devicePixelRatio, 2);

export class Picture {
  #inputs = [];
  #last = null;
  #whole = null;
  #isSlow = false;

  constructor(camera) {
    this.camera = camera;
  }

  // Forget what was drawn if anything but the view has changed.
  #check() {
    const { points, width, height } = this.camera;
    const inputs = [
      points,
      width,
      height,
      pixelRatio(),
      state.coloring,
      state.selection ?? Boolean(state.focus),
    ];
    if (inputs.some((input, i) => input !== this.#inputs[i])) this.#last = this.#whole = null;
    this.#inputs = inputs;
  }

  // Draw on `pen`, and return whether that is the final picture of this view.
  draw(pen, isMoving) {
    this.#check();
    const { view, home } = this.camera;
    const isSameTurn = (frame) => frame?.view.yaw === view.yaw && frame.view.pitch === view.pitch;
    if (this.#last && this.#last.view !== view && isMoving && this.#isSlow) {
      const frames = [this.#whole, this.#last].filter(isSameTurn);
      for (const frame of frames.length ? frames : [this.#render(view, true)])
        this.#place(pen, frame);
      return false;
    }
    if (this.#last?.view !== view) {
      const start = performance.now();
      this.#last = this.#render(view);
      this.#isSlow = performance.now() - start > FRAME_MS;
      if (view === home) this.#whole = this.#last;
      else if (this.#isSlow) this.#whole ??= this.#render(home, true);
    }
    this.#place(pen, this.#last);
    return true;
  }

  #render(view, isDraft = false) {
    const { camera } = this;
    const { coloring, selection, focus } = state;
    const layer = {
      points: camera.points,
      projection: camera.projection(view),
      isDeep: camera.dimensions === 3,
      shades: coloring.shades(camera.map),
      colors: coloring.colors,
    };
    const draw = (rows, crowding) =>
      rasterize(
        { ...layer, rows, crowding },
        camera.width,
        camera.height,
        isDraft ? 1 : pixelRatio(),
      );
    let canvas = draw(isDraft ? draftRows : null, 1);
    if (selection || focus) {
      const all = canvas;
      const lit = selection?.rows ?? [];
      canvas = draw(
        isDraft && lit.length > DRAFT_ROWS ? draftRows.filter((row) => selection.mask[row]) : lit,
        LIT_CROWDING,
      );
      const pen = Object.assign(canvas.getContext("2d"), {
        globalAlpha: DIMMED,
        globalCompositeOperation: "destination-over",
      });
      pen.drawImage(all, 0, 0);
    }
    return { canvas, view };
  }

  // Lay a frame where its rows now lie.
  #place(pen, { canvas, view }) {
    const { camera } = this;
    const [then, now] = [camera.projection(view), camera.projection()];
    const [across, down] = camera.scales().map((scale, i) => scale / camera.scales(view)[i]);
    const box = [
      now[0][3] - across * then[0][3],
      now[1][3] - down * then[1][3],
      across * camera.width,
      down * camera.height,
    ];
    pen.clearRect(...box);
    pen.drawImage(canvas, ...box);
  }
}
