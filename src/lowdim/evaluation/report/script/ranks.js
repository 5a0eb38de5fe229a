// Sums of centred midranks over a selection, for every feature that traits.py packed.
//
// Each feature gives { sum, inside, known, squares, cubes }: the selection's sum of ranks and its
// number of rows with a value, and over all such rows their number and two moments.

import { count, data } from "lowdim/data.js";
import { ascending } from "lowdim/sorting.js";

const columns = new Map(data.columns.map((column) => [column.name, column]));
const scales = new Map();

export const valuesOf = (feature) => feature.values ?? columns.get(feature.column).values;

// Each row's total, if the feature is a count that is ranked as a share of that.
export const totalsOf = (feature) => data.traits.totals[feature.block];

// The distinct values in order, how many rows have each, and each row's place among them or -1.
export function scaleOf(values) {
  const [levels, sizes] = [new Float64Array(values.length), new Int32Array(values.length)];
  const places = new Int32Array(values.length).fill(-1);
  const order = ascending(values);
  let [level, known] = [-1, 0];
  for (let i = 0; i < order.length; i++) {
    const value = values[order[i]];
    if (!Number.isFinite(value)) continue;
    if (level < 0 || value !== levels[level]) levels[++level] = value;
    places[order[i]] = level;
    sizes[level]++;
    known++;
  }
  return { levels: levels.slice(0, level + 1), sizes: sizes.slice(0, level + 1), places, known };
}

function midranks({ sizes, known }) {
  let below = 0;
  return new Float32Array(sizes).map((size) => (below += size) - size / 2 - known / 2);
}

// The ranks of the levels' nearness to the middle rank, found by walking in from both ends.
function foldedRanks({ sizes, known }, ranks) {
  const folded = new Float32Array(ranks.length);
  for (let low = 0, high = ranks.length - 1, below = 0; low <= high;) {
    const takesLow = low === high || -ranks[low] >= ranks[high];
    const takesHigh = low < high && ranks[high] >= -ranks[low];
    const size = takesLow * sizes[low] + takesHigh * sizes[high];
    const rank = (below += size) - size / 2 - known / 2;
    if (takesLow) folded[low++] = rank;
    if (takesHigh) folded[high--] = rank;
  }
  return folded;
}

// A feature's scale is sorted once, and serves every selection.
export function rankedScale(feature) {
  if (!scales.has(feature)) {
    const [values, totals] = [valuesOf(feature), totalsOf(feature)];
    const scale = scaleOf(
      totals ? new Float64Array(values).map((value, row) => value && value / totals[row]) : values,
    );
    const plain = midranks(scale);
    scales.set(feature, { ...scale, plain, folded: foldedRanks(scale, plain) });
  }
  return scales.get(feature);
}

// How many of some rows have each level.
export function tally({ levels, places }, rows) {
  const own = new Int32Array(levels.length);
  for (let i = 0; i < rows.length; i++) if (places[rows[i]] >= 0) own[places[rows[i]]]++;
  return own;
}

// The sums of a feature's values, and those of their nearness to the median.
export function valueSums(feature, rows) {
  const scale = rankedScale(feature);
  const { sizes, known } = scale;
  const own = tally(scale, rows);
  return [scale.plain, scale.folded].map((ranks) => {
    let [sum, inside, squares, cubes] = [0, 0, 0, 0];
    for (let level = 0; level < ranks.length; level++) {
      const rank = ranks[level];
      sum += own[level] * rank;
      inside += own[level];
      squares += sizes[level] * rank * rank;
      cubes += sizes[level] * rank * rank * rank;
    }
    return { sum, inside, known, squares, cubes };
  });
}

// The sums of each level, word or gap in a block, with the rows that have it: `own` and `all`.
export function indicatorSums({ names, lengths, places }, mask) {
  const [own, all] = [new Int32Array(names.length), new Int32Array(names.length)];
  let [inside, known] = [0, 0];
  for (let row = 0, at = 0; row < count; row++) {
    if (lengths[row] < 0) continue;
    known++;
    inside += mask[row];
    for (const end = at + lengths[row]; at < end; at++) {
      all[places[at]]++;
      own[places[at]] += mask[row];
    }
  }
  return names.map((_, j) => {
    const squares = (known * all[j] * (known - all[j])) / 4;
    const cubes = (squares * (known - 2 * all[j])) / 2;
    return {
      sum: (own[j] * known - inside * all[j]) / 2,
      inside,
      known,
      squares,
      cubes,
      own: own[j],
      all: all[j],
    };
  });
}
