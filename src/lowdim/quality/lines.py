"""Lines: the distances from a few rows to all points, as fast as the metric allows.

A line serves only to rank, so it may hold squared distances.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lowdim.core.kernels import kernel
from lowdim.core.types import Array
from lowdim.neighbors.features import DenseFeatures, SparseFeatures
from lowdim.neighbors.metrics import COSINE, EUCLIDEAN
from lowdim.neighbors.points import Points
from lowdim.neighbors.space import measure_all

_NARROW = 4  # up to so many columns, differences are quicker than products


class Lines(NamedTuple):
    of: Callable[[Array], Array]  # from some points to their lines
    height: int  # how many lines at once make that efficient
    # Products are inexact. These settle the comparisons that round-off leaves open.
    round_off: float = 0.0  # as a share of the two squared lengths
    rows: Array = np.empty((0, 0))
    norms: Array = np.empty(0)


def lines_of(points: Points) -> Lines:
    space = points.space
    if isinstance(space, DenseFeatures) and space.metric.ranks_as_euclidean:
        return (_by_differences if space.rows.shape[1] <= _NARROW else _by_products)(space.rows)
    if isinstance(space, SparseFeatures) and space.metric.code in (EUCLIDEAN, COSINE):
        return _by_sparse_products(points, space)
    return _by_measuring(points)


def _by_differences(rows: Array) -> Lines:
    columns = np.ascontiguousarray(rows.T, np.float64)

    def lines(which: Array) -> Array:
        out = np.empty((len(which), len(rows)))
        square_gaps(rows[which].astype(np.float64), columns, out)
        return out

    return Lines(lines, max((1 << 18) // len(rows), 2))


def _by_products(rows: Array) -> Lines:
    norms, width = np.einsum("ij,ij->i", rows, rows), rows.shape[1]

    def lines(which: Array) -> Array:
        out = rows[which] @ rows.T
        _add_norms(out, norms[which], norms)
        return out

    round_off = float((width**0.5 + 8) * np.finfo(rows.dtype).eps)
    return Lines(lines, int(np.clip(width, 32, 512)), round_off, rows, norms)


def _by_sparse_products(points: Points, space: SparseFeatures) -> Lines:
    norms, columns = space.rows.power(2).sum(axis=1), space.rows.T.tocsr()

    def lines(which: Array) -> Array:
        out = (space.rows[which] @ columns).toarray(order="C")
        _add_norms(out, norms[which], norms)
        line, point = np.nonzero(out < 1e-4 * norms[which, None])  # where products cancel
        direct = space.measure(points.batch(which[line]), point.astype(np.int32)[:, None])[:, 0]
        out[line, point] = direct**2 if space.metric.code == EUCLIDEAN else direct
        return out

    return Lines(lines, 32)


def _by_measuring(points: Points) -> Lines:
    # Dense points are met a cacheful at a time.
    dense = isinstance(points.space, DenseFeatures)
    step = max((1 << 15) // points.space.rows.shape[1], 64) if dense else 4096
    parts = np.array_split(np.arange(len(points)), -(-len(points) // step))

    def lines(which: Array) -> Array:
        batch = points.batch(which)
        return np.hstack([measure_all(points.space, batch, part) for part in parts])

    return Lines(lines, 16)


@kernel
def square_gaps(queries: Array, columns: Array, out: Array) -> None:
    """Squared distances from each query to each point. `columns` holds the points transposed."""
    for r in range(len(out)):
        line = out[r]
        for c in range(len(columns)):
            column, own = columns[c], queries[r, c]
            for j in range(len(line)):
                gap = column[j] - own
                line[j] = line[j] + gap * gap if c else gap * gap


@kernel
def _add_norms(products: Array, own: Array, norms: Array) -> None:
    for r in range(len(products)):
        line, norm = products[r], own[r]
        for j in range(len(line)):
            line[j] = norm + norms[j] - (line[j] + line[j])
