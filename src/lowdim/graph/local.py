"""The geometry of each row's neighbourhood, from distances alone, so that any metric serves."""

import numpy as np

from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.neighbors.knn import KNN

_BLOCK_PRODUCTS = 1 << 25  # the work in a block of Gram matrices, which also bounds its memory
_PAIR_OVERHEAD = 64  # what a pair of neighbours costs besides its distance, in columns
_MOST_BLOCK_ROWS = 2048  # so that small neighbourhoods still divide among threads


def local_grams(points: Points, neighbors: KNN) -> Array:
    """The Gram matrix of the offsets from each row to its neighbours, as (rows, k, k).

    Padding gives zeros. Two neighbours whose distance is missing count as at right angles.
    """
    indices, (count, k) = neighbors.indices, neighbors.indices.shape
    between = points.space.measure(points.batch(indices.ravel().clip(min=0)), indices.repeat(k, 0))
    squares = np.square(np.where(indices < 0, 0, neighbors.distances), dtype=np.float64)
    between = np.square(between).reshape(count, k, k)
    if points.is_squared:  # half a squared chord, and the chords are Euclidean
        squares, between = np.sqrt(squares), np.sqrt(between)
    grams = (squares[:, :, None] + squares[:, None, :] - between) / 2
    present = indices >= 0
    return np.where(np.isfinite(grams) & present[:, :, None] & present[:, None, :], grams, 0)


def has_true_grams(points: Points) -> bool:
    """Whether the local Gram matrices are sure to be positive semidefinite."""
    return points.is_euclidean or points.is_squared


def neighborhoods_per_block(points: Points, k: int) -> int:
    """The number of rows whose Gram matrices one thread takes at a time."""
    row_products = k * k * (points.space.rows.shape[1] + _PAIR_OVERHEAD)
    return int(np.clip(_BLOCK_PRODUCTS // row_products, 1, _MOST_BLOCK_ROWS))
