"""Converting neighbour lists between all rows, which users see, and distinct points."""

import numpy as np

from lowdim.core.types import Array
from lowdim.data.duplicates import UniqueRows
from lowdim.neighbors.knn import KNN
from lowdim.runtime.jit import jit


def among_rows(found: KNN, unique: UniqueRows, k: int, for_points: bool) -> KNN:
    """Expand neighbours from points to rows, listing every copy of each.

    With `for_points` the queries are the fitted rows, whose own copies come first, at distance 0.
    """
    if len(unique.index) == len(unique.inverse):
        return found
    rows = np.argsort(unique.inverse, kind="stable")
    bounds = np.r_[0, np.cumsum(unique.counts)]
    if for_points:
        own = np.arange(len(unique.index), dtype=np.int32)[:, None]
        points = np.hstack([own, found.indices])[unique.inverse]
        lengths = np.pad(found.distances, ((0, 0), (1, 0)))[unique.inverse]
        rotations = np.argsort(rows) - bounds[unique.inverse]
    else:
        points, lengths, rotations = (
            found.indices,
            found.distances,
            np.zeros(len(found.indices), int),
        )
    indices, distances = np.full((len(points), k), -1, np.int32), np.full((len(points), k), np.inf)
    _expand(points, lengths, rows, bounds, rotations, for_points, indices, distances)
    return KNN(indices, distances, found.recall)


def among_points(indices: Array, distances: Array, unique: UniqueRows) -> tuple[Array, Array]:
    """Reduce a graph over rows to one over points: each one's first row, without repeats."""
    if len(unique.index) == len(unique.inverse):
        return indices, distances
    indices, distances = indices[unique.index], distances[unique.index]
    return tidy(np.where(indices < 0, -1, unique.inverse[indices]), distances)


def tidy(indices: Array, distances: Array) -> tuple[Array, Array]:
    """Sort each neighbour list by distance, and turn the row itself and repeats into padding."""
    order = np.lexsort((distances, indices))
    indices, distances = (np.take_along_axis(a, order, 1) for a in (indices, distances))
    unwanted = (indices < 0) | (indices == np.arange(len(indices))[:, None])
    unwanted[:, 1:] |= indices[:, 1:] == indices[:, :-1]
    distances = np.where(unwanted, np.inf, distances)
    order = np.lexsort((order, distances))  # ties stay in the order given
    indices, distances = (np.take_along_axis(a, order, 1) for a in (indices, distances))
    return np.where(np.isinf(distances), -1, indices).astype(np.int32), distances


@jit
def _expand(
    points: Array,
    lengths: Array,
    rows: Array,
    bounds: Array,
    rotations: Array,
    skip_own: bool,
    indices: Array,
    distances: Array,
) -> None:
    """Write the copies of each row's neighbours, until its list is full.

    A row starts on each point's copies at its own rotation, so that no copy becomes a hub.
    """
    for row in range(len(points)):
        filled = 0
        for rank in range(points.shape[1]):
            point = points[row, rank]
            copies = bounds[point + 1] - bounds[point] if point >= 0 else 0
            for step in range(int(skip_own and rank == 0), copies):
                if filled == indices.shape[1]:
                    break
                indices[row, filled] = rows[bounds[point] + (rotations[row] + step) % copies]
                distances[row, filled] = lengths[row, rank]
                filled += 1
