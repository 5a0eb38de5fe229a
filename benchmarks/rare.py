"""Data with small groups planted far from the bulk, and the recall in each group."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import pairwise_distances

GROUP_ROWS = 20


def off_a_subspace(n_rows, n_groups=10, *, width=300, offset=1.0, spread=0.1, seed=0):
    """Rows near a 6-D subspace, and groups `offset` away from it in each column."""
    rng = np.random.default_rng(seed)
    basis = rng.normal(size=(6, width))
    bulk = rng.normal(size=(n_rows, 6)) @ basis + 0.1 * rng.normal(size=(n_rows, width))
    centers = rng.normal(size=(n_groups, 6)) @ basis + offset * rng.normal(size=(n_groups, width))
    return _planted(bulk, centers, spread, rng)


def far_from_blobs(n_rows, n_groups=10, *, width=40, offset=10.0, spread=1.0, seed=0):
    """Blobs in too few columns for a sketch, and groups far from every one."""
    rng = np.random.default_rng(seed)
    blobs = rng.normal(size=(n_rows // 200, width))
    bulk = blobs[np.arange(n_rows) % len(blobs)] + 0.3 * rng.normal(size=(n_rows, width))
    return _planted(bulk, offset * rng.normal(size=(n_groups, width)), spread, rng)


def among_topics(n_rows, n_groups=10, *, has_own_words=False, seed=0):
    """Sparse counts of words. A group has words of its own, or a long mix of common ones."""
    rng = np.random.default_rng(seed)
    width, length = 3000, 60
    topics = rng.integers(width // 2, size=(n_rows // 50, 12))
    bulk = np.zeros((n_rows, width), np.float32)
    words = topics[np.arange(n_rows) % len(topics)]
    np.put_along_axis(bulk, words, rng.poisson(3, words.shape), axis=1)
    np.put_along_axis(bulk, rng.integers(width // 2, size=(n_rows, 4)), 1, axis=1)
    words = rng.integers(width // 2, size=(n_groups, length)) + has_own_words * (width // 2)
    words = np.repeat(words, 2 * GROUP_ROWS, axis=0)
    rare = np.zeros((len(words), width), np.float32)
    np.put_along_axis(rare, words, rng.poisson(2, words.shape), axis=1)
    X, groups, queries = _joined(bulk, rare, rng)
    return sp.csr_array(X), groups, sp.csr_array(queries)


def _planted(bulk, centers, spread, rng):
    rare = np.repeat(centers, 2 * GROUP_ROWS, axis=0)
    return _joined(bulk, rare + spread * rng.normal(size=rare.shape), rng)


def _joined(bulk, rare, rng):
    """The rows, each group's row numbers, and as many new rows from each group in turn."""
    members = rng.choice(len(bulk), len(rare) // 2, replace=False)
    bulk[members] = rare[::2]
    return bulk, members.reshape(-1, GROUP_ROWS), rare[1::2]


def group_recalls(graph, X, groups, queries, metric="euclidean"):
    """Each group's recall by brute force: in the graph, and for its new rows."""
    members, k = groups.ravel(), graph.n_neighbors

    def recalls(rows, indices, own):
        D = pairwise_distances(rows, X, metric=metric)
        D[np.arange(len(own)), own] = np.inf
        kth = np.partition(D, k - 1, axis=1)[:, [k - 1]]
        hits = np.take_along_axis(D, indices, axis=1) <= kth * (1 + 1e-5)
        return hits.reshape(len(groups), -1).mean(axis=1)

    return (
        recalls(X[members], graph.indices[members], members),
        recalls(queries, graph.query(queries).indices, members[:0]),
    )
