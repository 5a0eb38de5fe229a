"""The quality scores, by brute force in NumPy, so that they owe nothing to lowdim."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import spearmanr
from sklearn.metrics import silhouette_score

K = 15
SAMPLE = 4000
# How much lower than the peer's a score may be, and still count as equal quality.
SLACK = {"recall": 0.005, "trust": 0.002, "global": 0.03, "accuracy": 0.015, "silhouette": 0.02}


def vote(Y: np.ndarray, labels: np.ndarray, queries: np.ndarray, skip: int = 0) -> np.ndarray:
    """The commonest label among each query's K nearest points of a map."""
    nearest = KDTree(Y).query(queries, K + skip)[1][:, skip:]
    return np.array([np.bincount(row).argmax() for row in labels[nearest]])


def score_maps(X: np.ndarray, labels: np.ndarray | None, maps: list[np.ndarray]) -> list[dict]:
    """Score several maps of the same rows, which share the costly distances in X."""
    rng, n = np.random.default_rng(0), len(X)
    sample = rng.choice(n, min(SAMPLE, n), replace=False)
    X = X - X.mean(axis=0)
    half_norms = np.einsum("ij,ij->i", X, X) / 2
    in_map = [_neighbors(Y, sample) for Y in maps]
    ranks = np.empty((len(maps), len(sample), K))
    for block in np.array_split(np.arange(len(sample)), max(len(sample) * n // 1_000_000_000, 1)):
        keys = X[sample[block]] @ X.T
        np.subtract(half_norms, keys, out=keys)
        keys[np.arange(len(block)), sample[block]] = np.inf
        for row, key in zip(block, keys, strict=True):
            for m, found in enumerate(in_map):
                listed = key[found[row]]
                ranks[m, row] = np.searchsorted(np.sort(key[key < listed.max()]), listed) + 1

    i, j = rng.integers(n, size=(2, 20_000))
    true = np.linalg.norm(X[i] - X[j], axis=1)
    results = []
    for Y, rank in zip(maps, ranks, strict=True):
        scores = {
            "recall": (rank <= K).mean(),
            "trust": 1 - 2 * np.maximum(rank - K, 0).mean() / (2 * n - 3 * K - 1),
            "global": spearmanr(true, np.linalg.norm(Y[i] - Y[j], axis=1)).statistic,
        }
        if labels is not None:
            scores["accuracy"] = (vote(Y, labels, Y[sample], skip=1) == labels[sample]).mean()
            scores["silhouette"] = silhouette_score(Y[sample], labels[sample])
        results.append({name: float(value) for name, value in scores.items()})
    return results


def _neighbors(Y: np.ndarray, sample: np.ndarray) -> np.ndarray:
    found = KDTree(Y).query(Y[sample], K + 1)[1]
    last = np.argsort(found == sample[:, None], axis=1, kind="stable")  # moves the row itself last
    return np.take_along_axis(found, last, axis=1)[:, :K]
