"""A quick, coarse Isomap of an affinity graph, which lays curves and sheets flat."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import pdist, squareform

from lowdim.core.sampling import draw
from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import with_weights
from lowdim.graph.traversal import level_sizes
from lowdim.spectral.centered_kernel import CenteredKernelEigen

_REGIONS = 256


def could_be_flat(graph: Sparse, part: Array, degree: float, n_components: int) -> bool:
    """A cheap test: crossing an m-dimensional sheet takes (points / degree)^(1/m) hops or more."""
    hops = len(level_sizes(graph, part[0])) - 1
    return hops >= 0.7 * (len(part) / degree) ** (1 / np.clip(n_components, 2, 3))


def unfold(graph: Sparse, n_components: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Coordinates for a connected graph, and the residual variance of its geodesics in them."""
    size = graph.shape[0]
    seeds = draw(_REGIONS, size, rng)
    # Weak edges are long, so that paths avoid the few that jump between a sheet's folds.
    strength = np.clip(graph.data / graph.data.max(), 0.01, 0.5).astype(np.float64)
    lengths = with_weights(graph, strength**-3)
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
