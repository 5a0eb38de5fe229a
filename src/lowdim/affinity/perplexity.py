"""From a perplexity to t-SNE's graph: how many neighbours it takes, and how they weigh."""

import math
from collections.abc import Sequence

import numpy as np

from lowdim.core.errors import ParameterError, warn
from lowdim.core.sampling import evenly
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.graph.edges import directed, symmetrized
from lowdim.neighbors.knn import KNN
from lowdim.runtime.jit import jit
from lowdim.runtime.memory import require_memory
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.intrinsics import WIDTH
from lowdim.runtime.simd.vector import exp, load, minimum, splat, store, total


def neighbors_for(perplexities: Sequence[float]) -> int:
    """Beyond 3 × perplexity neighbours a Gaussian has next to no weight left."""
    return math.ceil(3 * float(np.max(perplexities)))


def joint_affinities(points: Points, asked: tuple[float, ...], of_all_pairs: bool) -> Sparse:
    """The symmetric P, which sums to 1."""
    others = len(points) - 1
    perplexities = _usable(asked, len(points))
    if perplexities != asked:
        warn(
            f"perplexity={max(asked):g} was lowered to {max(others / 3, 1.0):.3g}: "
            f"X has {len(points)} distinct rows."
        )
    if of_all_pairs:
        neighbors = _all_pairs(points)
    else:
        neighbors = points.neighbors(neighbors_for(perplexities), None, edge_bytes=28, is_wide=True)
        _check_enough(neighbors, max(perplexities), others)
    graph = directed(neighbors.indices, conditionals(neighbors.distances, perplexities))
    del neighbors
    return symmetrized(graph, 0.5 / (int(np.count_nonzero(np.diff(graph.indptr))) or 1))


def row_affinities(points: Points, batch: Batch, asked: tuple[float, ...]) -> tuple[Array, Array]:
    """New rows' neighbours among the points, and their p(j | i)."""
    perplexities = _usable(asked, len(points))
    neighbors = points.query(batch, neighbors_for(perplexities))
    return neighbors.indices, conditionals(neighbors.distances, perplexities)


def _usable(perplexities: tuple[float, ...], n_points: int) -> tuple[float, ...]:
    """Above half the points, a perplexity would make every row about equally near."""
    return tuple(
        one if one <= (n_points - 1) / 2 else max((n_points - 1) / 3, 1) for one in perplexities
    )


def _all_pairs(points: Points) -> KNN:
    work = f"method='exact' on {len(points):,} rows"
    require_memory(40 * len(points) ** 2, work, "Use method='auto'.")
    everyone = np.arange(len(points), dtype=np.int32)
    distances = points.distances(points.batch(), everyone)
    np.fill_diagonal(distances, np.inf)
    return KNN(np.where(np.isinf(distances), np.int32(-1), everyone), distances)


def _check_enough(neighbors: KNN, perplexity: float, others: int) -> None:
    sample = neighbors.indices[evenly(1024, len(neighbors.indices))]
    held = int(np.median((sample >= 0).sum(axis=1)))
    wanted = min(neighbors_for([perplexity]), others)
    message = (
        f"perplexity={perplexity:g} calls for {wanted} neighbours a row, but {held} were given."
    )
    if held < min(perplexity + 1, wanted):
        raise ParameterError(f"{message} Lower perplexity, or make a larger graph.")
    if held < wanted - 1:
        warn(f"{message} The farther ones count as 0.")


def conditionals(distances: Array, perplexities: Sequence[float]) -> Array:
    """Rows of p(j | i), averaged over the perplexities. An infinite distance gets 0."""
    out = np.zeros(distances.shape, np.float32)

    def work(start: int, stop: int) -> None:
        block = distances[start:stop].astype(np.float64)
        for perplexity in perplexities:
            _add_gaussians(block, math.log(perplexity), 1 / len(perplexities), out[start:stop])

    parallel_for(work, len(out), (1 << 18) // distances.shape[1])
    return out


@jit
def _add_gaussians(distances: Array, entropy: float, share: float, out: Array) -> None:
    k = distances.shape[1]
    padded = -(-k // WIDTH) * WIDTH
    gaps, known = np.zeros(padded, np.float32), np.zeros(padded, np.float32)
    weights = np.empty(padded, np.float32)
    for i in range(len(distances)):
        nearest, mean = np.inf, 1e-300
        for j in range(k):
            nearest = min(nearest, distances[i, j] ** 2)
        for j in range(k):
            known[j] = distances[i, j] < np.inf
            mean += (distances[i, j] ** 2 - nearest) / k if known[j] else 0.0
        for j in range(k):
            gaps[j] = (distances[i, j] ** 2 - nearest) / mean if known[j] else 0.0

        # Newton's method on log β, within a bracket. The entropy's slope is −variance(β δ²).
        at, low, high, mass = 1.0, -20.0, 70.0, np.float32(1)
        for _ in range(64):
            sums = firsts = seconds = splat(0)
            beta = math.exp(at)
            for j in range(0, padded, WIDTH):
                energy = load(gaps, j) * beta
                weight = exp(0 - energy) * load(known, j)
                store(weights, j, weight)
                energy = minimum(energy, 80)
                sums, firsts = sums + weight, firsts + weight * energy
                seconds += weight * energy * energy
            mass = max(total(sums), np.float32(1e-30))
            average = total(firsts) / mass
            excess = math.log(mass) + average - entropy
            if abs(excess) < 1e-5 or high - low < 1e-5:
                break
            low, high = (at, high) if excess > 0 else (low, at)
            at += max(min(excess / max(total(seconds) / mass - average**2, 1e-9), 3.0), -3.0)
            at = at if low < at < high else (low + high) / 2
        for j in range(k):  # the floor keeps products of these clear of slow subnormal floats
            out[i, j] += max(share * weights[j] / mass, 1e-12 * known[j])
