// The menu of colourings, and the legend, whose classes select their rows.

import { colorings } from "lowdim/coloring.js";
import { rowsWhere } from "lowdim/data.js";
import { byId, element, swatch } from "lowdim/dom.js";
import { select, state, update, watch } from "lowdim/state.js";
import { rounded } from "lowdim/text.js";

function classEntries({ title, names, colors, shades }) {
  return names.map((name, shade) => {
    const onclick = (event) =>
      select(
        rowsWhere((row) => shades()[row] === shade),
        `${title}: ${name}`,
        event.shiftKey,
      );
    return element("button", { title: name, onclick }, swatch(colors[shade]), name);
  });
}

function rampEntries({ ramp, low, high, meaning }) {
  const bar = swatch(`linear-gradient(to right,${ramp})`);
  const [from, to] = [low, high].map((end) => (low <= high ? rounded(end, 5) : ""));
  bar.classList.add("ramp");
  return [from, bar, to, element("small", {}, meaning)];
}

function choose(index) {
  byId("color").selectedIndex = index;
  update({ coloring: { ...colorings[index].make(), title: colorings[index].name } });
}

export const colorBy = (column) => choose(colorings.findIndex((entry) => entry.column === column));

export function connectLegend() {
  byId("color").append(...colorings.map(({ name }) => element("option", {}, name)));
  byId("color").onchange = (event) => choose(event.target.selectedIndex);
  watch(["coloring"], () =>
    byId("legend").replaceChildren(
      ...(state.coloring.names ? classEntries : rampEntries)(state.coloring),
    ),
  );
  choose(0);
}
