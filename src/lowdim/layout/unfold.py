"""A quick, coarse Isomap of an affinity graph, which lays curves and sheets flat."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from lowdim.core.sampling import draw
from lowdim.core.types import Array, Sparse
from lowdim.graph.components import component_means
from lowdim.graph.edges import with_weights
from lowdim.graph.traversal import reaches, smoothed
from lowdim.spectral.centered_kernel import CenteredKernelEigen

_REGIONS = 256  # the points of a region share a position; more resolve finer folds, and cost more
_HOPS_MARGIN = 0.7  # the share of a sheet's expected hops that a graph must have to be tried
# Weak edges are long, so that paths avoid the few that jump between a sheet's folds.
_LENGTH_POWER = -3
_WEAKEST, _STRONGEST = 0.01, 0.5  # shares of the largest weight, beyond which lengths are equal
_LONGEST_BRIDGE = 3  # times the median link, for a weak one that no path can avoid
# The stress of geodesics in a map. A ring has 0.013, since its arcs become chords. Trees and
# clusters have over 0.025.
_FLAT = 0.02
_HOPELESS = 0.05  # short circuits alone leave less, so avoiding them cannot make this graph flat
# A far pair is folded if the map shortens it more than twice as much as it does a ring's diameter.
_FOLDED = 1 / np.pi
_COARSENING = 8  # points in a region, from one level of smoothing to the next
_COARSE_ROUNDS = 50  # of smoothing, which reach across about so many regions along a curve


class Unfolding(NamedTuple):
    """Coordinates whose distances follow the geodesics of a connected graph."""

    coordinates: Array
    stress: float  # Σ (d − δ)² / Σ δ², at the map's best scale
    is_folded: bool  # whether it puts any far regions together

    @property
    def is_flat(self) -> bool:
        return self.stress < _FLAT


def could_be_flat(graph: Sparse, members: Array, degree: float, n_components: int) -> bool:
    """Whether a connected component is enough hops wide to be a curve or sheet: a cheap test.

    Crossing an m-dimensional sheet takes (points / degree)^(1/m) hops or more.
    """
    hops = _HOPS_MARGIN * (len(members) / degree) ** (1 / np.clip(n_components, 2, 3))
    return math.isfinite(hops) and reaches(graph, int(members[0]), math.ceil(hops))


def unfold(graph: Sparse, n_components: int, rng: np.random.Generator) -> Unfolding:
    """Lay a connected graph out by its hops or, if that folds it, by its strong edges.

    Trusting every edge comes first, since a ring has weak edges too, and must not be cut there.
    """
    seeds = draw(_REGIONS, graph.shape[0], rng)
    by_hops = _scaled(*_coarsened(with_weights(graph, np.ones(graph.nnz)), seeds), n_components)
    if by_hops.stress > _HOPELESS or (by_hops.is_flat and not by_hops.is_folded):
        return by_hops
    strength = np.clip(graph.data / graph.data.max(), _WEAKEST, _STRONGEST).astype(np.float64)
    region, links = _coarsened(with_weights(graph, strength**_LENGTH_POWER), seeds)
    # One long link that every path takes would leave the rest of the map as two dots.
    tree = minimum_spanning_tree(np.where(np.isinf(links), 0, links)).tocoo()
    bridges = np.minimum(tree.data, _LONGEST_BRIDGE * np.median(tree.data))
    links[tree.row, tree.col] = links[tree.col, tree.row] = bridges
    return _scaled(region, links, n_components)


def without_steps(Y: Array, graph: Sparse, rng: np.random.Generator) -> Array:
    """Smooth an unfolding on ever finer regions, down to those of a few points.

    Its regions would otherwise start as dots, with gaps between them that the layout keeps.
    """
    size = graph.shape[0]
    if size <= _COARSENING * _REGIONS:
        return Y
    hops = with_weights(graph, np.ones(graph.nnz))
    region = _regions(hops, draw(size // _COARSENING, size, rng))[0]
    members = sp.csr_array((np.ones(size), region, np.arange(size + 1)))
    coarse = (members.T @ hops @ members).tocsr()
    coarse.data[:] = 1
    means = without_steps(component_means(Y, region), coarse, rng)
    return smoothed(coarse, means, _COARSE_ROUNDS)[region]


def _regions(lengths: Sparse, seeds: Array) -> tuple[Array, Array]:
    """The number of each point's nearest seed along the graph, and its distance from that."""
    depth, _, source = dijkstra(lengths, indices=seeds, min_only=True, return_predecessors=True)
    return np.searchsorted(seeds, source).astype(np.int32), depth


def _coarsened(lengths: Sparse, seeds: Array) -> tuple[Array, Array]:
    """Each point's region, and the lengths of the paths between the seeds of regions that touch."""
    region, depth = _regions(lengths, seeds)
    degrees, count = np.diff(lengths.indptr), len(seeds)
    pairs = np.repeat(region * count, degrees) + region[lengths.indices]
    links = np.full(count**2, np.inf)
    np.minimum.at(links, pairs, np.repeat(depth, degrees) + lengths.data + depth[lengths.indices])
    return region, links.reshape(count, count)


def _scaled(region: Array, links: Array, n_components: int) -> Unfolding:
    """Classical scaling of the geodesics among the regions."""
    geodesics = dijkstra(links)
    coarse = CenteredKernelEigen.fit(geodesics, n_components).coordinates
    along, across = squareform(geodesics, checks=False), pdist(coarse[:, :3])
    across *= (along @ across) / ((across @ across) or 1)
    stress = float(np.square(along - across).sum() / (along @ along))
    is_folded = (across < _FOLDED * along)[along > along.mean() / 2].any()
    return Unfolding(coarse[region], stress, bool(is_folded))
