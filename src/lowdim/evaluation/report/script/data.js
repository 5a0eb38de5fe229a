// The page's data, unpacked as packing.py packed it. A row is its place in these arrays.

import { byId } from "lowdim/dom.js";

const ARRAYS = {
  f4: Float32Array,
  f8: Float64Array,
  i1: Int8Array,
  i2: Int16Array,
  i4: Int32Array,
};

function decoded(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

async function unpacked({ dtype, base64, isDeflated, divisor }) {
  if (!isDeflated) return divided(new ARRAYS[dtype](decoded(base64).buffer), divisor);
  const inflated = new Response(
    new Response(decoded(base64)).body.pipeThrough(new DecompressionStream("deflate")),
  );
  if (dtype === "json") return inflated.json();
  const planes = new Uint8Array(await inflated.arrayBuffer());
  const width = ARRAYS[dtype].BYTES_PER_ELEMENT;
  const length = planes.length / width;
  const bytes = new Uint8Array(planes.length);
  for (let byte = 0; byte < width; byte++) {
    for (let i = 0; i < length; i++) bytes[i * width + byte] = planes[byte * length + i];
  }
  return divided(new ARRAYS[dtype](bytes.buffer), divisor);
}

const divided = (values, divisor) =>
  divisor ? new Float64Array(values).map((value) => value / divisor) : values;

async function unpackAll(node) {
  for (const [key, value] of Object.entries(node)) {
    if (value?.dtype) node[key] = await unpacked(value);
    else if (value && typeof value === "object") await unpackAll(value);
  }
  return node;
}

export let data, count;

// The other modules are imported only after this, and so none needs a top-level await.
export async function load() {
  data = await unpackAll(JSON.parse(byId("data").textContent));
  count = data.rows.length;
  byId("data").remove();
}

export const neighborsOf = (row) =>
  data.neighbors.map((rank) => rank[row]).filter((other) => other >= 0);

// The rows that pass a test, in order.
export function rowsWhere(test) {
  const rows = new Int32Array(count);
  let size = 0;
  for (let row = 0; row < count; row++) if (test(row)) rows[size++] = row;
  return rows.slice(0, size);
}
