"""densMAP's radii: the logarithm of a point's mean squared distance, weighted by its affinities."""

import numpy as np

from lowdim.affinity.fuzzy import FuzzyAffinity
from lowdim.core.types import Array, Sparse
from lowdim.core.validation import check_input
from lowdim.data.points import Points
from lowdim.graph.edges import directed, with_weights
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import SearchOptions

# A weaker edge counts in no radius. umap-learn drops those that none of its 700 epochs would visit.
WEAKEST_EDGE = 1 / 700


def log_radii(weights: Sparse, found: KNN, unit: float) -> Array:
    """Each point's radius, or NaN if it has no edge. A working distance of 1 is `unit` long.

    `weights` are the symmetric affinities of the neighbours `found`.
    """
    strong = with_weights(weights, weights.data * (weights.data >= np.float32(WEAKEST_EDGE)))
    squares = directed(found.indices, np.square(found.distances, dtype=np.float64))
    totals = strong.sum(axis=1, dtype=np.float64)
    means = np.full(len(totals), np.nan)
    sums = strong.multiply(squares.maximum(squares.T)).sum(axis=1)
    np.divide(sums, totals, out=means, where=totals > 0)
    # Distinct points can be at distance 0. A fixed floor would depend on the units.
    least = means[means > 0].min() if (means > 0).any() else 1.0
    return np.log(np.maximum(means, least)) + 2 * np.log(unit)


def map_radii(Y: Array, k: int, seed: int) -> Array:
    """The radii of the rows of a map, on a graph of their k nearest rows in that map."""
    points = Points.from_input(check_input(Y), "euclidean", None)
    if len(points) == 1:
        return np.full(len(Y), np.nan)
    affinity = FuzzyAffinity(k)
    nearest = NearestNeighbors.build(points, SearchOptions(seed=seed))
    found = nearest.knn_graph(k, name=None, is_wide=True)
    graph = directed(found.indices, affinity.weights(found.distances, len(points)))
    radii = log_radii(affinity.symmetrize(graph).weights, found, points.space.unit)
    return radii[points.unique.inverse]
