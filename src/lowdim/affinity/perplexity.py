"""t-SNE's affinities: a Gaussian around each point, as wide as the perplexity asks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from lowdim.affinity.base import Affinity, AffinityGraph
from lowdim.affinity.thinning import thinned
from lowdim.core.errors import ParameterError, warn
from lowdim.core.sampling import evenly
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.graph.edges import symmetrized
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.runtime.jit import jit
from lowdim.runtime.memory import require_memory
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.intrinsics import WIDTH
from lowdim.runtime.simd.vector import exp, load, minimum, splat, store, total

_NEIGHBORS_PER_PERPLEXITY = 3  # beyond so many a Gaussian has next to no weight left
# The nearest of a row's neighbours, as many as its perplexity, have most of its weight. Among
# themselves they have about this share of that perplexity.
_ABRIDGED_SHARE = 0.6
_LEAST_ABRIDGED = 30  # neighbours, so that a low perplexity keeps all of its own
THINNED_ABOVE = 100_000  # points, beyond which light edges are sampled
_EDGE_BYTES = 28  # an edge in both directions, and again in the optimiser's order
_THINNED_EDGE_BYTES = 19  # fewer than half of them are kept
_PAIR_BYTES = 40  # the same for all pairs, with their float64 distances
_CHECKED_ROWS = 1024  # a sample that shows how many neighbours a given graph holds
_BLOCK_CELLS = 1 << 18  # distances, which bounds a thread's float64 copy

# The search for log β, where β multiplies squared distances that are scaled to a mean of 1
LEAST_LOG_BETA, MOST_LOG_BETA = -20.0, 70.0  # from equal weights to the nearest alone
NEWTON_STEPS = 64  # at most; enough for bisection alone to close that bracket
LONGEST_STEP = 3.0  # where the entropy is nearly flat, Newton's step would overshoot
TOLERANCE = 1e-5  # of the entropy and of the bracket, which float32 sums can still resolve
LEAST_AFFINITY = 1e-12  # keeps products of affinities clear of slow subnormal floats


@dataclass(frozen=True)
class PerplexityAffinity(Affinity):
    """t-SNE's joint probabilities P, which sum to 1. Several perplexities are averaged."""

    perplexities: tuple[float, ...]
    uses_all_pairs: bool = False
    k: int | None = None  # the number of neighbours, unless it follows from the perplexities

    parameter = "perplexity"

    def usable(self, n_points: int) -> tuple[float, ...]:
        """The perplexities, lowered where over half the points would be about equally near."""
        others = n_points - 1
        lowered = max(others / _NEIGHBORS_PER_PERPLEXITY, 1.0)
        return tuple(one if one <= others / 2 else lowered for one in self.perplexities)

    def n_neighbors(self, n_points: int) -> int:
        return self.k or math.ceil(_NEIGHBORS_PER_PERPLEXITY * max(self.usable(n_points)))

    def abridged(self, n_points: int) -> "PerplexityAffinity":
        usable = self.usable(n_points)
        k = min(self.n_neighbors(n_points), max(math.ceil(max(usable)), _LEAST_ABRIDGED))
        return PerplexityAffinity(tuple(min(one, _ABRIDGED_SHARE * k) for one in usable), k=k)

    def knn_graph(self, nearest: NearestNeighbors) -> KNN:
        size = len(nearest.points)
        if (usable := self.usable(size)) != self.perplexities:
            asked, lowered = max(zip(self.perplexities, usable, strict=True))
            warn(f"perplexity={asked:g} was lowered to {lowered:.3g}: X has {size} distinct rows.")
        if self.uses_all_pairs:
            return _all_pairs(nearest.points)
        wanted = min(self.n_neighbors(size), size - 1)
        edge_bytes = _THINNED_EDGE_BYTES if _is_thinned(size, wanted) else _EDGE_BYTES
        found = nearest.knn_graph(wanted, None, edge_bytes, is_wide=True, with_unrelated=True)
        _check_enough(found, max(usable), wanted)
        return nearest.related(found)

    def weights(self, distances: Array, n_points: int) -> Array:
        return conditionals(distances, self.usable(n_points))

    def graph(self, indices: Array, weights: Array) -> Sparse:
        # A card has the bandwidth for all edges.
        if isinstance(weights, np.ndarray) and _is_thinned(*indices.shape):
            return thinned(indices, weights)
        return super().graph(indices, weights)

    def symmetrize(self, graph: Sparse) -> AffinityGraph:
        P = symmetrized(graph, 0.5 / (int(np.count_nonzero(np.diff(graph.indptr))) or 1))
        return AffinityGraph(P, P)


