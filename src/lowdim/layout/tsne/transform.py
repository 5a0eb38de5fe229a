"""t-SNE's out-of-sample extension: each new row minimises its own KL divergence, alone."""

from functools import partial
from typing import Any

import numpy as np

from lowdim.core.types import Array
from lowdim.layout.fixed import FixedMap
from lowdim.layout.sell import add_scaled, static_axes
from lowdim.layout.tsne.barnes_hut import (
    MOST_PRUNED_DIMENSIONS,
    SPARE_SOURCES,
    BarnesHutTree,
    interaction_list,
)
from lowdim.layout.tsne.student import Student, inverse_q, similarity
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH, load, scratch, splat, store, total

ANGLE = 0.15  # Barnes–Hut's θ; a narrower one gives a truer push from more sources
ROUNDS, STEPS = 6, 12  # the tree is walked once a round, for a ball that its steps stay near
REACH = 1  # that ball's radius
CANDIDATES = 8  # the nearest neighbours, whose positions are tried as a row's initialisation
MOMENTUM = 0.5  # the old speed and the new step weigh the same
LONGEST_STEP = 0.5  # along each axis, so that a row stays near that ball
_BLOCK, _UNPRUNED_BLOCK = 256, 16  # rows; fewer where each meets nearly every point


def tsne_transform(fixed: FixedMap, indices: Array, affinities: Array, student: Student) -> Array:
    """Place each row by minimising −Σ p ln w over its neighbours, plus ln Σ w over all points."""
    width = fixed.table.shape[1]
    out, given = np.empty((len(indices), width), np.float32), (fixed.tree, fixed.table, indices)
    work = partial(_place, static_axes(width), student, *given, affinities, out)
    is_pruned = width <= MOST_PRUNED_DIMENSIONS
    parallel_for(work, len(out), _BLOCK if is_pruned else _UNPRUNED_BLOCK)
    return out.astype(np.float64)


@inlined
def _into_slices(axes: Any, rows: Array, count: int, slices: Array) -> None:
    """Copy `count` rows, each of coordinates and a mass, into slices. Padding has no mass."""
    for row in range(-(-count // WIDTH) * WIDTH):
        for axis in range(len(axes) + 1):
            slices[row // WIDTH, axis, row % WIDTH] = rows[row, axis] if row < count else 0


@inlined
def _field(
    axes: Any,
    student: Student,
    y: Array,
    slices: Array,
    count: int,
    repels: Any,
    offsets: Array,
    force: Array,
) -> Any:
    """The force on a row at y from the masses m in `slices`, as lanes that are yet to be summed.

    For a pull, write Σ m q (y − x) and return Σ m q. For a push, Σ m w q (y − x) and Σ m w.
    """
    weights = splat(0)
    for axis in range(len(axes)):
        store(force, axis * WIDTH, weights)
    for slice_id in range(-(-count // WIDTH)):
        at, squared = slice_id * (len(axes) + 1) * WIDTH, splat(0)
        for axis in range(len(axes)):
            offset = y[axis] - load(slices, at + axis * WIDTH)
            store(offsets, axis * WIDTH, offset)
            squared += offset * offset
        q = 1 / inverse_q(student, squared)
        weighted = load(slices, at + len(axes) * WIDTH) * (
            similarity(axes, student, q) if repels else q
        )
        weights += weighted
        add_scaled(axes, force, offsets, weighted * q if repels else weighted)
    return max(total(weights), np.float32(1e-30))


@inlined
def _best_neighbor(table: Array, neighbors: Array, weights: Array) -> Any:
    """The near neighbour at whose position the row's other neighbours are nearest."""
    best, least = neighbors[0], np.inf
    for candidate in neighbors[:CANDIDATES]:
        cost = 0.0 if candidate >= 0 else np.inf
        for j in range(len(neighbors)):
            squared = 1.0
            for axis in range(table.shape[1]):
                squared += (table[candidate, axis] - table[neighbors[j], axis]) ** 2
            cost += weights[j] * np.log(squared)
        if cost < least:
            best, least = candidate, cost
    return best


@jit
def _place(
    axes: Any,
    student: Student,
    tree: BarnesHutTree,
    table: Array,
    indices: Array,
    affinities: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Descend a range of rows from their best neighbours' positions, into `out`."""
    width, k = len(axes), indices.shape[1]
    rows = np.empty((len(table) + SPARE_SOURCES, width + 1), np.float32)
    near = np.empty((k // WIDTH + 1, width + 1, WIDTH), np.float32)
    far = np.empty((len(rows) // WIDTH + 1, width + 1, WIDTH), np.float32)
    offsets, pull, push = scratch(axes), scratch(axes), scratch(axes)
    speed = np.empty(width, np.float32)
    for row in range(start, stop):
        y, first = out[row], _best_neighbor(table, indices[row], affinities[row])
        for axis in range(width):
            y[axis], speed[axis] = table[first, axis], 0
        for j in range(k):
            rows[j, width] = affinities[row, j]
            for axis in range(width):
                rows[j, axis] = table[indices[row, j], axis]
        _into_slices(axes, rows, k, near)
        for _ in range(ROUNDS):
            count = interaction_list(axes, tree, y, np.float32(REACH), np.float32(ANGLE**2), rows)
            _into_slices(axes, rows, count, far)
            for _ in range(STEPS):
                # Σ p q bounds the pull's curvature, so dividing by it gives a safe step.
                stiffness = _field(axes, student, y, near, k, np.bool_(False), offsets, pull)
                z = _field(axes, student, y, far, count, np.bool_(True), offsets, push)
                for axis in range(width):
                    at = axis * WIDTH
                    step = (total(load(push, at)) / z - total(load(pull, at))) / stiffness
                    blend = MOMENTUM * speed[axis] + (1 - MOMENTUM) * step
                    speed[axis] = min(max(blend, -LONGEST_STEP), LONGEST_STEP)
                    y[axis] += speed[axis]
