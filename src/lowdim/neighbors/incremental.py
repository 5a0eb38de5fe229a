"""Incremental kNN: the graph after a few points were appended, without a new search."""

from dataclasses import replace

import numpy as np

from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.topk import TopK

_FEW = 64  # for more points than this, a new search is cheaper than measuring against all


def extend_knn(earlier: KNN, nearest: NearestNeighbors, k: int) -> KNN:
    """The kNN graph of all points, from the `earlier` graph of the first ones.

    The new points are candidates for every earlier row, and all points for the new rows.
    """
    points = nearest.points
    known, size = len(earlier.indices), len(points)
    if known == size and earlier.k == k:
        return earlier
    if size - known > _FEW or earlier.k != k:
        return nearest.knn_graph(k)
    all_points = np.arange(size, dtype=np.int32)
    distances = points.distances(points.batch(all_points[known:]), all_points)
    old, new = (TopK.empty(np.arange(*span), k, size) for span in ((known,), (known, size)))
    old.push_many(earlier.indices, earlier.distances.astype(np.float64))
    old.push_many(
        np.tile(all_points[known:], (known, 1)), np.ascontiguousarray(distances[:, :known].T)
    )
    new.push_many(np.tile(all_points, (size - known, 1)), distances)
    first, second = old.neighbors(), new.neighbors()
    distances = np.r_[first.distances, second.distances].astype(earlier.distances.dtype)
    indices = np.r_[first.indices, second.indices]
    return nearest.related(replace(earlier, indices=indices, distances=distances))
