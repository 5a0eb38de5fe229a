"""Exact neighbour lists after a few points were appended, without a new search."""

import numpy as np

from lowdim.data.points import Points
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.topk import TopK

_FEW = 64  # for more points than this, a new search is cheaper than measuring against all


def extend_knn(nearest: KNN, points: Points, k: int) -> KNN:
    """Offer the new points to every earlier list, and every point to the new lists."""
    known, size = len(nearest.indices), len(points)
    if known == size and nearest.indices.shape[1] == k:
        return nearest
    if size - known > _FEW or nearest.indices.shape[1] != k:
        return points.neighbors(k)
    everyone = np.arange(size, dtype=np.int32)
    distances = points.distances(points.batch(everyone[known:]), everyone)
    old, new = (TopK.empty(np.arange(*span), k, size) for span in ((known,), (known, size)))
    old.push_many(nearest.indices, nearest.distances.astype(np.float64))
    old.push_many(
        np.tile(everyone[known:], (known, 1)), np.ascontiguousarray(distances[:, :known].T)
    )
    new.push_many(np.tile(everyone, (size - known, 1)), distances)
    first, second = old.neighbors(), new.neighbors()
    distances = np.r_[first.distances, second.distances].astype(nearest.distances.dtype)
    return KNN(np.r_[first.indices, second.indices], distances)
