// Building elements. Users' text reaches the page through these, as text nodes only.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const swatch = (background) =>
  element("i", { className: "swatch", style: `background:${background}` });

// Fill a <dl> from pairs of a name and a value.
export function fillList(list, pairs) {
  list.replaceChildren(
    ...pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
}

export function setPressed(button, isPressed) {
  button.setAttribute("aria-pressed", isPressed);
}

// A table of texts or elements. `isNumber(i)` says which columns are aligned to the right.
export function table(header, lines, isNumber) {
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      ...cells.map((cell, i) => element(tag, { className: isNumber(i) ? "number" : "" }, cell)),
    );
  return element(
    "table",
    {},
    element("thead", {}, line("th", header)),
    element("tbody", {}, ...lines.map((cells) => line("td", cells))),
  );
}

export const link = (text, onclick) => element("button", { className: "link", onclick }, text);
