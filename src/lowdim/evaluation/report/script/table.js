// The selected rows as a table that sorts, a page at a time.

import { data } from "lowdim/data.js";
import { byId, link, table } from "lowdim/dom.js";
import { drawnFields, featureFields, leadingFields, rowField } from "lowdim/fields.js";
import { ascending } from "lowdim/sorting.js";
import { state, update } from "lowdim/state.js";
import { clipped, whole } from "lowdim/text.js";

const [PAGE_ROWS, MOST_FEATURES, MOST_CHARACTERS] = [25, 30, 200];
const drawn = drawnFields();
let [fields, rows, first] = [[], [], 0];
let order = { field: rowField, sign: 1 };

// The selection in the table's order.
export const sortedRows = () => rows;

// Empty cells come last either way, and ties keep the order of the rows.
function sortBy(field) {
  order = { field, sign: order.field === field ? -order.sign : 1 };
  const selected = state.selection.rows;
  rows = ascending(new Float64Array(selected).map((row) => order.sign * field.key(row))).map(
    (i) => selected[i],
  );
  turnTo(0);
  byId("rows").querySelector("[aria-sort] button").focus();
}

function turnTo(start) {
  first = start;
  const page = [...rows.subarray(first, first + PAGE_ROWS)];
  const cells = (row) => [
    link(rowField.text(row), () => update({ focus: { row, map: data.maps[0] } })),
    ...fields.slice(1).map((field) => clipped(field.text(row), MOST_CHARACTERS)),
  ];
  const node = table(
    fields.map((field) => link(field.name, () => sortBy(field))),
    page.map(cells),
    (i) => fields[i].isNumber,
  );
  node.rows[0].cells[fields.indexOf(order.field)].setAttribute(
    "aria-sort",
    order.sign > 0 ? "ascending" : "descending",
  );
  byId("rows").replaceChildren(node);
  byId("range").textContent =
    `Rows ${whole(first + 1)} to ${whole(first + page.length)} of ${whole(rows.length)}`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_ROWS >= rows.length;
}

// Show the first of these features, and any that the rows are sorted by.
export function showFeatures(features) {
  const shown = features.filter((field, i) => i < MOST_FEATURES || field === order.field);
  const rest = features.length - shown.length;
  fields = [...leadingFields, ...shown, ...drawn];
  byId("narrowed").textContent = rest ? `The CSV file has ${whole(rest)} more of the columns.` : "";
  turnTo(first);
}

export function showRows(selected) {
  [rows, first, order] = [selected, 0, { field: rowField, sign: 1 }];
  showFeatures(featureFields);
}

export function connectTable() {
  byId("previous").onclick = () => turnTo(first - PAGE_ROWS);
  byId("next").onclick = () => turnTo(first + PAGE_ROWS);
}
