// A selection's traits as a table, in the columns' own names and units.

import { count, data } from "lowdim/data.js";
import { element, link, table } from "lowdim/dom.js";
import { featureFields, leadingFields } from "lowdim/fields.js";
import { colorBy } from "lowdim/legend.js";
import { rankedScale, scaleOf, tally, totalsOf, valuesOf } from "lowdim/ranks.js";
import { clipped, percent, toldApart } from "lowdim/text.js";

const [MOST_CLEAR, MOST_UNCLEAR] = [8, 3];
const FEW_VALUES = 12; // the medians of so few whole numbers hide most differences
const MEANING = "The effect is Cliff's delta, from −1 to 1. Click a column to colour by it.";
const fields = new Map(
  [...leadingFields, ...featureFields]
    .filter((field) => field.column)
    .map((field) => [field.name, field]),
);

// The number of rows, their mean and the share of them that are not 0, from each level's size.
function summary(sizes, levels) {
  let [size, sum, nonzero] = [0, 0, 0];
  for (let level = 0; level < levels.length; level++) {
    size += sizes[level];
    sum += sizes[level] * levels[level];
    if (levels[level]) nonzero += sizes[level];
  }
  return { sizes, size, mean: sum / size, nonzero: nonzero / size };
}

// The level of the row with this rank, from 0.
function levelAt(sizes, rank) {
  let level = 0;
  for (let below = sizes[0]; below <= rank; below += sizes[level]) level++;
  return level;
}

// A statistic's name, and its texts for the selection and for the rest.
function compareValues({ feature, kind, column }, rows) {
  const scale = totalsOf(feature) ? scaleOf(valuesOf(feature)) : rankedScale(feature);
  const { levels, sizes, places } = scale;
  const own = tally(scale, rows);
  const sides = [own, sizes.map((size, level) => size - own[level])].map((side) =>
    summary(side, levels),
  );
  const isSpelled = feature.kind === "date" || feature.kind === "ordered";
  function quantile(side, share) {
    const rank = share * (side.size - 1);
    const [low, high] = [Math.floor(rank), Math.ceil(rank)].map((at) => levelAt(side.sizes, at));
    if (isSpelled) return fields.get(column)?.text(places.indexOf(low)) ?? "";
    return levels[low] + (rank % 1) * (levels[high] - levels[low]);
  }
  if (kind === "middle") {
    const quartiles = sides.flatMap((side) => [quantile(side, 0.25), quantile(side, 0.75)]);
    const ends = isSpelled ? quartiles : toldApart(quartiles);
    return ["quartiles", `${ends[0]} to ${ends[1]}`, `${ends[2]} to ${ends[3]}`];
  }
  const medians = sides.map((side) => quantile(side, 0.5));
  if (isSpelled) return ["median", ...medians];
  if (levels.every((value) => value === 0 || value === 1))
    return ["share of 1", ...sides.map((side) => percent(side.nonzero))];
  const means = toldApart(sides.map((side) => side.mean));
  if (kind === "count" || summary(sizes, levels).nonzero <= 0.5)
    return ["mean", ...sides.map((side, i) => `${means[i]} (in ${percent(side.nonzero)})`)];
  const isCoarse = levels.length <= FEW_VALUES && levels.every(Number.isInteger);
  return isCoarse || medians[0] === medians[1]
    ? ["mean", ...means]
    : ["median", ...toldApart(medians)];
}

const compareShares = ({ own, all, inside, known }) => [
  "",
  percent(own / inside),
  percent((all - own) / (known - inside)),
];

function subject({ kind, column, level }) {
  const endings = {
    level: ` = ${level}`,
    word: ` has “${level}”`,
    missing: " is missing",
    middle: " near its median",
  };
  return clipped(column, 60) + clipped(endings[kind] ?? "", 60);
}

// A bar that grows left or right from its middle.
function bar(effect) {
  const [from, to] = [50, 50 + 50 * effect].sort((a, b) => a - b);
  const color = effect > 0 ? "var(--accent)" : "var(--alarm)";
  const style = `background:linear-gradient(to right,var(--line) ${from}%,${color} ${from}% ${to}%,var(--line) ${to}%)`;
  return element("i", { className: "bar", style });
}

function line(trait, rows) {
  const [statistic, inside, outside] = trait.feature
    ? compareValues(trait, rows)
    : compareShares(trait);
  const field = fields.get(trait.column);
  const name =
    field && trait.kind !== "word"
      ? link(subject(trait), () => colorBy(field.column))
      : subject(trait);
  const effect = `${trait.effect > 0 ? "+" : "−"}${Math.abs(trait.effect).toFixed(2)}`;
  return [
    element("span", {}, name, " ", element("small", {}, statistic)),
    inside,
    outside,
    element("span", {}, effect, bar(trait.effect)),
  ];
}

export function describeTraits(traits, rows) {
  const say = (text, className = "") => element("p", { className }, text);
  const note = say(data.notes.features, "aside");
  if (!data.traits.features.length)
    return [say("Cannot tell: this page holds no column to compare."), note];
  if (Math.min(rows.length, count - rows.length) < data.traits.rules.fewestRows) {
    return [
      say(
        `Cannot tell: there are too few ${2 * rows.length < count ? "rows" : "other rows"} to compare.`,
      ),
    ];
  }
  const clear = traits.filter((trait) => trait.isClear).slice(0, MOST_CLEAR);
  const shown = clear.length ? clear : traits.slice(0, MOST_UNCLEAR);
  const doubt = say(clear.length ? "" : "Nothing sets them apart more than chance would.");
  if (!shown.length) return [doubt, note];
  const header = [clear.length ? "Column" : "Largest differences", "Here", "Rest", "Effect"];
  return [
    doubt,
    table(
      header,
      shown.map((trait) => line(trait, rows)),
      (i) => i > 0,
    ),
    say(MEANING, "aside"),
    note,
  ];
}
