// The buttons above the maps, and those on each.

import { data } from "lowdim/data.js";
import { element, setPressed } from "lowdim/dom.js";
import { state, update, watch } from "lowdim/state.js";

export function connectToolbar(figures) {
  const isOffered = {
    turn: data.maps.some((map) => map.coordinates.length > 2),
    showsNames: Boolean(data.groups),
    showsTears: data.maps.some((map) => map.torn.length),
  };
  for (const button of document.querySelectorAll("[data-tool], [data-switch]")) {
    const { tool, switch: key } = button.dataset;
    const show = () => setPressed(button, tool ? state.tool === tool : state[key]);
    button.hidden = isOffered[tool ?? key] === false;
    button.onclick = () => update(tool ? { tool } : { [key]: !state[key] });
    watch([key ?? "tool"], show);
    show();
  }
  for (const button of document.querySelectorAll("[data-zoom]")) {
    button.onclick = () =>
      figures.forEach((figure) => figure.move((camera) => camera.zoom(+button.dataset.zoom)));
  }
  watch(["tool"], () => (document.body.dataset.dragging = state.tool));
  update({ tool: isOffered.turn ? "turn" : "move" });
}

// Menus that choose which three of a map's many coordinates are shown.
function axisMenus(figure) {
  const menus = ["across", "up", "in depth"].map((direction, i) => {
    const options = figure.map.coordinates.map((_, axis) =>
      element("option", { selected: axis === i }, `dim${axis + 1}`),
    );
    return element("select", { ariaLabel: `The coordinate ${direction}` }, ...options);
  });
  function onchange() {
    figure.camera.look(menus.map((menu) => menu.selectedIndex));
    figure.redraw();
  }
  return element("span", { className: "controls axes", onchange }, ...menus);
}

export function connectControls(figure) {
  figure.stage.querySelector(".reset").onclick = () => figure.move((camera) => camera.reset());
  if (figure.map.coordinates.length > 3) figure.stage.append(axisMenus(figure));
}
