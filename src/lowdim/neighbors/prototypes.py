"""Vector quantisation: k-means centroids that stand for the points."""

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import ParameterError
from lowdim.neighbors.nearest import NearestNeighbors

_ROUNDS = 25  # of Lloyd's algorithm at most; later ones move the centroids little
_POINTS_A_CENTROID = 100  # in the sample, so that the cost does not grow with the data


def prototypes_of(nearest: NearestNeighbors, count: int, seed: int) -> NearestNeighbors:
    """Up to `count` centroids with their search, by Lloyd's algorithm on a sample.

    Points are assigned to centroids by their own metric.
    """
    points = nearest.points
    if points.is_precomputed:
        raise ParameterError("n_prototypes averages rows of features, so it cannot use distances.")
    chosen = np.random.default_rng(seed).permutation(len(points))[: _POINTS_A_CENTROID * count]
    sample, rows = points.batch(chosen)._replace(are_points=False), points.space.rows[chosen]
    centroids, labels = points.with_rows(rows[:count]), np.empty(0)
    for _ in range(_ROUNDS):
        previous, labels = labels, nearest.with_points(centroids).query(sample, 1).indices[:, 0]
        if np.array_equal(previous, labels):
            break
        _, clusters, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        means = sp.csr_array((1 / sizes[clusters], (clusters, np.arange(len(clusters))))) @ rows
        centroids = points.with_rows(
            means.sorted_indices() if sp.issparse(means) else means.astype(rows.dtype)
        )
    if len(centroids) < 2:
        raise ParameterError(
            "n_prototypes leaves one centroid, as the metric tells no means apart."
        )
    return nearest.with_points(centroids)
