"""Outliers: a few points that hang on to a connected component only by long edges."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from lowdim.core.types import Array, Sparse
from lowdim.graph.components import connected_components
from lowdim.graph.edges import heads_of, with_weights
from lowdim.neighbors.knn import KNN

_OUTLIERS_ONE_IN = 20  # a group with over one in so many of all points is data, however far

# Edges, in radii of the neighbourhood that they enter
_GAP = 3  # a longer one crosses a gap, since two neighbourhoods that touch span only 2
_LONG = 20  # one so long would claim a whole axis of the map


def far_outliers(neighbors: KNN, graph: Sparse, labels: Array) -> Array:
    """A mask of small groups beyond a gap that is wider than the radius of what they hang on to.

    They lie outside it, wherever their edges enter. `labels` holds the connected components.
    """
    reach, heads, tails = _reach(neighbors), heads_of(graph), graph.indices
    cut = graph.data > _GAP * np.minimum(reach[heads], reach[tails])
    if not cut.any() or not reach.all():
        return np.zeros(len(labels), bool)
    near = with_weights(graph, graph.data * ~cut)
    pieces = connected_components(near)
    if pieces.max() == labels.max():
        return np.zeros(len(labels), bool)
    # Half the mean geodesic from any one point is about a piece's radius.
    paths = dijkstra(near, indices=np.unique(pieces, return_index=True)[1], min_only=True)
    radii = np.bincount(pieces, paths) / np.bincount(pieces) / 2
    cut &= graph.data > radii[np.minimum(pieces[heads], pieces[tails])]  # of the larger piece
    return _cut_off(graph, cut, labels, len(labels) // _OUTLIERS_ONE_IN)


def loose_outliers(neighbors: KNN, graph: Sparse, labels: Array) -> Array:
    """A mask of groups too small to fill a neighbourhood, which hang on by very long edges."""
    reach = _reach(neighbors)
    cut = graph.data > _LONG * np.minimum(reach[heads_of(graph)], reach[graph.indices])
    if not cut.any() or not reach.all():
        return np.zeros(len(labels), bool)
    return _cut_off(graph, cut, labels, min(neighbors.k, len(labels) // _OUTLIERS_ONE_IN))


def pieces_of(graph: Sparse, is_far: Array, is_loose: Array) -> Array:
    """The connected components once the outliers of both kinds are cut off.

    Far outliers stay together only where they are much nearer to each other than to the rest.
    """
    heads, tails, kinds = heads_of(graph), graph.indices, is_far + 2 * is_loose
    is_alike = kinds[heads] == kinds[tails]
    pieces = connected_components(with_weights(graph, is_alike))
    gaps, leaving = np.full(len(pieces), np.inf), is_far[heads] & ~is_alike
    np.minimum.at(gaps, pieces[heads[leaving]], graph.data[leaving])
    is_short = graph.data <= gaps[pieces[heads]] / _GAP
    return connected_components(with_weights(graph, is_alike & is_short))


def _reach(neighbors: KNN) -> Array:
    """The radius of each neighbourhood, or the median one if that is larger."""
    return np.maximum(neighbors.kth_distance, np.median(neighbors.kth_distance))


def _cut_off(graph: Sparse, cut: Array, labels: Array, most: int) -> Array:
    """A mask of the pieces of up to `most` points that a cut takes from a component's largest."""
    pieces = connected_components(with_weights(graph, ~cut))
    owners = labels[np.unique(pieces, return_index=True)[1]]
    is_small = np.bincount(pieces) <= most
    is_small[np.unique(owners, return_index=True)[1]] = False  # pieces come largest first
    return is_small[pieces]
