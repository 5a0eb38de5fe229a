// Rows as a CSV file. As in the command's output, text that a spreadsheet would run gets a leading
// '.

import { element } from "lowdim/dom.js";

const FORMULA = /^\s*[-+=@].*[\p{L}\p{N}_]/su;
const NUMBER = /^\s*[-+](\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*$/i;
const PART_ROWS = 10_000; // one string of a million rows could pass the engine's limit

function spelled(text) {
  const inert = FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
  // Some locales split at a semicolon, and the rest of the cell could then start a formula.
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export function download(rows, fields) {
  const line = (row) =>
    `${fields.map((field) => (field.isNumber ? field.text(row) : spelled(field.text(row)))).join()}\n`;
  const parts = [`${fields.map((field) => spelled(field.name)).join()}\n`];
  for (let at = 0; at < rows.length; at += PART_ROWS) {
    parts.push(new Blob(Array.from(rows.subarray(at, at + PART_ROWS), line)));
  }
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  element("a", { href, download: "selection.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // some browsers ask before they read it
}
