// Points into pixels. Rows are counted into a grid and the grid is shaded, so a row costs a few
// additions, and no graphics card is needed.
//
// A pixel takes the colour of one of its rows, so that no blend looks like another class. That is
// the nearest in three dimensions, and otherwise a random one, so that no class hides another.
// Its opacity grows with the logarithm of their number.

const [LEAST_RADIUS, MOST_RADIUS] = [0.8, 4.5];
const ROOM = 0.18; // a dot's radius, as a share of the rows' spacing if they were spread evenly
const SOLID = 1 << 30; // a key holds this bit, then 22 bits of priority, then 8 of the shade
const PEAK_SAMPLE = 4096; // pixels that set the scale of density

let memory = new ArrayBuffer(0); // all maps draw in turn, so they share it

function grids(size) {
  if (memory.byteLength < 16 * size) memory = new ArrayBuffer(16 * size);
  return {
    bins: new Int32Array(memory, 0, 2 * size).fill(0), // each pixel's count and key, side by side
    weights: new Float32Array(memory, 8 * size, size).fill(0),
    keys: new Int32Array(memory, 12 * size, size).fill(0),
  };
}

// Count the rows into `bins`, and return how many lie in view.
function bin(bins, { width, height, pad, ratio }, { points, projection, isDeep, shades, rows }) {
  const [x, y, z] = points;
  const [[a, b, c, d], [e, f, g, h]] = projection
    .slice(0, 2)
    .map((line) => line.map((w) => w * ratio));
  const [p, q, r, s] = projection[2];
  const [stride, size] = [width + 2 * pad, rows ? rows.length : x.length];
  const [low, right, bottom] = [pad / 2, width + 1.5 * pad, height + 1.5 * pad];
  let seen = 0;
  for (let at = 0; at < size; at++) {
    const i = rows ? rows[at] : at;
    const across = a * x[i] + b * y[i] + c * z[i] + d + pad;
    const down = e * x[i] + f * y[i] + g * z[i] + h + pad;
    if (across < low || across >= right || down < low || down >= bottom) continue;
    const priority = isDeep
      ? (p * x[i] + q * y[i] + r * z[i] + s) * 2 ** 22
      : Math.imul(i, 0x9e3779b1) >>> 10;
    const key = (priority << 8) | shades[i];
    const cell = 2 * ((down | 0) * stride + (across | 0));
    bins[cell]++;
    if (key > bins[cell + 1]) bins[cell + 1] = key;
    seen++;
  }
  return seen;
}

// Spread each pixel's rows over a dot with a soft edge.
function spread({ bins, weights, keys }, stride, radius) {
  const taps = [];
  const reach = Math.ceil(radius);
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      const cover = Math.min(radius + 0.5 - Math.hypot(across, down), 1);
      if (cover > 0.05) taps.push([down * stride + across, cover]);
    }
  }
  const offsets = Int32Array.from(taps, ([offset]) => offset);
  const covers = Float32Array.from(taps, ([, cover]) => cover);
  for (let cell = 0; cell < keys.length; cell++) {
    const rows = bins[2 * cell];
    if (!rows) continue;
    for (let tap = 0; tap < offsets.length; tap++) {
      const to = cell + offsets[tap];
      const key = covers[tap] >= 0.5 ? bins[2 * cell + 1] | SOLID : bins[2 * cell + 1];
      weights[to] += rows * covers[tap];
      if (key > keys[to]) keys[to] = key;
    }
  }
}

// The weight that few pixels pass. A heap of equal rows would otherwise leave all else pale.
function peak(weights) {
  const some = [];
  const step = Math.ceil(weights.length / PEAK_SAMPLE / 8) | 1;
  for (let cell = 0; cell < weights.length; cell += step)
    if (weights[cell]) some.push(weights[cell]);
  return Math.max(Float32Array.from(some).sort()[Math.floor(0.99 * some.length)] ?? 0, 3);
}

function shade(image, { weights, keys }, pad, colors) {
  const { width, height } = image;
  const pixels = new Uint32Array(image.data.buffer);
  const depth = Math.log(peak(weights));
  // The opacity of one row, which leaves room for heaps.
  const lone = Math.max(0.9 - 0.11 * depth, 0.42);
  const gain = (1 - lone) / depth;
  for (let line = 0; line < height; line++) {
    for (
      let at = line * width, cell = (line + pad) * (width + 2 * pad) + pad;
      at < (line + 1) * width;
      at++, cell++
    ) {
      const weight = weights[cell];
      if (!weight) continue;
      const opacity = weight <= 1 ? weight * lone : Math.min(lone + gain * Math.log(weight), 1);
      pixels[at] = colors[keys[cell] & 255] | ((255 * opacity) << 24);
    }
  }
}

const littleEndian = (hex) =>
  [1, 3, 5].reduce((sum, at, i) => sum | (parseInt(hex.slice(at, at + 2), 16) << (8 * i)), 0);

// Draw a layer's `rows`, or all, on a new canvas of `width` by `height` CSS pixels.
export function rasterize(layer, width, height, ratio) {
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [width, height].map((side) =>
    Math.max(Math.round(side * ratio), 1),
  );
  const pad = 2 * Math.ceil(MOST_RADIUS * ratio); // for dots that reach in from outside, and out
  const stride = canvas.width + 2 * pad;
  const grid = grids(stride * (canvas.height + 2 * pad));
  const seen = bin(grid.bins, { width: canvas.width, height: canvas.height, pad, ratio }, layer);
  const radius = Math.min(
    Math.max(ROOM * Math.sqrt((width * height) / (seen * layer.crowding)), LEAST_RADIUS),
    MOST_RADIUS,
  );
  spread(grid, stride, radius * ratio);
  const image = new ImageData(canvas.width, canvas.height);
  shade(image, grid, pad, Int32Array.from(layer.colors, littleEndian));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
