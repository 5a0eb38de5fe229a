// Starts the page: connects each part to the state, which is all that they share.

import { figures } from "lowdim/figure.js";
import { connectGestures } from "lowdim/gestures.js";
import { listGroups } from "lowdim/groups.js";
import { connectMapKeys, connectPageKeys } from "lowdim/keys.js";
import { connectLegend } from "lowdim/legend.js";
import { connectRow } from "lowdim/row.js";
import { connectSearch } from "lowdim/search.js";
import { connectSelection } from "lowdim/selection.js";
import { connectStatus } from "lowdim/status.js";
import { connectTable } from "lowdim/table.js";
import { connectTabs } from "lowdim/tabs.js";
import { connectControls, connectToolbar } from "lowdim/toolbar.js";

connectStatus();
connectToolbar(figures);
connectLegend();
connectSearch();
connectTabs();
connectRow();
connectSelection();
connectTable();
connectPageKeys();
listGroups();
for (const figure of figures) {
  connectControls(figure);
  connectGestures(figure);
  connectMapKeys(figure);
  figure.start();
}
document.body.dataset.ready = true;
