"""`sklearn.manifold.MDS`, `ClassicalMDS` and `smacof`, over lowdim's."""

from copy import deepcopy
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_symmetric
from sklearn.utils.validation import check_is_fitted

from lowdim.compat.adapter import Adapter, threads, with_constructor
from lowdim.core import parameters
from lowdim.core.errors import ParameterError, warn
from lowdim.core.matrices import as_dense
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.methods import classical_mds, mds


class _Scaling(Adapter):
    """An MDS, whose matrix of dissimilarities is made only when it is read."""

    _rows: Any
    _metric: dict[str, Any]

    @cached_property
    def dissimilarity_matrix_(self) -> Array:
        check_is_fitted(self)
        metric, params = self._metric["metric"], self._metric["metric_params"]
        return pairwise_distances(self._rows, metric=metric, **params or {})


@with_constructor
class ClassicalMDS(_Scaling):
    """`lowdim.ClassicalMDS`, without landmarks, with scikit-learn's parameters and attributes.

    Parameters
    ----------
    n_components, metric, metric_params
        The same as in `lowdim.ClassicalMDS`.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        The map.
    eigenvalues_ : ndarray of shape (n_components,)
        The eigenvalues of its axes.
    dissimilarity_matrix_ : ndarray of shape (n_rows, n_rows)
        The distances, computed when they are first read.

    Examples
    --------
    >>> ClassicalMDS(1).fit_transform([[0], [1], [5]]).round(6).tolist()
    [[-2.0], [-1.0], [3.0]]
    """

    n_components: int = 2
    _: KW_ONLY
    metric: Any = "euclidean"
    metric_params: dict[str, Any] | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X."""
        metric = {"metric": self.metric, "metric_params": self.metric_params}
        rows = _dissimilarities(X) if self.metric == "precomputed" else X
        model = classical_mds.ClassicalMDS(
            n_components=self.n_components, n_landmarks=None, **metric, verbose=False
        ).fit(rows)
        values = getattr(model, "eigenvalues_", np.zeros(self.n_components))  # equal rows have none
        return self._keep(
            X,
            embedding_=model.embedding_,
            eigenvalues_=values,
            _rows=_kept(rows, metric),
            _metric=metric,
        )


@with_constructor
class MDS(_Scaling):
    """`lowdim.MDS`, without landmarks, with scikit-learn's parameters, defaults and attributes.

    Parameters
    ----------
    n_components, metric_mds, n_init, max_iter, eps, normalized_stress, metric_params
        The same as in `lowdim.MDS`, and so are `random_state`, `n_jobs` and `verbose`.
    init : "random" or "classical_mds", default="warn"
        The default means "random".
    metric : str, callable or bool, default="euclidean"
        The distance in X. True and False are the older spelling of `metric_mds`.
    dissimilarity : "euclidean" or "precomputed", default="deprecated"
        The older spelling of `metric`.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        The map. A non-metric one is scaled to disparities whose mean square is 1.
    stress_ : float
        The raw stress, or stress-1 if it is normalised.
    n_iter_ : int
        The iterations of the best run.
    dissimilarity_matrix_ : ndarray of shape (n_rows, n_rows)
        The distances, computed when they are first read.

    Examples
    --------
    >>> distances = [[0, 3, 4], [3, 0, 5], [4, 5, 0]]
    >>> round(MDS(2, dissimilarity="precomputed", random_state=0).fit(distances).stress_, 6)
    0.0
    """

    n_components: int = 2
    _: KW_ONLY
    metric_mds: bool = True
    n_init: int = 1
    init: str = "warn"
    max_iter: int = 300
    verbose: int = 0
    eps: float = 1e-6
    n_jobs: int | None = None
    random_state: Any = None
    dissimilarity: str = "deprecated"
    metric: Any = "euclidean"
    metric_params: dict[str, Any] | None = None
    normalized_stress: bool | str = "auto"

    def fit(self, X: Any, y: Any = None, init: Any = None) -> Self:
        """Embed the rows of X. An array `init` is the one start, and sets the map's dimension."""
        name, is_metric = self._spelled()
        metric = {"metric": name, "metric_params": self.metric_params}
        rows = _dissimilarities(X) if name == "precomputed" else X
        start = parameters.choice("init", self.init, ("warn", "random", "classical_mds"))
        n_init, n_components = parameters.integer("n_init", self.n_init), self.n_components
        if init is not None:
            init = as_dense(check_input(init, "init").values)
            n_components = init.shape[1]
        elif start == "classical_mds":
            init = ClassicalMDS(n_components, **metric).fit(rows).embedding_
        if init is not None and n_init > 1:
            warn(f"n_init={n_init} was lowered to 1, since the start is not random.")
            n_init = 1
        asked = self.normalized_stress
        is_normalized = (
            not is_metric if asked == "auto" else parameters.flag("normalized_stress", asked)
        )
        model = mds.MDS(
            n_components=n_components,
            metric_mds=is_metric,
            init="random" if init is None else init,
            n_init=n_init,
            max_iter=parameters.integer("max_iter", self.max_iter),
            eps=self.eps,
            n_landmarks=None,
            normalized_stress=is_normalized or not is_metric,
            **metric,
            random_state=self.random_state,
            n_jobs=threads(self.n_jobs),
            verbose=bool(self.verbose),
        ).fit(_with_zeros_missing(rows) if name == "precomputed" and not is_metric else rows)
        Y, stress = model.embedding_, getattr(model, "stress_", 0.0)  # equal rows have none
        if not is_metric:
            Y, stress = _to_unit_disparities(Y, stress, is_normalized)
        n_iter = getattr(model, "n_iter_", 0)
        return self._keep(
            X,
            embedding_=Y,
            stress_=stress,
            n_iter_=n_iter,
            _rows=_kept(rows, metric),
            _metric=metric,
        )

    def fit_transform(self, X: Any, y: Any = None, init: Any = None) -> Array:  # type: ignore[override]
        """Embed the rows of X, and return `embedding_`."""
        return self.fit(X, init=init).embedding_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise |= self.dissimilarity == "precomputed"
        return tags

    def _spelled(self) -> tuple[Any, bool]:
        """The metric, and whether the scaling is metric, from the newer or older parameters."""
        is_older = isinstance(self.metric, bool | np.bool_)
        metric = "euclidean" if is_older else self.metric
        if self.dissimilarity != "deprecated":
            if metric != "euclidean":
                raise ParameterError("You provided both `dissimilarity` and `metric`. Give one.")
            metric = parameters.choice("dissimilarity", self.dissimilarity, (metric, "precomputed"))
        return metric, parameters.flag("metric_mds", self.metric if is_older else self.metric_mds)


