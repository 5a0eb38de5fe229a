// The panel's tabs, which turn to whatever the reader has just chosen.

import { byId } from "lowdim/dom.js";
import { state, watch } from "lowdim/state.js";

const tabs = [...document.querySelectorAll("[role=tab]")];
const nameOf = (tab) => tab.getAttribute("aria-controls");
let [current, lastChosen] = ["scores", "scores"];

function show(name) {
  const hadFocus = byId(current).contains(document.activeElement) && name !== current;
  current = name;
  for (const tab of tabs) {
    const isShown = nameOf(tab) === name;
    tab.setAttribute("aria-selected", isShown);
    tab.tabIndex = isShown ? 0 : -1;
    byId(nameOf(tab)).hidden = !isShown;
    // A hidden button would lose the keyboard's place.
    if (isShown && hadFocus) tab.focus({ preventScroll: true });
  }
}

export function connectTabs() {
  tabs.forEach((tab, i) => {
    tab.onclick = () => {
      show(nameOf(tab));
      if (["scores", "groups"].includes(current)) lastChosen = current;
    };
    tab.onkeydown = ({ key }) => {
      const next = tabs.at((i + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0)) % tabs.length);
      if (next === tab) return;
      next.focus();
      next.click();
    };
  });
  watch(["selection", "focus"], () =>
    show(state.focus ? "row" : state.selection ? "selection" : lastChosen),
  );
  show(current);
}

// Show a tab's content, or in its place the hint on how to fill it. Return its heading.
export function fillTab(name, isFilled) {
  byId(name).querySelector(".empty").hidden = isFilled;
  byId(name).querySelector(".filled").hidden = !isFilled;
  return byId(name).querySelector("h2");
}
