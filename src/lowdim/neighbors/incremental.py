"""Incremental kNN: the graph after a few points were appended, without a new search."""

from dataclasses import replace

import numpy as np

from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.topk import TopK

_FEW = 64  # for more points than this, a new search is cheaper than measuring against all
_CROWDED = 0.3  # of a point's neighbours, if so many are new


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


def grow_knn(earlier: KNN, nearest: NearestNeighbors) -> KNN:
    """An approximate kNN graph of all points, for about the cost of searching for the new ones.

    An earlier point learns of the new ones that list it. If many do, it is searched for again, as
    there will be others that it should list and that do not list it.
    """
    points, k = nearest.points, earlier.k
    known, size = len(earlier.indices), len(points)
    new = nearest.query(points.batch(np.arange(known, size)), k)
    heads, slots = np.nonzero((new.indices >= 0) & (new.indices < known))
    tails, distances = new.indices[heads, slots], new.distances[heads, slots]
    order = np.lexsort((distances, tails))
    order = order[distances[order] < earlier.distances[tails[order], -1]]
    listed, firsts, counts = np.unique(tails[order], return_index=True, return_counts=True)
    is_crowded = counts >= _CROWDED * k

    ranks = np.arange(counts[~is_crowded].max(initial=1))
    entries = order[np.minimum(firsts[:, None] + ranks, len(order) - 1)]
    best = TopK.empty(listed, k, size)
    best.push_many(earlier.indices[listed], earlier.distances[listed].astype(np.float64))
    best.push_many(
        (known + heads[entries]).astype(np.int32),
        np.where(ranks < counts[:, None], distances[entries].astype(np.float64), np.inf),
    )
    grown = KNN(
        np.r_[earlier.indices, new.indices].astype(np.int32),
        np.r_[earlier.distances, new.distances],
        np.nan,
        new.search,
    ).overwritten(listed, best.neighbors())
    if not (crowded := listed[is_crowded]).size:
        return grown
    return grown.overwritten(crowded, nearest.query(points.batch(crowded), k))
