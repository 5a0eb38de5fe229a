"""New rows in a fixed map. Each minimises its own stress, alone."""

from functools import partial

import numpy as np

from lowdim.core.types import Array
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.stress.smacof import pull_one


def place_by_stress(fixed: Array, anchors: Array | None, targets: Array, weights: Array) -> Array:
    """Each row has targets for its own line of anchors, or for all of the fixed points.

    An infinite target is unknown.
    """
    out, known = np.empty((len(targets), fixed.shape[1])), np.isfinite(targets)
    lines = np.arange(len(fixed))[None] if anchors is None else anchors.astype(np.int64)
    arrays = np.where(known, targets, 0.0).astype(np.float64), np.where(known, weights, 0.0)
    work = partial(_place, np.ascontiguousarray(fixed), lines, *arrays, out)
    parallel_for(work, len(out), (1 << 16) // targets.shape[1] + 1)
    return out


@jit
def _place(
    fixed: Array, lines: Array, targets: Array, weights: Array, out: Array, start: int, stop: int
) -> None:
    width, count = fixed.shape[1], targets.shape[1]
    columns, ratios = np.empty((width, count)), np.empty(count)
    sums, speed = np.empty(width + 2), np.empty(width)
    for row in range(start, stop):
        y, nearest, total, last = out[row], 0, 1e-300, np.inf
        for j in range(count):
            for axis in range(width):
                columns[axis, j] = fixed[lines[min(row, len(lines) - 1), j], axis]
            total += weights[row, j]
            if weights[row, j] and (
                targets[row, j] < targets[row, nearest] or not weights[row, nearest]
            ):
                nearest = j
        for axis in range(width):
            y[axis], speed[axis] = columns[axis, nearest], 0
        # Guttman steps with momentum, which is dropped whenever it overshoots.
        for _ in range(200):
            pull_one(y, columns, targets[row], weights[row], ratios, sums)
            carry, last, squared = 0.6 if sums[-2] <= last else 0.0, sums[-2], 0.0
            for axis in range(width):
                speed[axis] = carry * speed[axis] + sums[axis] / total
                y[axis] += speed[axis]
                squared += speed[axis] ** 2
            if squared * total <= 1e-10 * sums[-1]:
                break
