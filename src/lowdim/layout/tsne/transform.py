"""New rows in a fixed t-SNE map. Each minimises its own KL divergence, alone."""

from functools import partial
from typing import Any

import numpy as np

from lowdim.core.types import Array
from lowdim.layout.sell import add_scaled, axes_of
from lowdim.layout.tsne.barnes_hut import BarnesHutTree, interaction_list
from lowdim.layout.tsne.student import similarity, widening
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH, load, scratch, splat, store, total

_ANGLE = 0.15
_ROUNDS, _STEPS = 6, 12  # the tree is walked once a round, for a ball that its steps stay near
_STARTS = 8


def tsne_transform(fixed: Array, indices: Array, affinities: Array) -> Array:
    """Minimise −Σ p ln w + ln Σ w, over a row's neighbours and over all points."""
    out = np.empty((len(indices), fixed.shape[1]), np.float32)
    table = np.ascontiguousarray(fixed, np.float32)
    tree = BarnesHutTree.build(table)
    work = partial(_place, axes_of(fixed.shape[1]), tree, table, indices, affinities, out)
    parallel_for(work, len(out), 256 if fixed.shape[1] <= 3 else 16)
    return out.astype(np.float64)


@inlined
def _into_lanes(axes: Any, rows: Array, count: int, lanes: Array) -> None:
    """Transpose rows that end in a mass. Padding has none."""
    for row in range(-(-count // WIDTH) * WIDTH):
        for axis in range(len(axes) + 1):
            lanes[row // WIDTH, axis, row % WIDTH] = rows[row, axis] if row < count else 0


@inlined
def _field(
    axes: Any, y: Array, lanes: Array, count: int, repels: Any, offsets: Array, force: Array
) -> Any:
    """For a pull return Σ m q and write Σ m q (y − x); for a push, Σ m w and Σ m w q (y − x)."""
    weights = splat(0)
    for axis in range(len(axes)):
        store(force, axis * WIDTH, weights)
    for block in range(-(-count // WIDTH)):
        at, squared = block * (len(axes) + 1) * WIDTH, splat(0)
        for axis in range(len(axes)):
            offset = y[axis] - load(lanes, at + axis * WIDTH)
            store(offsets, axis * WIDTH, offset)
            squared += offset * offset
        q = 1 / widening(axes, squared)
        heavy = load(lanes, at + len(axes) * WIDTH) * (similarity(axes, q) if repels else q)
        weights += heavy
        add_scaled(axes, force, offsets, heavy * q if repels else heavy)
    return max(total(weights), np.float32(1e-30))


@inlined
def _best_start(table: Array, line: Array, weights: Array) -> Any:
    """The near neighbour at whose position the row's other neighbours are nearest."""
    best, least = line[0], np.inf
    for candidate in line[:_STARTS]:
        cost = 0.0 if candidate >= 0 else np.inf
        for j in range(len(line)):
            squared = 1.0
            for axis in range(table.shape[1]):
                squared += (table[candidate, axis] - table[line[j], axis]) ** 2
            cost += weights[j] * np.log(squared)
        if cost < least:
            best, least = candidate, cost
    return best


@jit
def _place(
    axes: Any,
    tree: BarnesHutTree,
    table: Array,
    indices: Array,
    affinities: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    width, k = len(axes), indices.shape[1]
    rows = np.empty((len(table) + 64, width + 1), np.float32)
    near = np.empty((k // WIDTH + 1, width + 1, WIDTH), np.float32)
    far = np.empty((len(rows) // WIDTH + 1, width + 1, WIDTH), np.float32)
    offsets, pull, push = scratch(axes), scratch(axes), scratch(axes)
    speed = np.empty(width, np.float32)
    for row in range(start, stop):
        y, first = out[row], _best_start(table, indices[row], affinities[row])
        for axis in range(width):
            y[axis], speed[axis] = table[first, axis], 0
        for j in range(k):
            rows[j, width] = affinities[row, j]
            for axis in range(width):
                rows[j, axis] = table[indices[row, j], axis]
        _into_lanes(axes, rows, k, near)
        for _ in range(_ROUNDS):
            count = interaction_list(axes, tree, y, np.float32(1), np.float32(_ANGLE**2), rows)
            _into_lanes(axes, rows, count, far)
            for _ in range(_STEPS):
                # Σ p q bounds the pull's curvature, so dividing by it gives a safe step.
                stiffness = _field(axes, y, near, k, np.bool_(False), offsets, pull)
                z = _field(axes, y, far, count, np.bool_(True), offsets, push)
                for axis in range(width):
                    at = axis * WIDTH
                    step = (total(load(push, at)) / z - total(load(pull, at))) / stiffness
                    speed[axis] = min(max(0.5 * speed[axis] + 0.5 * step, -0.5), 0.5)
                    y[axis] += speed[axis]
