// Finding rows by text or by id.
//
// A row is found if its cells of text hold all of the words between them, in any case, or if its
// number or an identifier equals the query. A query in quotes must equal a whole cell.

import { data, rowsWhere } from "lowdim/data.js";
import { byId } from "lowdim/dom.js";
import { select, state, update, watch } from "lowdim/state.js";
import { announce } from "lowdim/status.js";
import { clipped } from "lowdim/text.js";

const PAUSE_MS = 250;
const texts = data.columns.filter((column) => column.names);
const ids = [
  data.rows,
  ...data.columns.filter((column) => column.isIdentifier).map((column) => column.values),
];
const folded = (text) => text.normalize("NFC").toLowerCase();

// A test of rows: whether any of a row's cells of text passes `test`.
function anyCell(test) {
  const passed = texts.map((column) => (column.folded ??= column.names.map(folded)).map(test));
  return (row) => texts.some(({ codes }, i) => codes[row] >= 0 && passed[i][codes[row]]);
}

function find(query) {
  const quoted = query.match(/^["“](.+)["”]$/)?.[1];
  const text = folded(quoted ?? query);
  const tests = quoted
    ? [anyCell((cell) => cell === text)]
    : text.split(/\s+/).map((word) => anyCell((cell) => cell.includes(word)));
  const number = /^-?(0|[1-9]\d*)$/.test(text) ? Number(text) : null;
  return rowsWhere(
    (row) =>
      tests.every((test) => test(row)) ||
      (number !== null && ids.some((values) => values[row] === number)),
  );
}

export function connectSearch() {
  const box = byId("search");
  let [timer, isSearching] = [0, false];

  function search(grows) {
    const query = box.value.trim();
    const rows = query ? find(query) : new Int32Array();
    isSearching = true;
    select(rows, `Search for “${clipped(query, 60)}”`, grows);
    if (rows.length === 1) update({ focus: { row: rows[0], map: data.maps[0] } });
    isSearching = false;
    if (query && !rows.length) announce(`No row matches “${clipped(query, 30)}”.`);
  }

  box.oninput = () => {
    clearTimeout(timer);
    if (!state.isAdding) timer = setTimeout(search, PAUSE_MS); // half a word must not be added
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    clearTimeout(timer);
    search(event.shiftKey);
  };
  watch(["selection"], () => isSearching || (box.value = ""));
}
