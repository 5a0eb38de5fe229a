// Whether a selection is a real group: one that is apart in the data, whatever the map shows.
//
// The groups that were found have been tested already, rare ones with all their rows. Any other
// selection is tested on the page's graph, if enough of its rows are in that.

import { count, data } from "lowdim/data.js";
import { element } from "lowdim/dom.js";
import { supportOf } from "lowdim/support.js";
import { clipped, percent, whole } from "lowdim/text.js";

// Rows that a selection and some groups share, over the rows of either, for it to be them, or mostly so.
const [SAME, MOSTLY] = [0.95, 0.8];
const { graph, groups } = data;

const verdict = (mood, lead, ...sentences) => ({ mood, lead, text: sentences.filter(Boolean).join(" ") });
const unknown = (text) => verdict("not judged", "Cannot tell whether this is a real group.", text);
const quoted = (code) => `“${clipped(groups.names[code], 60)}”`;
const figure = (support) => (Math.floor(100 * support + 1e-9) / 100).toFixed(2); // so that none rounds up to the threshold

// The found groups that lie mostly in some rows, their overlap with those, and the rows' commonest group.
function overlap(rows) {
  if (!groups) return { held: [], likeness: 0 };
  const shared = new Int32Array(groups.sizes.length);
  for (const row of rows) if (groups.codes[row] >= 0) shared[groups.codes[row]]++;
  const held = [...shared.keys()].filter((code) => 2 * shared[code] > groups.sizes[code]);
  const [common, theirs] = [shared, groups.sizes].map((sizes) => held.reduce((sum, code) => sum + sizes[code], 0));
  const main = shared.indexOf(shared.reduce((a, b) => Math.max(a, b)));
  return { held, likeness: common / (rows.length + theirs - common), main, inMain: shared[main] };
}

// The verdict of the graph alone.
function tested(mask) {
  if (!graph) return unknown("This page does not hold enough of the data's distances.");
  const inside = Uint8Array.from(graph.rows, (row) => mask[row]);
  const size = inside.reduce((a, b) => a + b);
  const fewer = Math.min(size, inside.length - size);
  if (fewer < graph.fewest) {
    const among = graph.isSample ? `of the ${whole(inside.length)} sampled rows` : "distinct rows";
    return unknown(`A test needs ${graph.fewest} ${among} ${fewer === size ? "in" : "outside"} the selection, which has ${fewer}.`);
  }
  // A gap must show from both sides. From within, the dense core of any cloud seems apart from its outskirts.
  const support = Math.min(supportOf(inside), supportOf(inside.map((side) => 1 - side)));
  const basis = `Its support is ${figure(support)}, and a group needs ${graph.minSupport}.`;
  const sample = graph.isSample && `That rests on its ${whole(size)} rows in a sample of ${whole(inside.length)}.`;
  if (support >= graph.minSupport) return verdict("kept", "A real group.", "In the data, few rows lie between it and the rest.", basis, sample);
  return verdict("not kept", "Not a group apart.", "In the data, no clear gap parts these rows from the rest.", basis, sample);
}

function judge({ rows, mask, name }) {
  if (rows.length === count) return unknown("There are no other rows to be apart from.");
  const { held, likeness, main, inMain } = overlap(rows);
  const isOne = held.length === 1;
  const least = held.reduce((support, code) => Math.min(support, groups.support[code]), 1);
  const found = isOne
    ? `the group ${quoted(held[0])}, which is apart in the data with support ${figure(least)}.`
    : `${held.length} of the groups, each apart in the data with support ${figure(least)} or more.`;
  const isSome = held.length < groups?.sizes.length; // nearly all rows are nearly all groups, which says nothing
  const lead = isOne ? "A real group." : "Several real groups.";
  if (isOne && likeness === 1 && name === groups.names[held[0]]) return verdict("kept", lead, `It is apart in the data, with support ${figure(least)}.`);
  if (isSome && likeness >= SAME) return verdict("kept", lead, `These rows ${likeness < 1 ? "nearly match" : "are"} ${found}`);
  const own = tested(mask);
  if (own.mood === "kept") return held.length > 1 ? { ...own, lead: `Apart from the rest, but ${held.length} groups.` } : own;
  if (isSome && likeness >= MOSTLY) {
    return verdict("partly kept", `Roughly ${lead.toLowerCase()}`, `These rows overlap by ${percent(likeness)} with ${found}`);
  }
  const isPart = inMain >= MOSTLY * rows.length;
  const place = isPart && `${percent(inMain / rows.length)} of them lie in the group ${quoted(main)}, and make up ${percent(inMain / groups.sizes[main])} of it.`;
  return verdict(own.mood, own.lead, own.text, place);
}

export function describeReality(selection) {
  const { mood, lead, text } = judge(selection);
  const paragraph = element("p", {}, element("strong", {}, lead), ` ${text}`);
  paragraph.dataset.mood = mood;
  return paragraph;
}
