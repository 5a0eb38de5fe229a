// Plotly draws all maps in one WebGL figure. Marks go on a canvas above it, so that a click or a
// selection never sends the points to the graphics card again.

const plot = byId("plot");
const stage = byId("stage");
const HINT = "Click a point to light up its true neighbours. Scroll to zoom.";
const TIP_LINES = 14;
const TITLE_HEIGHT = data.maps.length > 1 ? 26 : 0;
const dotSize = Math.min(Math.max(260 / Math.sqrt(count), 2), 9);
const menu = colorings();
const state = { coloring: null, shades: [], focus: null, lit: [] };

const axisName = (letter, i) => `${letter}axis${i ? i + 1 : ""}`;

function arrange() {
  const total = data.maps.length;
  const fitting = Math.max(Math.floor(stage.clientWidth / 320), 1);
  const down = Math.ceil(total / Math.min(fitting, 4));
  const across = Math.ceil(total / down);
  const width = stage.clientWidth / across;
  const height = Math.max(Math.min(width + TITLE_HEIGHT, innerHeight - 190), 300);
  stage.style.height = `${height * down}px`;
  const layout = { width: stage.clientWidth, height: height * down };
  const titles = data.maps.map((map, i) => {
    const [column, row] = [i % across, Math.floor(i / across)];
    const top = 1 - (row + TITLE_HEIGHT / height) / down;
    layout[`${axisName("x", i)}.domain`] = [(column + 0.01) / across, (column + 0.99) / across];
    layout[`${axisName("y", i)}.domain`] = [1 - (row + 0.99) / down, top - 0.002];
    const title = element("div", map.name);
    title.style.cssText = `left:${column * width}px;top:${row * height + 3}px;width:${width}px`;
    return title;
  });
  byId("titles").replaceChildren(...(TITLE_HEIGHT ? titles : []));
  return layout;
}

function firstLayout() {
  const { width, height, ...domains } = arrange();
  const layout = { width, height, dragmode: "pan", hovermode: "closest", showlegend: false };
  layout.margin = { l: 1, r: 1, t: 1, b: 1 };
  data.maps.forEach((_, i) => {
    for (const [letter, other] of ["xy", "yx"]) {
      layout[axisName(letter, i)] = {
        domain: domains[`${axisName(letter, i)}.domain`],
        range: extent(data.maps[i][letter]),
        anchor: other + (i ? i + 1 : ""),
        ...{ showgrid: false, zeroline: false, showticklabels: false },
        ...{ showline: true, mirror: true, linecolor: "#dde1e5" },
      };
    }
  });
  return layout;
}

function extent(values) {
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const margin = 0.04 * (high - low) || 0.04;
  return [low - margin, high + margin];
}

// Widen one range of each map until both axes have one scale. Plotly's own `scaleanchor` would
// prepare every point anew after each pan.
function show(rangeOf) {
  const update = {};
  data.maps.forEach((_, i) => {
    const views = ["x", "y"].map((letter) => {
      const axis = plot._fullLayout[axisName(letter, i)];
      const [low, high] = rangeOf(i, letter) ?? axis.range;
      return { axis, middle: (low + high) / 2, scale: (high - low) / axis._length };
    });
    const scale = Math.max(...views.map((view) => view.scale));
    for (const { axis, middle } of views) {
      const range = [-0.5, 0.5].map((side) => middle + side * scale * axis._length);
      const moves = range.some((end, side) => Math.abs(end - axis.range[side]) > scale);
      if (moves) update[`${axis._name}.range`] = range;
    }
  });
  return Object.keys(update).length ? Plotly.relayout(plot, update) : null;
}

const showAll = () => show((i, letter) => extent(data.maps[i][letter]));

function marker(i) {
  const { colors } = state.coloring;
  const padded = colors.length > 1 ? colors : [...colors, ...colors];
  const colorscale = padded.map((color, at) => [at / (padded.length - 1), color]);
  return { color: state.shades[i], colorscale, cmin: 0, cmax: padded.length - 1, size: dotSize };
}

function chooseColoring() {
  state.coloring = menu[byId("color").selectedIndex][1]();
  state.shades = data.maps.map(state.coloring.shades);
  const { names, colors, ramp, low, high, meaning } = state.coloring;
  const swatch = (background) => Object.assign(element("i"), { style: `background:${background}` });
  if (names) {
    const entries = names.map((name, shade) => {
      const entry = element("button", swatch(colors[shade]), name);
      const members = () => [...data.rows.keys()].filter((i) => state.shades[0][i] === shade);
      return Object.assign(entry, { title: name, onclick: () => select(members()) });
    });
    byId("legend").replaceChildren(...entries);
  } else {
    const bar = Object.assign(swatch(`linear-gradient(to right,${ramp})`), { className: "ramp" });
    const [from, to] = [low, high].map((end) => (low <= high ? String(+end.toPrecision(5)) : ""));
    byId("legend").replaceChildren(from, bar, to, element("small", meaning));
  }
}

function drawMarks() {
  const canvas = byId("marks");
  canvas.width = stage.clientWidth * devicePixelRatio;
  canvas.height = stage.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  data.maps.forEach((map, i) => {
    const [across, down] = ["x", "y"].map((letter) => plot._fullLayout[axisName(letter, i)]);
    pen.save();
    pen.beginPath();
    pen.rect(across._offset, down._offset, across._length, down._length);
    pen.clip();
    const color = (point) => state.coloring.colors[state.shades[i][point]];
    const place = (point) => pixelOf(i, point);
    if (!state.lit.length) drawTears(pen, place, map.torn);
    if (state.focus === null) drawSelection(pen, place, color);
    else drawNeighbors(pen, place, color);
    pen.restore();
  });
}

