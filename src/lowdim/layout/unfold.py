"""A quick, coarse Isomap of an affinity graph, which lays curves and sheets flat."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import pdist, squareform

from lowdim.core.sampling import draw
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import with_weights
from lowdim.graph.traversal import level_sizes
from lowdim.spectral.centered_kernel import CenteredKernelEigen

_REGIONS = 256  # the points of a region share a position; more resolve finer folds, and cost more
_HOPS_MARGIN = 0.7  # the share of a sheet's expected hops that a graph must have to be tried
# Weak edges are long, so that paths avoid the few that jump between a sheet's folds.
_LENGTH_POWER = -3
_WEAKEST, _STRONGEST = 0.01, 0.5  # shares of the largest weight, beyond which lengths are equal


def could_be_flat(graph: Sparse, members: Array, degree: float, n_components: int) -> bool:
    """Whether a connected component is enough hops wide to be a curve or sheet: a cheap test.

    Crossing an m-dimensional sheet takes (points / degree)^(1/m) hops or more.
    """
    hops = len(level_sizes(graph, members[0])) - 1
    return hops >= _HOPS_MARGIN * (len(members) / degree) ** (1 / np.clip(n_components, 2, 3))


def unfold(graph: Sparse, n_components: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Coordinates for a connected graph, and the residual variance of its geodesics in them."""
    size = graph.shape[0]
    seeds = draw(_REGIONS, size, rng)
    strength = np.clip(graph.data / graph.data.max(), _WEAKEST, _STRONGEST).astype(np.float64)
    lengths = with_weights(graph, strength**_LENGTH_POWER)
    depth, _, source = dijkstra(lengths, indices=seeds, min_only=True, return_predecessors=True)
    region = np.empty(size, np.int32)
    region[seeds] = np.arange(len(seeds))
    region = region[source]

    degrees = np.diff(graph.indptr)
    pairs = np.repeat(region * len(seeds), degrees) + region[graph.indices]
    links = np.full(len(seeds) ** 2, np.inf)
    np.minimum.at(links, pairs, np.repeat(depth, degrees) + lengths.data + depth[graph.indices])
    geodesics = dijkstra(links.reshape(len(seeds), -1))

    coarse = CenteredKernelEigen.fit(geodesics, n_components).coordinates
    along, across = squareform(geodesics, checks=False), pdist(coarse[:, :3])
    fit = np.corrcoef(along, across)[0, 1] if along.std() > 0 and across.std() > 0 else 0.0
    return coarse[region], float(1 - fit**2)
