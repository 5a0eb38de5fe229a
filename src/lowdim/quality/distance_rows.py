"""Lines: the distances from a few rows to all points, as fast as the metric allows.

A line serves only to rank, so it may hold squared distances.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.matrices import csr_arrays
from lowdim.core.types import Array
from lowdim.data.metrics import CHEBYSHEV, finish, terms
from lowdim.data.points import Points
from lowdim.data.spaces.base import measure_all
from lowdim.data.spaces.features import DenseFeatures, SparseFeatures
from lowdim.neighbors.ann.inverted import InvertedIndex
from lowdim.runtime.jit import jit

_NARROW = 4  # up to so many columns, differences are quicker than products


class DistanceRows(NamedTuple):
    compute: Callable[[Array], Array]  # from some points to their lines
    height: int  # how many lines at once make that efficient
    # Products are inexact. These settle the comparisons that round-off leaves open.
    round_off: float = 0.0  # as a share of the two squared lengths
    rows: Array = np.empty((0, 0))
    norms: Array = np.empty(0)


def distance_rows(points: Points) -> DistanceRows:
    space = points.space
    if isinstance(space, DenseFeatures) and space.metric.ranks_as_euclidean:
        return (_by_differences if space.rows.shape[1] <= _NARROW else _by_products)(space.rows)
    if isinstance(space, SparseFeatures) and space.metric.code != CHEBYSHEV:
        return _by_shared_columns(points, space)
    return _by_measuring(points)


def _by_differences(rows: Array) -> DistanceRows:
    columns = np.ascontiguousarray(rows.T, np.float64)

    def lines(which: Array) -> Array:
        out = np.empty((len(which), len(rows)))
        square_gaps(rows[which].astype(np.float64), columns, out)
        return out

    return DistanceRows(lines, max((1 << 18) // len(rows), 2))


def _by_products(rows: Array) -> DistanceRows:
    norms, width = np.einsum("ij,ij->i", rows, rows), rows.shape[1]

    def lines(which: Array) -> Array:
        out = rows[which] @ rows.T
        _add_norms(out, norms[which], norms)
        return out

    round_off = float((width**0.5 + 8) * np.finfo(rows.dtype).eps)
    return DistanceRows(lines, int(np.clip(width, 32, 512)), round_off, rows, norms)


def _by_shared_columns(points: Points, space: SparseFeatures) -> DistanceRows:
    index = InvertedIndex.fit(space, np.random.default_rng(0))

    def lines(which: Array) -> Array:
        out = np.empty((len(which), len(points)))
        _walk_lists(index, csr_arrays(space.rows), which, out)
        line, point = np.nonzero(out < 0)
        candidates = point.astype(np.int32)[:, None]
        out[line, point] = space.measure(points.batch(which[line]), candidates)[:, 0]
        return out

    return DistanceRows(lines, 32)


def _by_measuring(points: Points) -> DistanceRows:
    # Dense points are met a cacheful at a time.
    dense = isinstance(points.space, DenseFeatures)
    step = max((1 << 15) // points.space.rows.shape[1], 64) if dense else 4096
    pieces = np.array_split(np.arange(len(points)), -(-len(points) // step))

    def lines(which: Array) -> Array:
        batch = points.batch(which)
        return np.hstack([measure_all(points.space, batch, piece) for piece in pieces])

    return DistanceRows(lines, 16)


@jit
def square_gaps(queries: Array, columns: Array, out: Array) -> None:
    """Squared distances from each query to each point. `columns` holds the points transposed."""
    for r in range(len(out)):
        line = out[r]
        for c in range(len(columns)):
            column, own = columns[c], queries[r, c]
            for j in range(len(line)):
                gap = column[j] - own
                line[j] = line[j] + gap * gap if c else gap * gap


@jit
def _add_norms(products: Array, own: Array, norms: Array) -> None:
    for r in range(len(products)):
        line, norm = products[r], own[r]
        for j in range(len(line)):
            line[j] = norm + norms[j] - (line[j] + line[j])


@jit
def _walk_lists(index: InvertedIndex, rows: Any, which: Array, out: Array) -> None:
    """Start from the sums against zero, and correct them in shared columns. -1 if they cancel."""
    code, p, (starts, points, values), sums, _, _ = index
    for r in range(len(which)):
        first = second = 0.0
        totals = sums.copy()
        for entry in range(rows[0][which[r]], rows[0][which[r] + 1]):
            x, column = rows[2][entry], rows[1][entry]
            alone = terms(code, p, x, 0.0)
            first, second = first + alone[0], second + alone[1]
            for at in range(starts[column], starts[column + 1]):
                shared, other = terms(code, p, x, values[at]), terms(code, p, 0.0, values[at])
                totals[points[at], 0] += shared[0] - alone[0] - other[0]
                totals[points[at], 1] += shared[1] - alone[1] - other[1]
        for j in range(len(sums)):
            a, b = first + totals[j, 0], second + totals[j, 1]
            out[r, j] = finish(code, p, a, b) if a > 1e-4 * (first + sums[j, 0]) else -1