def _is_thinned(size: int, k: int) -> bool:
    return size > THINNED_ABOVE and k > _LEAST_ABRIDGED


def _all_pairs(points: Points) -> KNN:
    """A kNN graph in which each point lists every other, in the points' order."""
    work = f"method='exact' on {len(points):,} rows"
    require_memory(_PAIR_BYTES * len(points) ** 2, work, "Use method='auto'.")
    everyone = np.arange(len(points), dtype=np.int32)
    distances = points.distances(points.batch(), everyone)
    np.fill_diagonal(distances, np.inf)
    found = KNN(np.where(np.isinf(distances), np.int32(-1), everyone), distances)
    return found.noting(method="exact", index="brute_force")


def _check_enough(neighbors: KNN, perplexity: float, wanted: int) -> None:
    """Refuse a graph too small to reach the perplexity, and warn of one smaller than `wanted`."""
    sample = neighbors.indices[evenly(_CHECKED_ROWS, len(neighbors.indices))]
    held = int(np.median((sample >= 0).sum(axis=1)))
    message = (
        f"perplexity={perplexity:g} calls for {wanted} neighbours a row, but {held} were given."
    )
    if held < min(perplexity + 1, wanted):
        raise ParameterError(f"{message} Lower perplexity, or make a larger graph.")
    if held < wanted - 1:
        warn(f"{message} The farther ones count as 0.")


@singledispatch
def conditionals(distances: Any, perplexities: Sequence[float]) -> Any:
    """Rows of p(j | i), averaged over the perplexities. An infinite distance gets 0."""
    out = np.zeros(distances.shape, np.float32)

    def work(start: int, stop: int) -> None:
        block = distances[start:stop].astype(np.float64)
        for perplexity in perplexities:
            _add_gaussians(block, math.log(perplexity), 1 / len(perplexities), out[start:stop])

    parallel_for(work, len(out), _BLOCK_CELLS // distances.shape[1])
    return out


@jit
def _add_gaussians(distances: Array, entropy: float, share: float, out: Array) -> None:
    """Add to `out` a `share` of each row's Gaussian p(j | i) that has the given entropy."""
    k = distances.shape[1]
    padded = -(-k // WIDTH) * WIDTH
    squares, known = np.zeros(padded, np.float32), np.zeros(padded, np.float32)
    weights = np.empty(padded, np.float32)
    for i in range(len(distances)):
        nearest, mean = np.inf, 1e-300
        for j in range(k):
            nearest = min(nearest, distances[i, j] ** 2)
        for j in range(k):
            known[j] = distances[i, j] < np.inf
            mean += (distances[i, j] ** 2 - nearest) / k if known[j] else 0.0
        for j in range(k):
            squares[j] = (distances[i, j] ** 2 - nearest) / mean if known[j] else 0.0

        # Newton's method on log β, within a bracket. The entropy's slope is −variance(β δ²).
        log_beta, low, high, mass = 1.0, LEAST_LOG_BETA, MOST_LOG_BETA, np.float32(1)
        for _ in range(NEWTON_STEPS):
            sums = firsts = seconds = splat(0)
            beta = math.exp(log_beta)
            for j in range(0, padded, WIDTH):
                energy = load(squares, j) * beta
                weight = exp(0 - energy) * load(known, j)
                store(weights, j, weight)
                energy = minimum(energy, 80)
                sums, firsts = sums + weight, firsts + weight * energy
                seconds += weight * energy * energy
            mass = max(total(sums), np.float32(1e-30))
            average = total(firsts) / mass
            excess = math.log(mass) + average - entropy
            if abs(excess) < TOLERANCE or high - low < TOLERANCE:
                break
            low, high = (log_beta, high) if excess > 0 else (low, log_beta)
            step = excess / max(total(seconds) / mass - average**2, 1e-9)
            log_beta += max(min(step, LONGEST_STEP), -LONGEST_STEP)
            log_beta = log_beta if low < log_beta < high else (low + high) / 2
        for j in range(k):
            out[i, j] += max(share * weights[j] / mass, LEAST_AFFINITY * known[j])
