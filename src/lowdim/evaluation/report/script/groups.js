// The groups that lowdim.find_clusters found, and their list.

import { data } from "lowdim/data.js";
import { byId, element, link, table } from "lowdim/dom.js";
import { select } from "lowdim/state.js";
import { whole } from "lowdim/text.js";

const { names = [], codes = [], sizes = [], support = [] } = data.groups ?? {};
const rowsOf = Array.from(sizes, (size) => new Int32Array(size));
const filled = new Int32Array(sizes.length);
codes.forEach((code, row) => code >= 0 && (rowsOf[code][filled[code]++] = row));

export const members = (code) => rowsOf[code];
export const selectGroup = (code, grows) => select(rowsOf[code], names[code], grows);

export function listGroups() {
  const lines = names.map((name, code) => [
    String(code),
    link(name, (event) => selectGroup(code, event.shiftKey)),
    whole(sizes[code]),
    support[code].toFixed(2),
  ]);
  byId("groups").append(element("p", {}, data.notes.groups));
  if (lines.length)
    byId("groups").append(table(["", "Group", "Rows", "Support"], lines, (i) => i > 1));
}
