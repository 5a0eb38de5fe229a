"""The connected parts of a graph, and how to lay them side by side."""

import numpy as np
from scipy.spatial.distance import cdist

from lowdim.core.errors import warn
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import csr_pattern
from lowdim.runtime.jit import jit

_MOST_SEPARATED = 300  # smaller parts than these may overlap


def connected_components(graph: Sparse) -> Array:
    """Number the parts of a symmetric graph, from the largest down."""
    links, parents = csr_pattern(graph), np.arange(graph.shape[0], dtype=np.int32)
    # A few edges of each point join most of them, whose other edges then add nothing.
    _join(*links, np.arange(len(parents)), 3, parents)
    _join(*links, np.flatnonzero(parents != np.bincount(parents).argmax()), len(parents), parents)
    sizes = np.bincount(parents)  # a part's root is its first point
    roots = np.flatnonzero(sizes)
    numbers = np.empty(len(sizes), np.int64)
    numbers[roots[np.argsort(-sizes[roots], kind="stable")]] = np.arange(len(roots))
    return numbers[parents]


def warn_of_components(labels: Array, parameter: str, only_largest: bool = False) -> None:
    if labels.any():
        outcome = "Each is laid out, but the gaps between them say little"
        if only_largest:
            outcome = "Only the largest is embedded, and the other rows are NaN"
        warn(
            f"The neighbour graph falls into {labels.max() + 1} connected components "
            f"(see component_labels_). {outcome}. A larger {parameter} may connect them."
        )


def members_of(labels: Array) -> list[Array]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def subgraph(graph: Sparse, members: Array) -> Sparse:
    return graph if len(members) == graph.shape[0] else graph[members][:, members]


def component_means(values: Array, labels: Array) -> Array:
    sums = [np.bincount(labels, column) for column in values.T]
    return np.stack(sums, axis=1) / np.bincount(labels)[:, None]


def pushed_apart(centres: Array, radii: Array, rng: np.random.Generator) -> Array:
    """Move balls, the smaller ones more, until they no longer overlap."""
    centres = centres + 1e-3 * radii[:, None] * rng.standard_normal(centres.shape)
    moving, radii = centres[:_MOST_SEPARATED], radii[:_MOST_SEPARATED]
    needed = radii[:, None] + radii
    np.fill_diagonal(needed, 0)
    share = radii**2 / (radii[:, None] ** 2 + radii**2 + 1e-300)
    for _ in range(200):
        gaps = cdist(moving, moving)
        if (gaps >= needed).all():
            break
        push = share * np.maximum(1.05 * needed - gaps, 0) / np.maximum(gaps, 1e-300)
        moving += 0.5 * (push.sum(axis=1)[:, None] * moving - push @ moving)
    return centres


@jit
def _join(indptr: Array, indices: Array, points: Array, most: int, parents: Array) -> None:
    """Union-find. SciPy's search would first copy the graph to float64, and transpose it."""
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
