"""UMAP's affinities: how surely each neighbour belongs to a point's neighbourhood."""

import math
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from lowdim.affinity.base import Affinity, AffinityGraph
from lowdim.affinity.supervised import Targets, supervised
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import symmetrized
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for

_BLOCK = 4096  # rows, which bounds a thread's float64 copy
NEWTON_STEPS = 32  # at most, in the search for σ
SUM_TOLERANCE = 1e-4  # a row's weights may exceed their target sum by this share
NARROWEST = 1e3  # σ is at least the mean distance over this, as in umap-learn
LEAST_WEIGHT = 1e-12  # so that an edge stays an edge


@dataclass(frozen=True)
class FuzzyAffinity(Affinity):
    """UMAP's fuzzy simplicial set, weakened between points whose `targets` differ."""

    k: int
    local_connectivity: float = 1.0
    set_op_mix_ratio: float = 1.0  # 1 is the fuzzy union, and 0 the intersection
    targets: Targets | None = None
    target_weight: float = 0.0

    parameter = "n_neighbors"

    def n_neighbors(self, n_points: int) -> int:
        return self.k

    def knn_graph(self, nearest: NearestNeighbors) -> KNN:
        return nearest.knn_graph(self.k, is_wide=True)

    def weights(self, distances: Array, n_points: int) -> Array:
        return smooth_knn(distances, self.local_connectivity)

    def symmetrize(self, graph: Sparse) -> AffinityGraph:
        union, ratio = self._supervised(symmetrized(graph, 1.0, -1.0)), self.set_op_mix_ratio
        if ratio == 1:
            return AffinityGraph(union, union)
        blend = symmetrized(graph, ratio, 1 - 2 * ratio)
        blend.eliminate_zeros()
        return AffinityGraph(self._supervised(blend), union)

    def _supervised(self, graph: Sparse) -> Sparse:
        if self.targets is None:
            return graph
        return supervised(graph, self.targets, self.target_weight)


@singledispatch
def smooth_knn(distances: Any, local_connectivity: float) -> Any:
    """UMAP's directed memberships exp(−(δ − ρ)/σ), from each row's ascending distances δ.

    ρ reaches the nearest neighbours, and σ makes the row sum to log₂(k + 1). UMAP's paper has
    log₂ k, for a k that counts the point itself.
    """
    out = np.empty(distances.shape, np.float32)

    def work(start: int, stop: int) -> None:
        _smooth_knn(distances[start:stop].astype(np.float64), local_connectivity, out[start:stop])

    parallel_for(work, len(out), _BLOCK)
    return out


@jit
def _smooth_knn(distances: Array, local_connectivity: float, out: Array) -> None:
    for i in range(len(distances)):
        row, k, zeros = distances[i], 0, 0
        for distance in row:
            k, zeros = k + (distance < np.inf), zeros + (distance == 0)
        whole, rho = int(local_connectivity), 0.0
        if k > zeros:
            low = row[min(zeros + whole, k) - 1] if whole else 0.0
            rho = low + (local_connectivity - whole) * (row[min(zeros + whole, k - 1)] - low)
        mean = 0.0
        for j in range(k):
            mean += row[j] / k
        # Newton's method on the log of the sum, which is convex in 1/σ and so never overshoots.
        # Where ties alone exceed the target, σ stops at its floor.
        target, rate, steepest = math.log2(k + 1), 0.0, NARROWEST / max(mean, 1e-200)
        for _ in range(NEWTON_STEPS):
            total = slope = 0.0
            for j in range(k):
                excess = max(row[j] - rho, 0.0)
                weight = math.exp(np.float32(-rate * excess))
                out[i, j] = max(weight, LEAST_WEIGHT)
                total, slope = total + weight, slope + weight * excess
            if total <= target * (1 + SUM_TOLERANCE) or slope == 0 or rate == steepest:
                break
            rate = min(rate + math.log(total / target) * total / slope, steepest)
        for j in range(k, len(row)):
            out[i, j] = 0
