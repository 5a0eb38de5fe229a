// The page's data, and the ways to colour it. Users' text reaches the page as text nodes only.
"use strict";

const ARRAYS = { f4: Float32Array, f8: Float64Array, i4: Int32Array };
const VIRIDIS = ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725"];
const UNKNOWN = "#c8c8c8";
const SHADES = 64;

const byId = (id) => document.getElementById(id);

function unpack(_, value) {
  if (!value?.base64) return value;
  const text = atob(value.base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new ARRAYS[value.dtype](bytes.buffer);
}

const data = JSON.parse(byId("data").textContent, unpack);
const count = data.rows.length;

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function neighborsOf(point) {
  const width = data.neighbors.length / count;
  return [...data.neighbors.subarray(point * width, (point + 1) * width)].filter((i) => i >= 0);
}

function cell(column, point) {
  if (column.names) return column.names[column.codes[point]] ?? "";
  const value = column.values[point];
  if (Number.isNaN(value)) return "";
  return String(column.values instanceof Float32Array ? Number(value.toPrecision(7)) : value);
}

// The name and value of everything that is known of a point.
function describe(point, map) {
  const lines = [["row", String(data.rows[point])]];
  lines.push(["reliability", map.reliability[point].toFixed(2)]);
  if (data.stability) lines.push(["stability", data.stability[point].toFixed(2)]);
  return lines.concat(data.columns.map((column) => [column.name, cell(column, point)]));
}

// A colouring has `colors`, and for each map `shades(map)`: every point's place among them.
function byClass(column) {
  const rest = column.colored.length;
  const place = new Map(column.colored.map((code, i) => [code, i]));
  const shades = Uint8Array.from(column.codes, (code) => place.get(code) ?? rest);
  const names = column.colored.map((code) => column.names[code]);
  if (shades.includes(rest)) names.push(rest < column.names.length ? "(others)" : "(none)");
  return { colors: column.colors, names, shades: () => shades };
}

function byValue(valuesOf, ramp, range, meaning = "") {
  let [low, high] = range ?? [Infinity, -Infinity];
  for (const value of range ? [] : valuesOf()) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  const shade = (value) =>
    Number.isFinite(value) ? Math.round(((value - low) / (high - low || 1)) * (SHADES - 1)) : SHADES;
  const colors = Array.from({ length: SHADES }, (_, i) => blend(ramp, i / (SHADES - 1)));
  const shades = (map) => Uint8Array.from(valuesOf(map), shade);
  return { colors: [...colors, UNKNOWN], ramp, low, high, meaning, shades };
}

function blend(ramp, share) {
  const at = Math.min(Math.floor(share * (ramp.length - 1)), ramp.length - 2);
  const weight = share * (ramp.length - 1) - at;
  const channel = (color, i) => parseInt(color.slice(i, i + 2), 16);
  const mix = (i) => channel(ramp[at], i) * (1 - weight) + channel(ramp[at + 1], i) * weight;
  return `rgb(${[1, 3, 5].map((i) => Math.round(mix(i)))})`;
}

// The menu's entries: a name, and a function that makes the colouring.
function colorings() {
  const nearby = "The share of a row's true neighbours that are drawn in its vicinity.";
  const agreed = "How well the maps agree on a row's neighbours.";
  const entries = data.columns.map((column) => [
    column.name,
    () => (column.names ? byClass(column) : byValue(() => column.values, VIRIDIS)),
  ]);
  const own = [["Reliability", () => byValue((map) => map.reliability, data.trustColors, [0, 1], nearby)]];
  if (data.stability) own.push(["Stability", () => byValue(() => data.stability, data.trustColors, [0, 1], agreed)]);
  entries.splice(data.hasLabels ? 1 : 0, 0, ...own);
  return entries;
}
