"""Distance rows: the distances from a few points to all points, as fast as the metric allows.

A distance row serves only to rank, so it may hold squared distances.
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
# The distance rows that are computed at once, which trade memory against the cost of a call.
_DIFFERENCE_CELLS = 1 << 18
_PRODUCT_BATCH = 32, 512  # one for each column of the data, within these bounds
_SPARSE_BATCH, _MEASURED_BATCH = 32, 16
# The points that are measured at once: dense ones a cacheful at a time, but at least so many.
_CACHED_CELLS, _MIN_DENSE_POINTS, _OTHER_POINTS = 1 << 15, 64, 4096
_ROUND_OFF_MARGIN = 8  # roundings allowed for, besides a dot product's √width
_CANCELLED = 1e-4  # a sum that falls to this share of its terms has lost digits, and is redone


class DistanceRows(NamedTuple):
    """A way to compute distance rows, with what is needed to recheck inexact ones."""

    compute: Callable[[Array], Array]  # from some points to their distance rows
    batch_size: int  # how many of them at once make that efficient
    # Products are inexact. These settle the comparisons that round-off leaves open.
    round_off: float = 0.0  # as a share of the two squared lengths
    rows: Array = np.empty((0, 0))
    norms: Array = np.empty(0)


def distance_rows(points: Points) -> DistanceRows:
    """Choose the quickest way to compute distance rows among these points."""
    space = points.space
    if isinstance(space, DenseFeatures) and space.metric.ranks_as_euclidean:
        return (_by_differences if space.rows.shape[1] <= _NARROW else _by_products)(space.rows)
    if isinstance(space, SparseFeatures) and space.metric.code != CHEBYSHEV:
        return _by_shared_columns(points, space)
    return _by_measuring(points)


def _by_differences(rows: Array) -> DistanceRows:
    """Squared Euclidean distances, from the differences in each column."""
    columns = np.ascontiguousarray(rows.T, np.float64)

    def compute(which: Array) -> Array:
        out = np.empty((len(which), len(rows)))
        squared_distances(rows[which].astype(np.float64), columns, out)
        return out

    return DistanceRows(compute, max(_DIFFERENCE_CELLS // len(rows), 2))


def _by_products(rows: Array) -> DistanceRows:
    """Squared Euclidean distances from a matrix product, which is fast but inexact."""
    norms, width = np.einsum("ij,ij->i", rows, rows), rows.shape[1]

    def compute(which: Array) -> Array:
        out = rows[which] @ rows.T
        _add_norms(out, norms[which], norms)
        return out

    round_off = float((width**0.5 + _ROUND_OFF_MARGIN) * np.finfo(rows.dtype).eps)
    return DistanceRows(compute, int(np.clip(width, *_PRODUCT_BATCH)), round_off, rows, norms)


def _by_shared_columns(points: Points, space: SparseFeatures) -> DistanceRows:
    """Distances between sparse rows, through an inverted index."""
    index = InvertedIndex.fit(space, np.random.default_rng(0))

    def compute(which: Array) -> Array:
        out = np.empty((len(which), len(points)))
        _scan_inverted_lists(index, csr_arrays(space.rows), which, out)
        query, point = np.nonzero(out < 0)
        candidates = point.astype(np.int32)[:, None]
        out[query, point] = space.measure(points.batch(which[query]), candidates)[:, 0]
        return out

    return DistanceRows(compute, _SPARSE_BATCH)


def _by_measuring(points: Points) -> DistanceRows:
    """Distances under any metric, measured pair by pair."""
    step = _OTHER_POINTS
    if isinstance(points.space, DenseFeatures):
        step = max(_CACHED_CELLS // points.space.rows.shape[1], _MIN_DENSE_POINTS)
    pieces = np.array_split(np.arange(len(points)), -(-len(points) // step))

    def compute(which: Array) -> Array:
        batch = points.batch(which)
        return np.hstack([measure_all(points.space, batch, piece) for piece in pieces])

    return DistanceRows(compute, _MEASURED_BATCH)


@jit
def squared_distances(queries: Array, columns: Array, out: Array) -> None:
    """Squared distances from each query to each point. `columns` holds the points transposed."""
    for r in range(len(out)):
        distances = out[r]
        for c in range(len(columns)):
            column, own = columns[c], queries[r, c]
            for j in range(len(distances)):
                difference = column[j] - own
                distances[j] = (
                    distances[j] + difference * difference if c else difference * difference
                )


@jit
def _add_norms(products: Array, own: Array, norms: Array) -> None:
    """Turn dot products into squared distances, in place."""
    for r in range(len(products)):
        distances, norm = products[r], own[r]
        for j in range(len(distances)):
            distances[j] = norm + norms[j] - (distances[j] + distances[j])


@jit
def _scan_inverted_lists(index: InvertedIndex, rows: Any, which: Array, out: Array) -> None:
    """Write the distance rows of the sparse points `which`, with -1 where a sum cancels.

    It starts from each point's sums against zero, and corrects them in shared columns.
    """
    code, p, (starts, points, values), sums, _, _ = index
    for r in range(len(which)):
        first = second = 0.0
        totals = sums.copy()
        for entry in range(rows.indptr[which[r]], rows.indptr[which[r] + 1]):
            x, column = rows.data[entry], rows.indices[entry]
            alone = terms(code, p, x, 0.0)
            first, second = first + alone[0], second + alone[1]
            for at in range(starts[column], starts[column + 1]):
                shared, other = terms(code, p, x, values[at]), terms(code, p, 0.0, values[at])
                totals[points[at], 0] += shared[0] - alone[0] - other[0]
                totals[points[at], 1] += shared[1] - alone[1] - other[1]
        for j in range(len(sums)):
            a, b = first + totals[j, 0], second + totals[j, 1]
            out[r, j] = finish(code, p, a, b) if a > _CANCELLED * (first + sums[j, 0]) else -1
