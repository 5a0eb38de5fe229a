// The order of many numbers. A radix sort, since a sort that calls back to compare is several times
// slower.

const DIGIT = 11; // bits
const MASK = 2 ** DIGIT - 1;

// The places of the values from the least to the greatest. Equal ones keep their order, and NaN
// comes last.
export function ascending(values) {
  const size = values.length;
  const floats = new Float64Array(values);
  const words = new Int32Array(floats.buffer);
  // Turn each float's bits so that they count upwards as a whole number without a sign.
  for (let i = 0; i < size; i++) {
    if (Number.isNaN(floats[i])) {
      words[2 * i] = words[2 * i + 1] = -1;
    } else {
      const sign = floats[i] < 0 ? -1 : 0;
      words[2 * i] ^= sign;
      words[2 * i + 1] = (words[2 * i + 1] | (1 << 31)) ^ sign;
    }
  }
  let [order, spareOrder, keys, spareKeys] = [0, 0, 0, 0].map(() => new Int32Array(size));
  for (let i = 0; i < size; i++) order[i] = i;
  for (const half of [0, 1]) {
    for (let i = 0; i < size; i++) keys[i] = words[2 * order[i] + half];
    for (let shift = 0; shift < 32; shift += DIGIT) {
      const starts = new Int32Array(MASK + 2);
      for (let i = 0; i < size; i++) starts[((keys[i] >>> shift) & MASK) + 1]++;
      if (starts.includes(size)) continue; // all have the same digit
      for (let digit = 1; digit < starts.length; digit++) starts[digit] += starts[digit - 1];
      for (let i = 0; i < size; i++) {
        const to = starts[(keys[i] >>> shift) & MASK]++;
        spareOrder[to] = order[i];
        spareKeys[to] = keys[i];
      }
      [order, spareOrder, keys, spareKeys] = [spareOrder, order, spareKeys, keys];
    }
  }
  return order;
}
