"""PaCMAP's near pairs: the neighbours that are nearest for the density at both of their ends."""

from dataclasses import dataclass

import numpy as np

from lowdim.affinity.base import Affinity, AffinityGraph
from lowdim.core.errors import warn
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.edges import symmetrized
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.runtime.parallel import parallel_for

# Neighbours beyond k among which the k are chosen. The paper's 50 make the search a third longer,
# and the maps no better.
_EXTRA_CANDIDATES = 20
_SCALE_FROM, _SCALE_TO = 3, 6  # a point's scale is its mean distance to the 4th to 6th neighbour
_EDGE_BYTES = 24  # a candidate is dropped before the layout, so it takes only what the search does
_BLOCK = 4096  # rows, which bounds a thread's float64 copy


@dataclass(frozen=True)
class ScaledAffinity(Affinity):
    """A weight of 1 for each of the k neighbours j of i with the least δ² / (σᵢ σⱼ)."""

    k: int
    partners: float  # of all three kinds, for each neighbour

    parameter = "n_neighbors"

    def n_neighbors(self, n_points: int) -> int:
        """k, or fewer if so few points could not give each one all of its partners."""
        return max(min(self.k, int((n_points - 1) / self.partners)), 1)

    def n_searched(self, n_points: int) -> int:
        return self.n_neighbors(n_points) + _EXTRA_CANDIDATES

    def knn_graph(self, nearest: NearestNeighbors) -> KNN:
        size = len(nearest.points)
        if (k := self.n_neighbors(size)) < self.k:
            warn(f"n_neighbors={self.k} was lowered to {k}: X has {size} distinct rows.")
        count = min(k + _EXTRA_CANDIDATES, nearest.given.k if nearest.given else size - 1)
        if count <= k:
            return nearest.knn_graph(k, is_wide=True)
        return nearest.knn_graph(count, None, _EDGE_BYTES, is_wide=True)

    def chosen(self, found: KNN, points: Points) -> KNN:
        k = self.n_neighbors(len(points))
        return _least_scaled(found, k, points.is_squared) if found.k > k else found

    def weights(self, distances: Array, n_points: int) -> Array:
        return np.isfinite(distances).astype(np.float32)

    def symmetrize(self, graph: Sparse) -> AffinityGraph:
        both = symmetrized(graph, 1.0)  # a mutual pair counts twice
        return AffinityGraph(both, both)


def _least_scaled(found: KNN, k: int, is_squared: bool) -> KNN:
    """Each point's k candidates of least scaled distance, nearest first."""
    power = 0.5 if is_squared else 1
    ranks = found.distances[:, min(_SCALE_FROM, found.k - 1) : _SCALE_TO].astype(np.float64)
    # A point with too few neighbours takes its farthest.
    lacking = np.isinf(ranks[:, -1])
    ranks[lacking] = np.minimum(ranks[lacking], found.rows(lacking).kth_distance[:, None])
    scales = np.maximum((ranks**power).mean(axis=1), np.finfo(np.float32).tiny)
    shape = len(scales), k
    indices, distances = np.empty(shape, np.int32), np.empty(shape, found.distances.dtype)

    def choose(start: int, stop: int) -> None:
        block = found.rows(slice(start, stop))
        # A point's own scale is common to all its candidates.
        scaled = block.distances.astype(np.float64) ** (2 * power) / scales[block.indices]
        kept = np.sort(np.argsort(scaled, axis=1, kind="stable")[:, :k], axis=1)
        indices[start:stop] = np.take_along_axis(block.indices, kept, axis=1)
        distances[start:stop] = np.take_along_axis(block.distances, kept, axis=1)

    parallel_for(choose, len(scales), _BLOCK)
    return KNN(indices, distances, found.recall, found.search)
