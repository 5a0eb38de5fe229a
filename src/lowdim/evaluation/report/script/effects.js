// What sets a selection apart from the rest: Cliff's delta of every feature, whether chance could
// give it, and so their order. It is the twin of explain/effects.py, and a test holds them equal.

import { data } from "lowdim/data.js";
import { indicatorSums, totalsOf, valueSums, valuesOf } from "lowdim/ranks.js";

const { rules, features, omitted } = data.traits;
const SLICE_MS = 30; // of work, after which the page gets a turn

const effectOf = ({ sum, inside, known }) => (2 * sum) / Math.max(inside * (known - inside), 1);

// How far a rank sum is from that of a random group, as a standard normal deviate.
function deviate({ sum, inside, known, squares, cubes }) {
  const n = Math.max(known, 3);
  const variance = (Math.max(inside * (n - inside), 1) * (squares || 1)) / (n * (n - 1));
  const jump = (((Math.sign(sum) * cubes) / (squares || 1)) * (n - 2 * inside)) / (n - 2);
  const excess = Math.max((jump * Math.abs(sum)) / variance, 1e-4);
  const shrinking = (2 * ((1 + excess) * Math.log1p(excess) - excess)) / excess ** 2;
  return Math.abs(sum) * Math.sqrt(shrinking / variance);
}

// The chance that a normal deviate is further than z from 0, by Laplace's continued fraction.
function chanceOf(z) {
  if (!(z > 1)) return 1;
  let fraction = z;
  for (let k = 30; k > 0; k--) fraction = z + k / fraction;
  return (Math.sqrt(2 / Math.PI) * Math.exp((-z * z) / 2)) / fraction;
}

function sumOf(values, rows = values.keys()) {
  let sum = 0;
  for (const row of rows) sum += values[row] || 0;
  return sum;
}

// The deviate of a count's pooled share, or 0 if that does not bear out its ranks: rows with
// larger totals hold fewer zeros, and so outrank the others even as shares.
function pooledDeviate(values, totals, rows, effect) {
  const [inside, total] = [sumOf(values, rows), sumOf(values)];
  const expected = (total * sumOf(totals, rows)) / sumOf(totals);
  const [own, others] = [inside * (total - expected), (total - inside) * expected];
  if (effect > 0 ? own < rules.countRatio * others : others < rules.countRatio * own) return 0;
  const entropy = (x, y) => (x ? x * Math.log(x / y) : 0);
  return Math.sqrt(2 * (entropy(inside, expected) + entropy(total - inside, total - expected)));
}

function ofValues(feature, rows) {
  const { kind, column } = feature;
  const [plain, middle] = valueSums(feature, rows).map((sums) => ({
    ...sums,
    feature,
    column,
    effect: effectOf(sums),
  }));
  if (kind === "count") {
    const pooled = totalsOf(feature)
      ? pooledDeviate(valuesOf(feature), totalsOf(feature), rows, plain.effect)
      : Infinity;
    return [{ ...plain, kind, pooled, isListed: true }];
  }
  const isMiddle = Math.abs(middle.effect) > Math.abs(plain.effect) + rules.middleMargin;
  return [
    { ...plain, kind, isListed: !isMiddle },
    { ...middle, kind: "middle", isListed: isMiddle },
  ];
}

function ofIndicators(block, mask) {
  const { kind, names, column } = block;
  const traits = indicatorSums(block, mask).map((sums, j) =>
    Object.assign(sums, {
      kind,
      column: column ?? names[j],
      level: column === null ? null : names[j],
      effect: effectOf(sums),
    }),
  );
  const strongest = traits.reduce((most, { effect }) => Math.max(most, effect), -1);
  for (const trait of traits) {
    const { effect, own, inside } = trait;
    if (kind === "level") trait.isListed = effect > 0 || -effect > strongest;
    else
      trait.isListed =
        kind !== "word" ||
        rules.wordRatio * effect >= ((rules.wordRatio - 1) * own) / inside - 1e-12;
  }
  return traits;
}

// The traits worth listing, the clear ones first. Null if `isStale()` comes true meanwhile.
export async function rankTraits({ rows, mask }, isStale = () => false) {
  const found = [];
  let pause = performance.now() + SLICE_MS;
  for (const feature of features) {
    found.push(feature.lengths ? ofIndicators(feature, mask) : ofValues(feature, rows));
    if (performance.now() < pause) continue;
    await new Promise((resume) => setTimeout(resume));
    if (isStale()) return null;
    pause = performance.now() + SLICE_MS;
  }
  const varying = found.flat().filter((trait) => trait.squares > 0);
  const isRare = (z) => chanceOf(z) * (varying.length + omitted) < rules.falseAlarms;
  const traits = varying.filter((trait) => trait.isListed && trait.effect);
  for (const trait of traits) {
    const { kind, effect, inside, known, pooled = Infinity } = trait;
    const isLarge =
      Math.abs(effect) >= (kind === "word" ? rules.leastWordEffect : rules.leastEffect);
    trait.isClear =
      isLarge &&
      Math.min(inside, known - inside) >= rules.fewestRows &&
      isRare(deviate(trait)) &&
      isRare(pooled);
  }
  const isAbsence = (trait) => trait.kind === "count" && trait.effect < 0;
  return traits.sort(
    (a, b) =>
      b.isClear - a.isClear ||
      isAbsence(a) - isAbsence(b) ||
      Math.abs(b.effect) - Math.abs(a.effect),
  );
}
