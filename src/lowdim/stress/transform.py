"""The out-of-sample extension of MDS, Sammon and SPE: each new row minimises its own stress."""

from functools import partial

import numpy as np

from lowdim.core.types import Array
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.stress.smacof import SIZE, STRESS, pull_one

_MOST_STEPS = 200  # bounds the time for a row that converges slowly
_MOMENTUM = 0.6  # speeds up Guttman steps, and is dropped whenever it overshoots
_TOLERANCE = 1e-10  # a row stops once its squared step is this share of its mean squared distance
_BLOCK_PAIRS = 1 << 16  # enough to be worth a thread


def place_by_stress(fixed: Array, anchors: Array | None, targets: Array, weights: Array) -> Array:
    """Place each row where its distances to some points of the map `fixed` best match `targets`.

    Those points are its row of `anchors`, or all if that is None. An infinite target is missing.
    """
    out, known = np.empty((len(targets), fixed.shape[1])), np.isfinite(targets)
    indices = np.arange(len(fixed))[None] if anchors is None else anchors.astype(np.int64)
    arrays = np.where(known, targets, 0.0).astype(np.float64), np.where(known, weights, 0.0)
    work = partial(_place, np.ascontiguousarray(fixed), indices, *arrays, out)
    parallel_for(work, len(out), _BLOCK_PAIRS // targets.shape[1] + 1)
    return out


@jit
def _place(
    fixed: Array, indices: Array, targets: Array, weights: Array, out: Array, start: int, stop: int
) -> None:
    """Take Guttman steps with momentum for a range of rows, each from its nearest anchor."""
    width, count = fixed.shape[1], targets.shape[1]
    columns, ratios = np.empty((width, count)), np.empty(count)
    sums, speed = np.empty(width + 2), np.empty(width)
    for row in range(start, stop):
        y, nearest, total, last = out[row], 0, 1e-300, np.inf
        for j in range(count):
            for axis in range(width):
                columns[axis, j] = fixed[indices[min(row, len(indices) - 1), j], axis]
            total += weights[row, j]
            if weights[row, j] and (
                targets[row, j] < targets[row, nearest] or not weights[row, nearest]
            ):
                nearest = j
        for axis in range(width):
            y[axis], speed[axis] = columns[axis, nearest], 0
        for _ in range(_MOST_STEPS):
            pull_one(y, columns, targets[row], weights[row], ratios, sums)
            carry, last, squared = _MOMENTUM if sums[STRESS] <= last else 0.0, sums[STRESS], 0.0
            for axis in range(width):
                speed[axis] = carry * speed[axis] + sums[axis] / total
                y[axis] += speed[axis]
                squared += speed[axis] ** 2
            if squared * total <= _TOLERANCE * sums[SIZE]:
                break
