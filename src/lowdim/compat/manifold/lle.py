"""`sklearn.manifold.LocallyLinearEmbedding` and its function, over lowdim's."""

from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted

from lowdim.compat.adapter import (
    Adapter,
    components_of,
    require_defaults,
    threads,
    unsupported,
    with_constructor,
)
from lowdim.compat.manifold.solvers import EIGEN_SOLVERS, SEARCHES, check_neighbor_count
from lowdim.core import parameters
from lowdim.core.types import Array
from lowdim.methods import lle as native


@with_constructor
class LocallyLinearEmbedding(Adapter):
    """`lowdim.LocallyLinearEmbedding` with scikit-learn's parameters, defaults and attributes.

    Parameters
    ----------
    n_neighbors, n_components, reg, method, random_state, n_jobs
        The same as in `lowdim.LocallyLinearEmbedding`, but for the defaults.
    eigen_solver, tol, max_iter, neighbors_algorithm
        Accepted. lowdim chooses its own solver and search.
    hessian_tol, modified_tol
        Refused, unless at their defaults, under the method that reads them.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        The map.
    reconstruction_error_ : float
        The sum of its eigenvalues.
    nbrs_ : NearestNeighbors
        scikit-learn's own, fitted when it is first read.

    Examples
    --------
    >>> from sklearn.datasets import make_s_curve
    >>> X, _ = make_s_curve(300, random_state=0)
    >>> LocallyLinearEmbedding(n_neighbors=10, eigen_solver="dense").fit_transform(X).shape
    (300, 2)
    """

    _: KW_ONLY
    n_neighbors: int = 5
    n_components: int = 2
    reg: float = 1e-3
    eigen_solver: str = "auto"
    tol: float = 1e-6
    max_iter: int = 100
    method: str = "standard"
    hessian_tol: float = 1e-4
    modified_tol: float = 1e-12
    neighbors_algorithm: str = "auto"
    random_state: Any = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X."""
        parameters.choice("eigen_solver", self.eigen_solver, EIGEN_SOLVERS)
        parameters.choice("neighbors_algorithm", self.neighbors_algorithm, SEARCHES)
        if self.method == "hessian":
            require_defaults(vars(self), hessian_tol=LocallyLinearEmbedding.hessian_tol)
        if self.method == "modified":
            require_defaults(vars(self), modified_tol=LocallyLinearEmbedding.modified_tol)
        check_neighbor_count(self.n_neighbors, X)
        model = native.LocallyLinearEmbedding(
            n_components=self.n_components,
            n_neighbors=self.n_neighbors,
            method=self.method,
            reg=self.reg,
            random_state=self.random_state,
            n_jobs=threads(self.n_jobs),
            verbose=False,
        ).fit(X)
        return self._keep(
            X,
            embedding_=model.embedding_,
            reconstruction_error_=getattr(model, "reconstruction_error_", 0.0),
            component_labels_=components_of(model),
            _model=model,
            _rows=X,
        )

    def transform(self, X: Any) -> Array:
        """Place rows in the fitted map."""
        check_is_fitted(self)
        return np.asarray(self._model.transform(X))

    @cached_property
    def nbrs_(self) -> NearestNeighbors:
        check_is_fitted(self)
        options = {"algorithm": self.neighbors_algorithm, "n_jobs": self.n_jobs}
        return NearestNeighbors(n_neighbors=self.n_neighbors, **options).fit(self._rows)


def locally_linear_embedding(
    X: Any,
    *,
    n_neighbors: int,
    n_components: int,
    reg: float = 1e-3,
    eigen_solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int = 100,
    method: str = "standard",
    hessian_tol: float = 1e-4,
    modified_tol: float = 1e-12,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> tuple[Array, float]:
    """The map and the reconstruction error of a `LocallyLinearEmbedding` with these parameters.

    X may also be a fitted, Euclidean `NearestNeighbors`, whose rows are embedded.
    """
    model = LocallyLinearEmbedding(**{name: v for name, v in locals().items() if name != "X"})
    if isinstance(X, NearestNeighbors):
        if X.effective_metric_ != "euclidean":
            raise unsupported("X", X, "lowdim.LocallyLinearEmbedding takes a metric.")
        X = X._fit_X
    model.fit(X)
    return model.embedding_, model.reconstruction_error_
