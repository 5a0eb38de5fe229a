// The tab of the selection: whether it is a real group, what sets it apart, and its rows.

import { download } from "lowdim/csv.js";
import { count } from "lowdim/data.js";
import { byId, element } from "lowdim/dom.js";
import { rankTraits } from "lowdim/effects.js";
import { drawnFields, featureFields, leadingFields } from "lowdim/fields.js";
import { describeReality } from "lowdim/reality.js";
import { state, watch } from "lowdim/state.js";
import { showFeatures, showRows, sortedRows } from "lowdim/table.js";
import { fillTab } from "lowdim/tabs.js";
import { clipped, counted, percent } from "lowdim/text.js";
import { describeTraits } from "lowdim/traits.js";

const painted = () => new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));

// The features, with those that set the selection apart first.
function byTraits(traits) {
  const named = new Map(featureFields.map((field) => [field.name, field]));
  const leading = traits.filter((trait) => trait.isClear).map((trait) => named.get(trait.column));
  return [...new Set([...leading.filter(Boolean), ...featureFields])];
}

async function show() {
  const { selection } = state;
  const isStale = () => state.selection !== selection;
  const heading = fillTab("selection", Boolean(selection));
  byId("selection").ariaBusy = Boolean(selection);
  if (!selection) return;
  const { rows, name } = selection;
  const size = `${counted(rows.length, "row")} (${percent(rows.length / count)})`;
  heading.replaceChildren(clipped(name, 80) || "Selection", " ", element("small", {}, size));
  byId("selection").scrollTop = 0;
  byId("reality").replaceChildren();
  byId("traits").replaceChildren(element("p", { className: "aside" }, "Comparing…"));
  showRows(rows);
  await painted(); // so that the maps answer first
  if (isStale()) return;
  byId("reality").replaceChildren(describeReality(selection));
  const traits = await rankTraits(selection, isStale);
  if (!traits) return;
  byId("traits").replaceChildren(...describeTraits(traits, rows));
  showFeatures(byTraits(traits));
  byId("selection").ariaBusy = false;
}

export function connectSelection() {
  byId("download").onclick = () =>
    download(sortedRows(), [...leadingFields, ...featureFields, ...drawnFields()]);
  watch(["selection"], show);
  show();
}