def smacof(
    dissimilarities: Any,
    *,
    metric: bool = True,
    n_components: int = 2,
    init: Any = None,
    n_init: int = 1,
    n_jobs: int | None = None,
    max_iter: int = 300,
    verbose: int = 0,
    eps: float = 1e-6,
    random_state: Any = None,
    return_n_iter: bool = False,
    normalized_stress: bool | str = "auto",
) -> tuple[Any, ...]:
    """The map and the stress of an `MDS` of some distances, and if asked its iterations."""
    model = MDS(
        n_components,
        metric_mds=metric,
        n_init=n_init,
        max_iter=max_iter,
        verbose=verbose,
        eps=eps,
        n_jobs=n_jobs,
        random_state=random_state,
        metric="precomputed",
        normalized_stress=normalized_stress,
    ).fit(dissimilarities, init=init)
    return (model.embedding_, model.stress_, model.n_iter_)[: 2 + bool(return_n_iter)]


def _kept(rows: Any, metric: dict[str, Any]) -> Any:
    """A copy of features, which the caller may change before their distances are read."""
    return rows if metric["metric"] == "precomputed" else deepcopy(rows)


def _dissimilarities(X: Any) -> Array:
    """A full matrix of distances, which scikit-learn requires to be symmetric."""
    return check_symmetric(as_dense(check_input(X).values), raise_exception=True)


def _with_zeros_missing(D: Array) -> Array:
    """In scikit-learn's non-metric scaling, a 0 between rows that differ is a missing distance."""
    kinds = np.unique(D, axis=0, return_inverse=True)[1].ravel()
    return np.where((D == 0) & (kinds != kinds[:, None]), np.inf, D)


def _to_unit_disparities(Y: Array, stress: float, is_normalized: bool) -> tuple[Array, float]:
    """A non-metric map and its stress as scikit-learn has them, from Kruskal's stress-1.

    That is the sine of the angle between the distances and the disparities. scikit-learn gives
    the tangent. It fixes the disparities' mean square at 1, which leaves the distances cos².
    """
    cosine, size = np.sqrt(1 - stress**2), len(Y)
    mean_square = 2 * Y.var(axis=0, ddof=min(size - 1, 1)).sum()  # of the distances
    Y = Y * cosine / np.sqrt(mean_square or 1)
    return Y, float(stress / cosine if is_normalized else stress**2 * size * (size - 1) / 2)
