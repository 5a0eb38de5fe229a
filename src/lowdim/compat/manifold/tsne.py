"""`sklearn.manifold.TSNE` and `trustworthiness`, over lowdim's."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from lowdim import quality
from lowdim.compat.adapter import Adapter, components_of, threads, with_constructor
from lowdim.core import parameters
from lowdim.core.errors import InputError, ParameterError
from lowdim.core.matrices import as_dense
from lowdim.core.types import Matrix
from lowdim.core.validation import check_input
from lowdim.methods import tsne as native

_EXAGGERATED = 250  # iterations, whatever `max_iter` is


@with_constructor
class TSNE(Adapter):
    """`lowdim.TSNE` with the parameters, defaults and attributes of scikit-learn's `TSNE`.

    Parameters
    ----------
    n_components, perplexity, early_exaggeration, learning_rate, n_iter_without_progress
        The same as in `lowdim.TSNE`, and so are `min_grad_norm`, `metric`, `metric_params`, `init`,
        `verbose`, `random_state` and `n_jobs`.
    max_iter : int, default=1000
        The most iterations, of which the first 250 exaggerate.
    method : "barnes_hut" or "exact", default="barnes_hut"
        "barnes_hut" lets lowdim choose between Barnes–Hut, the FFT and, for few rows, all pairs.
    angle : float, default=0.5
        Accepted. lowdim sets the accuracy of its own approximations.

    Attributes
    ----------
    embedding_ : float32 ndarray of shape (n_rows, n_components)
        The map.
    kl_divergence_, learning_rate_ : float
        The final divergence, and the first learning rate.
    n_iter_ : int
        The number of the last iteration, counted from 0.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> TSNE(2, angle=0.3).fit_transform(load_iris().data).shape
    (150, 2)
    """

    n_components: int = 2
    _: KW_ONLY
    perplexity: float = 30.0
    early_exaggeration: float = 12.0
    learning_rate: float | str = "auto"
    max_iter: int = 1000
    n_iter_without_progress: int = 300
    min_grad_norm: float = 1e-7
    metric: Any = "euclidean"
    metric_params: dict[str, Any] | None = None
    init: Any = "pca"
    verbose: int = 0
    random_state: Any = None
    method: str = "barnes_hut"
    angle: float = 0.5
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X."""
        is_exact = parameters.choice("method", self.method, ("barnes_hut", "exact")) == "exact"
        parameters.number("angle", self.angle, 0, 1)
        patience = parameters.integer("n_iter_without_progress", self.n_iter_without_progress, -1)
        self._check_limits(check_input(X).values, is_exact)
        model = native.TSNE(
            n_components=self.n_components,
            perplexity=self.perplexity,
            early_exaggeration=self.early_exaggeration,
            learning_rate=self.learning_rate,
            max_iter=parameters.integer("max_iter", self.max_iter, _EXAGGERATED),
            momentum_switch_iter=_EXAGGERATED,
            n_iter_without_progress=max(patience, 1),
            min_grad_norm=self.min_grad_norm,
            init=self.init,
            method="exact" if is_exact else "auto",
            metric=self.metric,
            metric_params=self.metric_params,
            random_state=self.random_state,
            n_jobs=threads(self.n_jobs),
            verbose=bool(self.verbose),
        ).fit(X)
        # Equal rows are one point, and the model then has none of these.
        return self._keep(
            X,
            embedding_=model.embedding_.astype(np.float32),
            kl_divergence_=getattr(model, "kl_divergence_", 0.0),
            learning_rate_=getattr(model, "learning_rate_", 0.0),
            n_iter_=getattr(model, "n_iter_", 1) - 1,
            component_labels_=components_of(model),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _check_limits(self, X: Matrix, is_exact: bool) -> None:
        """Refuse what scikit-learn does. lowdim would put something else in its place."""
        size = X.shape[0]
        if parameters.positive("perplexity", self.perplexity) >= size:
            raise ParameterError(
                f"perplexity ({self.perplexity}) must be less than n_samples ({size})."
            )
        if not is_exact and parameters.integer("n_components", self.n_components) > 3:
            raise ParameterError(
                "'n_components' should be at most 3 under 'barnes_hut'. lowdim.TSNE takes any."
            )
        if self.metric != "precomputed":
            return
        if isinstance(self.init, str) and self.init == "pca":
            raise ParameterError(
                'The parameter init="pca" cannot be used with metric="precomputed". '
                'Use init="random", or lowdim.TSNE, which projects distances too.'
            )
        if X.shape[1] != size:
            raise InputError(f"X must be a square distance matrix; its shape is {X.shape}.")
        if X.min() < 0:
            raise InputError("Negative values in data. X must hold positive distances, or zeros.")
        if not sp.issparse(X):
            return
        if is_exact:
            raise ParameterError("method='exact' needs all distances, and X is sparse.")
        needed = min(int(3 * self.perplexity + 1), size - 1) + 1  # with the row itself
        if (fewest := np.diff(X.indptr).min()) < needed:
            raise InputError(
                f"{needed} neighbors per samples are required, but some samples have only "
                f"{fewest}. Lower perplexity, or give more distances."
            )


def trustworthiness(
    X: Any, X_embedded: Any, *, n_neighbors: int = 5, metric: Any = "euclidean"
) -> float:
    """`lowdim.quality.trustworthiness` of all rows, with scikit-learn's parameters.

    Examples
    --------
    >>> trustworthiness([[0], [1], [3], [7]], [[0], [2], [6], [14]], n_neighbors=1)
    1.0
    """
    size = check_input(X).values.shape[0]
    if parameters.integer("n_neighbors", n_neighbors) >= size / 2:
        raise ParameterError(
            f"n_neighbors ({n_neighbors}) should be less than half of {size} rows."
        )
    Y = as_dense(check_input(X_embedded, "X_embedded").values)
    return float(quality.trustworthiness(X, Y, n_neighbors=n_neighbors, metric=metric, sample=None))
