"""Small spectral clusters of a connected graph, which serve PHATE as landmarks."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import csr_pattern, with_weights
from lowdim.graph.traversal import smoothed
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for

# A point only chooses among a few clusters nearby, for which rough eigenvectors are enough.
_VECTORS = 64
_PASSES = 3  # of subspace iteration, each ending in an orthonormal basis
_STEPS_A_PASS = 5  # with more, float32 could lose all but the slowest vectors
_LEAST_VARIANCE = 1e-10  # of the largest; a vector with less is round-off
_ROUNDS = 12  # of Lloyd's algorithm at most; later ones move few points
_BLOCK_ROWS = 4096  # some milliseconds of work
CLUSTER_BYTES = 24 * _VECTORS  # for each point: three float64 copies of its coordinates


def spectral_clusters(weights: Sparse, count: int, rng: np.random.Generator) -> Array:
    """Each point's cluster, of `count` at most, by k-means on the graph's slowest eigenvectors.

    Clusters start as the cells around random points, and a point can only join that of a
    neighbour. Otherwise far parts of a long graph, which so few vectors cannot tell apart, would
    share a cluster and short-circuit a walk.
    """
    size = weights.shape[0]
    rows, pattern = _slowest_vectors(weights, rng), csr_pattern(weights)
    seeds, costs = rng.choice(size, count, replace=False), with_weights(weights, 1 / weights.data)
    labels = dijkstra(costs, indices=seeds, min_only=True, return_predecessors=True)[2]
    ones, steps = np.ones(size, rows.dtype), np.arange(size + 1)
    for _ in range(_ROUNDS):
        _, before, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        centroids = sp.csc_array((ones, before, steps), (len(sizes), size)) @ rows
        centroids /= sizes[:, None]
        labels = np.empty_like(before)
        parallel_for(partial(_assign, *pattern, rows, centroids, before, labels), size, _BLOCK_ROWS)
        if np.array_equal(labels, before):
            break
    return np.unique(labels, return_inverse=True)[1]


def _slowest_vectors(weights: Sparse, rng: np.random.Generator) -> Array:
    """A rough basis of the random walk's leading eigenvectors, after one more step, in float32."""
    vectors = rng.standard_normal((weights.shape[0], _VECTORS))
    for _ in range(_PASSES):
        vectors = smoothed(weights, vectors, _STEPS_A_PASS)
        variances, axes = np.linalg.eigh(vectors.T @ vectors)
        kept = variances > _LEAST_VARIANCE * variances[-1]
        vectors = vectors @ (axes[:, kept] / np.sqrt(variances[kept]))
    return np.ascontiguousarray(smoothed(weights, vectors, 1), np.float32)


@jit
def _assign(
    indptr: Array,
    indices: Array,
    rows: Array,
    centroids: Array,
    before: Array,
    after: Array,
    start: int,
    stop: int,
) -> None:
    """Give some points the nearest centroid among their own and their neighbours'."""
    for point in range(start, stop):
        own, least = before[point], np.float32(np.inf)
        after[point] = own
        for edge in range(indptr[point] - 1, indptr[point + 1]):
            is_first = edge < indptr[point]  # the turn of the point's own cluster
            cluster = own if is_first else before[indices[edge]]
            if is_first or cluster != own:
                square = np.float32(0)
                for axis in range(rows.shape[1]):
                    square += (rows[point, axis] - centroids[cluster, axis]) ** 2
                if square < least:
                    least, after[point] = square, cluster
