"""The connected components of a graph, and how to lay them side by side."""

import numpy as np
from scipy.spatial.distance import cdist

from lowdim.core.errors import warn
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import csr_pattern
from lowdim.runtime.jit import jit

_SAMPLED_EDGES = 3  # so few of each point's edges join most points, whose others then add nothing
_MOST_SEPARATED = 300  # only so many of the largest components are pushed apart; others may overlap
_JITTER = 1e-3  # as a share of its radius, so that balls with one centre can separate
_MOST_PUSHES = 200  # bounds the time if some overlap is never resolved
_CLEARANCE = 1.05  # pushes aim a little past touching, so that they end
_DAMPING = 0.5  # of a push, since a ball may get several at once


def connected_components(graph: Sparse) -> Array:
    """Each point's connected component in a symmetric graph, numbered from the largest down."""
    pattern, parents = csr_pattern(graph), np.arange(graph.shape[0], dtype=np.int32)
    _union(*pattern, np.arange(len(parents)), _SAMPLED_EDGES, parents)
    _union(
        *pattern, np.flatnonzero(parents != np.bincount(parents).argmax()), len(parents), parents
    )
    sizes = np.bincount(parents)  # a component's root is its first point
    roots = np.flatnonzero(sizes)
    numbers = np.empty(len(sizes), np.int64)
    numbers[roots[np.argsort(-sizes[roots], kind="stable")]] = np.arange(len(roots))
    return numbers[parents]


def warn_of_components(labels: Array, parameter: str, only_largest: bool = False) -> None:
    """Warn if there are several connected components, naming the parameter that may join them."""
    if labels.any():
        outcome = "Each is laid out, but the gaps between them say little"
        if only_largest:
            outcome = "Only the largest is embedded, and the other rows are NaN"
        warn(
            f"The neighbour graph falls into {labels.max() + 1} connected components "
            f"(see component_labels_). {outcome}. A larger {parameter} may connect them."
        )


def members_of(labels: Array) -> list[Array]:
    """The points with each label, in ascending order."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def subgraph(graph: Sparse, members: Array) -> Sparse:
    """The graph among some of its points."""
    return graph if len(members) == graph.shape[0] else graph[members][:, members]


def component_means(values: Array, labels: Array) -> Array:
    """The mean row of `values` in each connected component."""
    sums = [np.bincount(labels, column) for column in values.T]
    return np.stack(sums, axis=1) / np.bincount(labels)[:, None]


def pushed_apart(centers: Array, radii: Array, rng: np.random.Generator) -> Array:
    """New centres for some balls, at which they do not overlap. Smaller balls move more."""
    centers = centers + _JITTER * radii[:, None] * rng.standard_normal(centers.shape)
    moving, radii = centers[:_MOST_SEPARATED], radii[:_MOST_SEPARATED]
    needed = radii[:, None] + radii
    np.fill_diagonal(needed, 0)
    share = radii**2 / (radii[:, None] ** 2 + radii**2 + 1e-300)
    for _ in range(_MOST_PUSHES):
        distances = cdist(moving, moving)
        if (distances >= needed).all():
            break
        push = (
            share * np.maximum(_CLEARANCE * needed - distances, 0) / np.maximum(distances, 1e-300)
        )
        moving += _DAMPING * (push.sum(axis=1)[:, None] * moving - push @ moving)
    return centers


@jit
def _union(indptr: Array, indices: Array, points: Array, most: int, parents: Array) -> None:
    """Join some points along up to `most` edges each, by union-find, and compress all paths.

    SciPy's search would first copy the graph to float64, and transpose it.
    """
    for point in points:
        for entry in range(indptr[point], min(indptr[point + 1], indptr[point] + most)):
            a, b = parents[point], parents[indices[entry]]
            while a != b:
                a, b = max(a, b), min(a, b)
                above = parents[a]
                parents[a] = min(above, b)
                a = b if above == a else above
    for point in range(len(parents)):  # a parent comes before its children
        parents[point] = parents[parents[point]]
