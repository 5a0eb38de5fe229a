// The groups' names on a map. The larger groups' go first, and zooming makes room for the others.

import { data } from "lowdim/data.js";
import { element } from "lowdim/dom.js";
import { members, selectGroup } from "lowdim/groups.js";
import { state } from "lowdim/state.js";

const MOST_NAMES = 100;
const MOST_COVER = 0.18; // the share of a map that names may take
const SAMPLED = 200; // rows of a group that place its name
const SMALL = 70; // pixels; a name goes above a group of this radius, which it would hide

const median = (values) => Float64Array.from(values).sort()[values.length >> 1];

export class Names {
  #anchors = [];
  #points = null;

  constructor(camera, stage) {
    this.camera = camera;
    this.buttons = (data.groups?.names ?? []).slice(0, MOST_NAMES).map((name, code) => {
      const onclick = (event) => selectGroup(code, event.shiftKey);
      // The list of groups takes the keyboard.
      return element("button", { className: "name", title: name, tabIndex: -1, onclick }, name);
    });
    stage.append(...this.buttons);
  }

  // A row in the midst of a group, which a mean may not be, and the group's radius.
  #anchor(code) {
    const all = members(code);
    const step = Math.ceil(all.length / SAMPLED);
    const rows = Array.from({ length: Math.floor(all.length / step) }, (_, i) => all[i * step]);
    const points = this.#points.slice(0, this.camera.dimensions);
    const middle = points.map((values) => median(rows.map((row) => values[row])));
    const distances = rows.map((row) =>
      Math.hypot(...points.map((values, i) => values[row] - middle[i])),
    );
    return {
      row: rows[distances.indexOf(Math.min(...distances))],
      radius: 1.7 * median(distances),
    };
  }

  place() {
    const { camera, buttons } = this;
    if (this.#points !== camera.points) {
      this.#points = camera.points;
      this.#anchors = buttons.map((_, code) => this.#anchor(code));
    }
    const sizes = buttons.map((button) => [button.offsetWidth, button.offsetHeight]);
    const [locate, [scale]] = [camera.locator(), camera.scales()];
    const boxes = [];
    let room = MOST_COVER * camera.width * camera.height;
    this.#anchors.forEach(({ row, radius }, code) => {
      const [[x, y], [width, height]] = [locate(row), sizes[code]];
      const lift = radius * scale < SMALL ? radius * scale + height / 2 + 4 : 0;
      const left = Math.min(Math.max(x - width / 2, 0), camera.width - width);
      const top = Math.max(y - lift - height / 2, 0);
      const overlaps = ([l, t, w, h]) =>
        left < l + w && l < left + width && top < t + h && t < top + height;
      const isInView = x >= 0 && x <= camera.width && y >= 0 && y <= camera.height;
      const isShown =
        state.showsNames && isInView && width * height < room && !boxes.some(overlaps);
      if (isShown) {
        boxes.push([left, top, width, height]);
        room -= width * height;
      }
      buttons[code].style.cssText = isShown
        ? `translate:${Math.round(left)}px ${Math.round(top)}px`
        : "visibility:hidden";
    });
  }
}
