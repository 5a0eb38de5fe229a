// The ways to colour the rows. Each has `colors`, and `shades(map)`: each row's place in them.

import { data } from "lowdim/data.js";

const VIRIDIS = ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725"];
const SHADES = 64;

function byClass({ names, codes, colored }) {
  const rest = colored.length;
  const places = new Uint8Array(names.length + 1).fill(rest);
  colored.forEach((code, i) => (places[code + 1] = i));
  const shades = new Uint8Array(codes.length).map((_, row) => places[codes[row] + 1]);
  const listed = Array.from(colored, (code) => names[code]);
  if (shades.includes(rest)) listed.push(rest < names.length ? "(others)" : "(none)");
  return {
    colors: [...data.palette.classes.slice(0, rest), data.palette.other],
    names: listed,
    shades: () => shades,
  };
}

function blend(ramp, share) {
  const at = Math.min(Math.floor(share * (ramp.length - 1)), ramp.length - 2);
  const weight = share * (ramp.length - 1) - at;
  const channel = (color, i) => parseInt(color.slice(i, i + 2), 16);
  const mix = (i) =>
    Math.round(channel(ramp[at], i) * (1 - weight) + channel(ramp[at + 1], i) * weight);
  return `#${[1, 3, 5].map((i) => mix(i).toString(16).padStart(2, "0")).join("")}`;
}

function byValue(valuesOf, ramp, low, high, meaning = "") {
  const shade = (value) =>
    Number.isFinite(value)
      ? Math.round(((value - low) / (high - low || 1)) * (SHADES - 1))
      : SHADES;
  const colors = Array.from({ length: SHADES }, (_, i) => blend(ramp, i / (SHADES - 1)));
  const known = new Map();
  function shades(map) {
    const values = valuesOf(map);
    if (!known.has(values))
      known.set(
        values,
        new Uint8Array(values.length).map((_, row) => shade(values[row])),
      );
    return known.get(values);
  }
  return { colors: [...colors, data.palette.other], ramp, low, high, meaning, shades };
}

function byColumn(column) {
  if (column.names) return byClass(column);
  let [low, high] = [Infinity, -Infinity];
  for (const value of column.values)
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return byValue(() => column.values, VIRIDIS, low, high);
}

const byShare = (valuesOf, meaning) => () => byValue(valuesOf, data.palette.trust, 0, 1, meaning);

// The menu's entries: a name, and a function that makes the colouring. The first is shown at first.
export const colorings = data.columns.map((column) => ({
  name: column.name,
  column,
  make: () => byColumn(column),
}));
const own = [
  data.groups && { name: "Group", make: () => byClass(data.groups) },
  {
    name: "Reliability",
    make: byShare(
      (map) => map.reliability,
      "The share of a row's true neighbours that are drawn near it",
    ),
  },
  data.stability && {
    name: "Stability",
    make: byShare(() => data.stability, "How well the maps agree on a row's neighbours"),
  },
];
colorings.splice(data.hasLabels ? 1 : 0, 0, ...own.filter(Boolean));
