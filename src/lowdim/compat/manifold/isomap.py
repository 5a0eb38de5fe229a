"""`sklearn.manifold.Isomap`, over `lowdim.Isomap`."""

from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import KernelPCA
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted

from lowdim.compat.adapter import Adapter, components_of, float_type, threads, with_constructor
from lowdim.compat.manifold.solvers import EIGEN_SOLVERS, SEARCHES, check_neighbor_count
from lowdim.core import parameters
from lowdim.core.errors import ParameterError, warn
from lowdim.core.types import Array
from lowdim.methods import isomap as native


@with_constructor
class Isomap(Adapter):
    """`lowdim.Isomap` with the parameters, defaults and attributes of scikit-learn's `Isomap`.

    It uses all geodesics, never landmarks. Connected components are embedded alone, not bridged.

    Parameters
    ----------
    n_neighbors, radius, n_components, metric, metric_params, n_jobs
        The same as in `lowdim.Isomap`, but for the defaults.
    p : float, default=2
        The order of `metric="minkowski"`.
    eigen_solver, tol, max_iter, path_method, neighbors_algorithm
        Accepted. lowdim chooses its own solvers and search.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        The map.
    dist_matrix_ : ndarray of shape (n_rows, n_rows)
        The geodesic distances, which are infinite between connected components.
    kernel_pca_, nbrs_ : KernelPCA, NearestNeighbors
        scikit-learn's own, fitted when they are first read.

    Examples
    --------
    >>> model = Isomap(n_neighbors=1, n_components=1).fit([[0, 0], [3, 0], [3, 4]])
    >>> model.dist_matrix_[0].round(3).tolist()
    [0.0, 3.0, 7.0]
    """

    _: KW_ONLY
    n_neighbors: int | None = 5
    radius: float | None = None
    n_components: int = 2
    eigen_solver: str = "auto"
    tol: float = 0
    max_iter: int | None = None
    path_method: str = "auto"
    neighbors_algorithm: str = "auto"
    n_jobs: int | None = None
    metric: Any = "minkowski"
    p: float = 2
    metric_params: dict[str, Any] | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X."""
        parameters.choice("eigen_solver", self.eigen_solver, EIGEN_SOLVERS)
        parameters.choice("path_method", self.path_method, ("auto", "FW", "D"))
        parameters.choice("neighbors_algorithm", self.neighbors_algorithm, SEARCHES)
        if self.n_neighbors is not None:
            if self.radius is not None:
                raise ParameterError(
                    "Both n_neighbors and radius are provided. A radius needs n_neighbors=None."
                )
            check_neighbor_count(self.n_neighbors, X)
        order = {"p": self.p} if self.metric == "minkowski" else {}
        model = native.Isomap(
            n_components=self.n_components,
            n_neighbors=self.n_neighbors,
            radius=self.radius,
            n_landmarks=None,
            metric=self.metric,
            metric_params=order | (self.metric_params or {}),
            n_jobs=threads(self.n_jobs),
            verbose=False,
        ).fit(X)
        embedding, labels = model.embedding_.astype(float_type(X)), components_of(model)
        if labels.any():
            found = f"The number of connected components is {labels.max() + 1}"
            if self.metric == "precomputed" and sp.issparse(X):
                raise RuntimeError(f"{found}, and X holds too few distances to arrange them.")
            warn(f"{found}. scikit-learn bridges them, and lowdim does not: its map differs.")
        return self._keep(X, embedding_=embedding, component_labels_=labels, _model=model, _rows=X)

    def transform(self, X: Any) -> Array:
        """Place rows in the fitted map."""
        check_is_fitted(self)
        return np.asarray(self._model.transform(X), float_type(X))

    def reconstruction_error(self) -> float:
        """The norm of the difference between the geodesics' and the map's kernels, for each row."""
        check_is_fitted(self)
        return self._model.reconstruction_error()

    @cached_property
    def dist_matrix_(self) -> Array:
        check_is_fitted(self)
        return self._model.dist_matrix_.astype(self.embedding_.dtype, copy=False)

    @cached_property
    def kernel_pca_(self) -> KernelPCA:
        if np.isinf(self.dist_matrix_).any():
            raise AttributeError(
                "kernel_pca_ needs a connected graph. Raise n_neighbors or radius."
            )
        model = KernelPCA(self.embedding_.shape[1], kernel="precomputed", random_state=0)
        return model.set_output(transform="default").fit(self.dist_matrix_**2 / -2)

    @cached_property
    def nbrs_(self) -> NearestNeighbors:
        check_is_fitted(self)
        names = "n_neighbors", "radius", "metric", "p", "metric_params", "n_jobs"
        options = {name: getattr(self, name) for name in names}
        return NearestNeighbors(algorithm=self.neighbors_algorithm, **options).fit(self._rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
