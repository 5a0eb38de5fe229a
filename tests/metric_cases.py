"""Each named metric with rows in its domain, and its distances from outside lowdim."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import rel_entr
from sklearn.metrics.pairwise import haversine_distances


class Case(NamedTuple):
    label: str
    metric: str
    params: Callable = lambda X: None  # from the fitted rows

    def options(self, X):
        return {"metric": self.metric, "metric_params": self.params(X)}


def _weights(X):
    return np.arange(1.0, X.shape[1] + 1)


def _covariance(X):
    return np.eye(X.shape[1]) + np.outer(_weights(X), _weights(X)) / 50


BINARY = ["jaccard", "dice", "matching", "rogerstanimoto", "sokalsneath", "russellrao"]
BINARY += ["kulsinski", "yule"]
CASES = [
    *(Case(name, name) for name in ("euclidean", "sqeuclidean", "seuclidean", "mahalanobis")),
    *(Case(name, name) for name in ("cosine", "correlation", "haversine", "poincare", "hamming")),
    *(Case(name, name) for name in ("braycurtis", "canberra", "hellinger", "jensenshannon")),
    *(Case(name, name) for name in ("symmetric_kl", *BINARY)),
    Case("haversine in degrees", "haversine", lambda X: {"degrees": True}),
    Case("jensenshannon in bits", "jensenshannon", lambda X: {"base": 2}),
    Case("given variances", "seuclidean", lambda X: {"V": _weights(X)}),
    Case("given precision", "mahalanobis", lambda X: {"VI": _covariance(X)}),
    Case("given covariance", "mahalanobis", lambda X: {"V": _covariance(X)}),
    Case("weighted manhattan", "manhattan", lambda X: {"w": _weights(X)}),
    Case("weighted chebyshev", "chebyshev", lambda X: {"w": _weights(X) % 3}),
    Case("weighted minkowski", "minkowski", lambda X: {"p": 3, "w": _weights(X) - 1}),
]


def case_rows(case, size, width):
    """Rows in the metric's domain: places, or counts with about as many zeros as other values."""
    rng = np.random.default_rng(0)
    if case.metric == "haversine":
        angles = np.c_[np.arcsin(rng.uniform(-1, 1, size)), rng.uniform(-np.pi, np.pi, size)]
        return np.degrees(angles) if case.params(angles) else angles
    X = rng.poisson(np.exp(rng.normal(size=(size, 4)) @ rng.normal(size=(4, width)) / 2)) * 1.0
    X[:, 0] += 1 + rng.random(size)  # SciPy has no distance for empty or constant rows
    return X / (1 + np.linalg.norm(X, axis=1, keepdims=True)) if case.metric == "poincare" else X


def true_distances(case, A, X):
    """From each row of A to each of X. What is estimated, is estimated from X."""
    name, params = case.metric, case.params(X) or {}
    if name in BINARY:
        return _between_patterns(name, A != 0, X != 0)
    if name == "haversine":
        return haversine_distances(*(np.radians(M) if params else M for M in (A, X)))
    if name == "poincare":
        room = np.outer(*(1 - np.square(M).sum(axis=1) for M in (A, X)))
        return np.arccosh(1 + 2 * cdist(A, X, "sqeuclidean") / room)
    if name == "hellinger":
        return cdist(np.sqrt(_shares(A)), np.sqrt(_shares(X))) / np.sqrt(2)
    if name == "symmetric_kl":
        P, Q = _shares(A + 1e-11)[:, None], _shares(X + 1e-11)
        return (rel_entr(P, Q) + rel_entr(Q, P)).sum(axis=2) / 2
    if name == "jensenshannon":
        D = np.nan_to_num(cdist(A, X, name))  # SciPy's round-off below 0 gives NaN
        return D / np.sqrt(np.log(params.get("base", np.e)))
    if name == "seuclidean":
        params = params or {"V": X.var(axis=0, ddof=1)}
    if name == "mahalanobis" and "VI" not in params:
        params = {"VI": np.linalg.inv(params.get("V", np.cov(X.T)))}
    return cdist(A, X, "cityblock" if name == "manhattan" else name, **params)


def _shares(X):
    return X / X.sum(axis=1, keepdims=True)


def _between_patterns(name, A, X):
    """SciPy's distances, but 0 between equal patterns, as in umap-learn."""
    unlike, width = cdist(A, X, "hamming") * X.shape[1], X.shape[1]
    if name == "kulsinski":  # which SciPy has dropped
        D = (unlike - (1.0 * A) @ X.T + width) / (unlike + width)
    else:
        D = cdist(A, X, "hamming" if name == "matching" else name)
    return np.where(unlike == 0, 0, D)


def recall_of(indices, distances, D, rtol=1e-6):
    """Check the listed distances against D. A row as near as the k-th counts as a true one."""
    listed = np.take_along_axis(D, indices, axis=1)
    np.testing.assert_allclose(distances, listed, rtol=rtol, atol=1e-7)
    kth = np.sort(D, axis=1)[:, [indices.shape[1] - 1]]
    return (listed <= kth * (1 + rtol) + 1e-12).mean()