// Where a point lies in a map, in pixels from the stage's corner.
function pixelOf(i, point) {
  return ["x", "y"].map((letter) => {
    const { range, _offset, _length } = plot._fullLayout[axisName(letter, i)];
    const share = (data.maps[i][letter][point] - range[0]) / (range[1] - range[0]);
    return _offset + _length * (letter === "x" ? share : 1 - share);
  });
}

function dot(pen, [x, y], radius, color) {
  pen.fillStyle = color;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

// `ends` holds the two points of each torn edge in turn.
function drawTears(pen, place, ends) {
  pen.strokeStyle = "#d55e0060";
  pen.beginPath();
  for (let at = 0; at < ends.length; at += 2) {
    pen.moveTo(...place(ends[at]));
    pen.lineTo(...place(ends[at + 1]));
  }
  pen.stroke();
}

function drawSelection(pen, place, color) {
  const radius = dotSize / 2 + 0.5;
  for (const point of state.lit) {
    if (state.lit.length < 5000) {
      dot(pen, place(point), radius, color(point));
    } else {
      const [x, y] = place(point);
      pen.fillStyle = color(point);
      pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
    }
  }
}

function drawNeighbors(pen, place, color) {
  pen.strokeStyle = "#1c212680";
  pen.beginPath();
  for (const point of state.lit) {
    pen.moveTo(...place(state.focus));
    pen.lineTo(...place(point));
  }
  pen.stroke();
  for (const point of [...state.lit, state.focus]) {
    const radius = point === state.focus ? 7 : 4;
    dot(pen, place(point), radius + 1.5, "#1c2126");
    dot(pen, place(point), radius, color(point));
  }
}

function light(points, focus, status) {
  Object.assign(state, { lit: points, focus });
  stage.classList.toggle("dimmed", points.length > 0);
  byId("status").textContent = status;
  byId("details").hidden = focus === null;
  drawMarks();
}

function select(points) {
  const size = points.length.toLocaleString("en");
  light(points, null, points.length ? `Rows selected: ${size}. Escape clears them.` : HINT);
}

function focusOn(point, map) {
  const neighbors = neighborsOf(point);
  const rows = neighbors.map((other) => data.rows[other]).join(", ");
  light(neighbors, point, `The true neighbours of row ${data.rows[point]}: ${rows}.`);
  fill(byId("details").querySelector("dl"), [["true neighbours", rows], ...describe(point, map)]);
}

function fill(list, lines) {
  list.replaceChildren(...lines.flatMap(([name, value]) => [element("dt", name), element("dd", value)]));
}

function showTip({ points: [{ pointNumber, curveNumber }] }) {
  const tip = byId("tip");
  const lines = describe(pointNumber, data.maps[curveNumber]);
  const rest = lines.splice(TIP_LINES).length;
  const brief = lines.map(([name, text]) => [name, text.length > 300 ? `${text.slice(0, 300)}…` : text]);
  fill(tip, rest ? [...brief, ["…", `click for ${rest} more`]] : brief);
  tip.hidden = false;
  const corner = stage.getBoundingClientRect();
  const [x, y] = pixelOf(curveNumber, pointNumber);
  const right = corner.left + x + 16;
  const left = right + tip.offsetWidth < innerWidth ? right : right - 32 - tip.offsetWidth;
  tip.style.left = `${Math.max(left, 0)}px`;
  tip.style.top = `${Math.max(Math.min(corner.top + y + 16, innerHeight - tip.offsetHeight), 0)}px`;
}

function finishSelection(event) {
  if (!event?.lassoPoints) return;
  select(event.points.map((point) => point.pointNumber));
  // The marks show the selection in every map, so Plotly's own, in one map, can go.
  Plotly.update(plot, { selectedpoints: [null] }, { selections: [] });
}

function connect() {
  plot.on("plotly_hover", showTip);
  plot.on("plotly_unhover", () => (byId("tip").hidden = true));
  plot.on("plotly_click", ({ points: [at] }) => focusOn(at.pointNumber, data.maps[at.curveNumber]));
  plot.on("plotly_selected", finishSelection);
  for (const name of ["afterplot", "relayout", "relayouting"]) plot.on(`plotly_${name}`, drawMarks);
  plot.on("plotly_relayout", () => show(() => null));
  plot.addEventListener("wheel", () => requestAnimationFrame(drawMarks), { capture: true });
  byId("color").onchange = () => {
    chooseColoring();
    Plotly.restyle(plot, { marker: data.maps.map((_, i) => marker(i)) });
  };
  const modes = ["pan", "zoom", "lasso"];
  for (const mode of modes) {
    byId(mode).onclick = () => {
      for (const other of modes) byId(other).setAttribute("aria-pressed", other === mode);
      Plotly.relayout(plot, { dragmode: mode });
    };
  }
  byId("reset").onclick = () => {
    select([]);
    showAll();
  };
  addEventListener("keydown", (event) => event.key === "Escape" && select([]));
  addEventListener("resize", () => stage.clientWidth && Plotly.relayout(plot, arrange()));
}

async function start() {
  byId("color").append(...menu.map(([name]) => element("option", name)));
  chooseColoring();
  const traces = data.maps.map(({ x, y }, i) => ({
    ...{ type: "scattergl", mode: "markers", hoverinfo: "none", x, y, marker: marker(i) },
    ...{ xaxis: `x${i ? i + 1 : ""}`, yaxis: `y${i ? i + 1 : ""}` },
  }));
  const config = { displayModeBar: false, scrollZoom: true, doubleClick: false, showTips: false };
  await Plotly.newPlot(plot, traces, firstLayout(), config);
  await showAll();
  connect();
  select([]);
  document.body.dataset.ready = "true";
}

start();
