// The tab of one row: all of its values, and its true neighbours.

import { data, neighborsOf } from "lowdim/data.js";
import { byId, fillList, link } from "lowdim/dom.js";
import { drawnFields, featureFields, leadingFields } from "lowdim/fields.js";
import { state, update, watch } from "lowdim/state.js";
import { fillTab } from "lowdim/tabs.js";

function show() {
  const heading = fillTab("row", Boolean(state.focus));
  if (!state.focus) return;
  const { row, map } = state.focus;
  const hadFocus = byId("neighbors").contains(document.activeElement);
  const links = neighborsOf(row).map((other) =>
    link(String(data.rows[other]), () => update({ focus: { row: other, map } })),
  );
  heading.textContent = `Row ${data.rows[row]}`;
  byId("neighbors").replaceChildren(
    "Its nearest rows in the data: ",
    ...links.flatMap((one) => [", ", one]).slice(1),
  );
  const fields = [...leadingFields.slice(1), ...drawnFields([map]), ...featureFields];
  fillList(
    byId("row").querySelector("dl"),
    fields.map((field) => [field.name, field.text(row)]),
  );
  if (hadFocus) byId("row").focus();
}

export function connectRow() {
  watch(["focus"], show);
  show();
}
