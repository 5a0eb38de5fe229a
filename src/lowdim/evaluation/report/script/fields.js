// Everything that the page knows of a row, as named fields: the table's columns and lowdim's own.
//
// A field has `text(row)`, and `key(row)` to sort by, which is NaN for an empty cell.

import { data } from "lowdim/data.js";

// The shortest decimal that reads back as this float32.
function float32Text(value) {
  for (const digits of [6, 7, 8])
    if (Math.fround(value.toPrecision(digits)) === value) return String(+value.toPrecision(digits));
  return String(+value.toPrecision(9));
}

function numberField(name, key, spell = String) {
  return {
    name,
    key,
    isNumber: true,
    text: (row) => (Number.isNaN(key(row)) ? "" : spell(key(row))),
  };
}

function columnField(column) {
  const { name, names, codes, values } = column;
  if (values)
    return {
      column,
      ...numberField(
        name,
        (row) => values[row],
        values instanceof Float32Array ? float32Text : String,
      ),
    };
  return {
    column,
    name,
    key: (row) => (codes[row] < 0 ? NaN : codes[row]),
    text: (row) => names[codes[row]] ?? "",
  };
}

// A name for one of lowdim's fields that none of the table's columns has.
const taken = new Set(data.columns.map((column) => column.name));
const own = (name) => (taken.has(name) ? own(`${name}_2`) : name);

function mapFields(map) {
  const named = (name) => own(`${map.name} ${name}`.trim());
  function coordinate(values, i) {
    // A float32's seven digits, after those that an offset from 0 takes.
    const digits =
      7 + Math.min(Math.max(Math.ceil(Math.log10(Math.abs(map.center[i]) / map.unit)), 0), 10);
    return numberField(
      named(`dim${i + 1}`),
      (row) => map.center[i] + map.unit * values[row],
      (at) => String(+at.toPrecision(digits)),
    );
  }
  return [
    numberField(named("reliability"), (row) => map.reliability[row]),
    ...map.coordinates.map(coordinate),
  ];
}

const columns = data.columns.map(columnField);

export const rowField = numberField(own("row"), (row) => data.rows[row]);
export const featureFields = columns.filter(({ column }) => column.isFeature);

// The fields that say which row it is.
export const leadingFields = [rowField, ...columns.filter(({ column }) => !column.isFeature)];
if (data.groups) leadingFields.push(columnField({ ...data.groups, name: own("group") }));

// The fields that say how it is drawn in these maps.
export function drawnFields(maps = data.maps) {
  const stability = data.stability
    ? [numberField(own("stability"), (row) => data.stability[row])]
    : [];
  return [...stability, ...maps.flatMap(mapFields)];
}
