// Whether a selection is a real group: one that is apart in the data, whatever the map shows.
//
// The groups that were found have been tested already, rare ones with all their rows. Any other
// selection is tested on the page's graph, if enough of its rows are in that.

import { count, data } from "lowdim/data.js";
import { element } from "lowdim/dom.js";
import { supportOf } from "lowdim/support.js";
import { clipped, percent, whole } from "lowdim/text.js";

// The Jaccard index from which a selection is some groups, and from which it roughly is.
const [SAME, MOSTLY] = [0.95, 0.8];
const REAL = "A real group.";
const { graph, groups } = data;

const verdict = (mood, lead, ...sentences) => ({
  mood,
  lead,
  text: sentences.filter(Boolean).join(" "),
});
const unknown = (...sentences) =>
  verdict("not judged", "Cannot tell whether this is a real group.", ...sentences);
const quoted = (code) => `“${clipped(groups.names[code], 60)}”`;
// Rounded down, so that none seems to reach the threshold.
const figure = (support) => (Math.floor(100 * support + 1e-9) / 100).toFixed(2);

// The found groups that lie mostly in some rows, their Jaccard index, and the commonest group.
function overlap(rows) {
  if (!groups) return { held: [], likeness: 0 };
  const shared = new Int32Array(groups.sizes.length);
  for (const row of rows) if (groups.codes[row] >= 0) shared[groups.codes[row]]++;
  const held = [...shared.keys()].filter((code) => 2 * shared[code] > groups.sizes[code]);
  const [common, theirs] = [shared, groups.sizes].map((sizes) =>
    held.reduce((sum, code) => sum + sizes[code], 0),
  );
  const main = shared.indexOf(shared.reduce((a, b) => Math.max(a, b)));
  return { held, likeness: common / (rows.length + theirs - common), main, inMain: shared[main] };
}

// Equal rows are one point of the graph, which is inside if most of them are.
function pointsOf(mask) {
  const [own, all] = [0, 0].map(() => new Int32Array(graph.logDensity.length));
  graph.points.forEach((point, row) => {
    if (point < 0) return;
    own[point] += mask[row];
    all[point]++;
  });
  return {
    inside: Uint8Array.from(own, (size, point) => 2 * size > all[point]),
    isSplit: own.some((size, point) => size > 0 && size < all[point]),
  };
}

// The verdict of the graph alone.
function tested(mask) {
  if (!graph) return unknown("This page does not hold enough of the data's distances.");
  const { inside, isSplit } = pointsOf(mask);
  const split = isSplit && "Equal rows count on the side that has most of them.";
  const size = inside.reduce((a, b) => a + b);
  const fewer = Math.min(size, inside.length - size);
  const kind = graph.isSample ? `of the ${whole(inside.length)} sampled rows` : "distinct rows";
  const side = fewer === size ? "The selection has" : "The rest has";
  const tooFew = (needed) =>
    unknown(`${side} ${fewer} ${kind}, and a test needs ${needed}.`, split);
  if (fewer < graph.fewest) return tooFew(graph.fewestToDeny);

  // A gap must show from both sides. From within, the dense core of any cloud seems apart from its
  // outskirts.
  const support = Math.min(supportOf(inside), supportOf(inside.map((is) => 1 - is)));
  const basis = [
    `Its support is ${figure(support)}, and a group needs ${graph.minSupport}.`,
    graph.isSample && `That rests on ${whole(size)} ${kind}.`,
    split,
  ];
  if (support >= graph.minSupport) {
    return verdict("kept", REAL, "In the data, few rows lie between it and the rest.", ...basis);
  }
  if (fewer < graph.fewestToDeny) return tooFew(graph.fewestToDeny);
  const finding = "In the data, no clear gap parts these rows from the rest.";
  return verdict("not kept", "Not a group apart.", finding, ...basis);
}

function judge({ rows, mask, name }) {
  if (rows.length === count) return unknown("There are no other rows to be apart from.");
  const { held, likeness, main, inMain } = overlap(rows);
  const isOne = held.length === 1;
  const least = held.reduce((low, code) => Math.min(low, groups.support[code]), 1).toFixed(2);
  const lead = isOne ? REAL : "Several real groups.";
  const found = isOne
    ? `the group ${quoted(held[0])}, which is apart in the data with support ${least}.`
    : `${held.length} of the groups, each apart in the data with support ${least} or more.`;
  // Nearly all rows are nearly all groups, which says nothing.
  const isSome = held.length < groups?.sizes.length;
  if (isOne && likeness === 1 && name === groups.names[held[0]]) {
    return verdict("kept", lead, `It is apart in the data, with support ${least}.`);
  }
  if (isSome && likeness >= SAME) {
    return verdict("kept", lead, `These rows ${likeness < 1 ? "nearly match" : "are"} ${found}`);
  }
  const own = tested(mask);
  if (own.mood === "kept") {
    return held.length > 1 ? { ...own, lead: `Apart, but ${held.length} groups.` } : own;
  }
  if (isSome && likeness >= MOSTLY) {
    return verdict(
      "partly kept",
      `Roughly ${lead.toLowerCase()}`,
      `These rows overlap by ${percent(likeness)} with ${found}`,
    );
  }
  const isPart = inMain >= MOSTLY * rows.length;
  const place =
    isPart &&
    `Of these rows, ${percent(inMain / rows.length)} lie in the group ${quoted(main)}, ` +
      `and make up ${percent(inMain / groups.sizes[main])} of it.`;
  return verdict(own.mood, own.lead, own.text, place);
}

export function describeReality(selection) {
  const { mood, lead, text } = judge(selection);
  const paragraph = element("p", {}, element("strong", {}, lead), ` ${text}`);
  paragraph.dataset.mood = mood;
  return paragraph;
}
