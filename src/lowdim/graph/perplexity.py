"""From a perplexity to t-SNE's graph: how many neighbours it takes, and how they weigh."""

import math
from collections.abc import Sequence

import numpy as np

from lowdim.core.errors import ParameterError, warn
from lowdim.core.memory import require_memory
from lowdim.core.samples import evenly
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import directed, symmetrized
from lowdim.graph.gaussian import conditionals
from lowdim.neighbors.points import Points
from lowdim.neighbors.shortlist import Neighbors
from lowdim.neighbors.space import Batch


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


def _all_pairs(points: Points) -> Neighbors:
    work = f"method='exact' on {len(points):,} rows"
    require_memory(40 * len(points) ** 2, work, "Use method='auto'.")
    everyone = np.arange(len(points), dtype=np.int32)
    distances = points.distances(points.batch(), everyone)
    np.fill_diagonal(distances, np.inf)
    return Neighbors(np.where(np.isinf(distances), np.int32(-1), everyone), distances)


def _check_enough(neighbors: Neighbors, perplexity: float, others: int) -> None:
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
