"""Vector quantisation: k-means centres that stand for the points."""

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import ParameterError
from lowdim.neighbors.nearest import NearestNeighbors

_ROUNDS = 25


def prototypes_of(nearest: NearestNeighbors, count: int, seed: int) -> NearestNeighbors:
    """Lloyd's algorithm, assigning by the points' own metric, on up to 100 points a centre."""
    points = nearest.points
    if points.is_precomputed:
        raise ParameterError("n_prototypes averages rows of features, so it cannot use distances.")
    chosen = np.random.default_rng(seed).permutation(len(points))[: 100 * count]
    sample, rows = points.batch(chosen)._replace(are_points=False), points.space.rows[chosen]
    centres, owners = points.with_rows(rows[:count]), np.empty(0)
    for _ in range(_ROUNDS):
        previous, owners = owners, nearest.with_points(centres).query(sample, 1).indices[:, 0]
        if np.array_equal(previous, owners):
            break
        _, cells, sizes = np.unique(owners, return_inverse=True, return_counts=True)
        means = sp.csr_array((1 / sizes[cells], (cells, np.arange(len(cells))))) @ rows
        centres = points.with_rows(
            means.sorted_indices() if sp.issparse(means) else means.astype(rows.dtype)
        )
    if len(centres) < 2:
        raise ParameterError("n_prototypes leaves one centre, as the metric tells no means apart.")
    return nearest.with_points(centres)
