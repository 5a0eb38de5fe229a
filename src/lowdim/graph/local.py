"""The geometry of each row's neighbourhood, from distances alone, so that any metric serves."""

import numpy as np

from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.neighbors.knn import KNN


def local_grams(points: Points, neighbors: KNN) -> Array:
    """The inner products of the offsets from each row to its neighbours, as (rows, k, k).

    Padding has none. Two neighbours whose distance is unknown count as at right angles.
    """
    indices, (count, k) = neighbors.indices, neighbors.indices.shape
    between = points.space.measure(points.batch(indices.ravel().clip(min=0)), indices.repeat(k, 0))
    squares = np.square(np.where(indices < 0, 0, neighbors.distances), dtype=np.float64)
    between = np.square(between).reshape(count, k, k)
    if points.is_angular:  # half a squared chord, and the chords are Euclidean
        squares, between = np.sqrt(squares), np.sqrt(between)
    grams = (squares[:, :, None] + squares[:, None, :] - between) / 2
    present = indices >= 0
    return np.where(np.isfinite(grams) & present[:, :, None] & present[:, None, :], grams, 0)


def has_true_grams(points: Points) -> bool:
    """Whether those products are sure to be positive semidefinite."""
    return points.is_euclidean or points.is_angular


def neighborhoods_per_block(points: Points, k: int) -> int:
    return int(np.clip((1 << 25) // (k * k * (points.space.rows.shape[1] + 64)), 1, 2048))
