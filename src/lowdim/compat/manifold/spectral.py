"""`sklearn.manifold.SpectralEmbedding` and its function, over lowdim's search and eigensolvers."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import check_array, check_symmetric

from lowdim.compat.adapter import Adapter, float_type, threads, with_constructor
from lowdim.core import parameters
from lowdim.core.errors import InputError, ParameterError, warn
from lowdim.core.types import Array, Matrix, Sparse
from lowdim.graph.components import connected_components, members_of, subgraph
from lowdim.graph.edges import directed
from lowdim.linalg.eigen import with_fixed_signs
from lowdim.neighbors.graph import neighbor_graph
from lowdim.runtime.parallel import execution_context
from lowdim.spectral.eigensolvers import Eigenpairs, Problem, bottom_eigenpairs
from lowdim.spectral.laplacian import laplacian_eigenpairs

_AFFINITIES = ("nearest_neighbors", "rbf", "precomputed", "precomputed_nearest_neighbors")
_SOLVERS = ("arpack", "lobpcg", "amg")


@with_constructor
class SpectralEmbedding(Adapter):
    """Laplacian eigenmaps, with the parameters, defaults and attributes of scikit-learn's.

    Parameters
    ----------
    n_components, random_state, n_jobs
        The same as in `lowdim.LaplacianEigenmap`.
    affinity : str or callable, default="nearest_neighbors"
        "nearest_neighbors" and "precomputed_nearest_neighbors", for distances, weigh an edge 1 if
        both ends list it, and ½ if one does. "rbf" is a Gaussian kernel on all pairs, "precomputed"
        takes X as the weights, and a function returns them from X.
    gamma : float or None, default=None
        The kernel's coefficient. None means 1 / n_features.
    n_neighbors : int or None, default=None
        The size of a neighbourhood, counting the row itself. None means a tenth of the rows.
    eigen_solver, eigen_tol
        Accepted. lowdim chooses its own solver.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        The map.
    affinity_matrix_ : array or CSR matrix of shape (n_rows, n_rows)
        The weights.
    n_neighbors_ : int
        The size of a neighbourhood, where the affinity has one.
    gamma_ : float
        The coefficient, under "rbf".

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> SpectralEmbedding(3).fit_transform(load_digits().data[:200]).shape
    (200, 3)
    """

    n_components: int = 2
    _: KW_ONLY
    affinity: Any = "nearest_neighbors"
    gamma: float | None = None
    random_state: Any = None
    eigen_solver: str | None = None
    eigen_tol: float | str = "auto"
    n_neighbors: int | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X."""
        if not callable(self.affinity):
            parameters.choice("affinity", self.affinity, _AFFINITIES, "a callable")
        _check_solver(self.eigen_solver)
        rows, chosen = check_array(X, accept_sparse="csr", ensure_min_samples=2), {}
        if callable(self.affinity):
            weights = self.affinity(rows)
        elif self.affinity == "precomputed":
            weights = rows
        elif self.affinity == "rbf":
            gamma = 1 / rows.shape[1] if self.gamma is None else self.gamma
            weights, chosen = rbf_kernel(rows, gamma=gamma), {"gamma_": gamma}
        else:
            k = max(rows.shape[0] // 10, 1) if self.n_neighbors is None else self.n_neighbors
            weights, chosen = self._connectivity(rows, k), {"n_neighbors_": k}
        with execution_context(threads(self.n_jobs), False):
            embedding = _embed(weights, self.n_components, is_normalized=True, drops_first=True)
        return self._keep(X, embedding_=embedding, affinity_matrix_=weights, **chosen)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.affinity in _AFFINITIES[2:]
        return tags

    def _connectivity(self, rows: Matrix, k: Any) -> Sparse:
        """The mean of the kNN graph and its reverse, with each row among its own k."""
        if parameters.integer("n_neighbors", k) > (size := rows.shape[0]):
            raise ParameterError(f"n_neighbors={k} must not exceed n_samples = {size}.")
        indices = np.arange(size)[:, None]
        if k > 1:
            metric = "euclidean" if self.affinity == "nearest_neighbors" else "precomputed"
            options = {"random_state": self.random_state, "n_jobs": threads(self.n_jobs)}
            graph = neighbor_graph(rows, k - 1, metric=metric, **options, verbose=False)
            indices = np.c_[indices, graph.indices]
        links = sp.csr_matrix(directed(indices, np.full(indices.shape, 0.5)))
        return links + links.T


def spectral_embedding(
    adjacency: Any,
    *,
    n_components: int = 8,
    eigen_solver: str | None = None,
    random_state: Any = None,
    eigen_tol: float | str = "auto",
    norm_laplacian: bool = True,
    drop_first: bool = True,
) -> Array:
    """The eigenvectors of a graph's Laplacian that have the least eigenvalues.

    `eigen_solver`, `eigen_tol` and `random_state` are accepted. lowdim chooses its own solver,
    whose result does not depend on a seed.

    Examples
    --------
    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> abs(spectral_embedding(path, n_components=1)).round(3).tolist()
    [[0.707], [0.0], [0.707]]
    """
    _check_solver(eigen_solver)
    is_normalized = parameters.flag("norm_laplacian", norm_laplacian)
    drops_first = parameters.flag("drop_first", drop_first)
    with execution_context(verbose=False):
        return _embed(adjacency, n_components, is_normalized, drops_first)


def _check_solver(name: Any) -> None:
    if name is not None:
        parameters.choice("eigen_solver", name, _SOLVERS, "None")


def _embed(adjacency: Any, n_components: Any, is_normalized: bool, drops_first: bool) -> Array:
    """The solutions f of (D − W) f = λ M f with fᵀ M f = 1, where M is D or the identity."""
    count = parameters.integer("n_components", n_components) + drops_first
    adjacency = check_array(adjacency, accept_sparse="csr")
    weights = sp.csr_array(check_symmetric(adjacency), dtype=np.float64)
    weights = weights - sp.diags_array(weights.diagonal())
    if weights.min() < 0:
        raise InputError("Negative values in data. An affinity cannot be negative.")
    if count > (size := weights.shape[0]):
        raise ParameterError(f"n_components={n_components} is too many for {size} rows.")
    degrees, labels = weights.sum(axis=1), connected_components(weights)
    masses = np.where(is_normalized & (degrees > 0), degrees, 1)
    if labels.any():
        warn(
            f"Graph is not fully connected, so the first axes only tell its {labels.max() + 1} "
            "connected components apart. lowdim.LaplacianEigenmap embeds each alone."
        )
    columns = list(_null_vectors(labels, masses, count).T)
    if (wanted := count - len(columns)) > 0:
        found = []
        for members in members_of(labels):
            if most := min(wanted, len(members) - 1):
                values, vectors, _ = _eigenpairs(subgraph(weights, members), most, is_normalized)
                found += [(*pair, members) for pair in zip(values, vectors.T, strict=True)]
        for _, vector, members in sorted(found, key=lambda one: one[0])[:wanted]:
            columns.append(np.zeros(size))
            columns[-1][members] = vector
    return with_fixed_signs(np.column_stack(columns[drops_first:])).astype(float_type(adjacency))


def _null_vectors(labels: Array, masses: Array, count: int) -> Array:
    """Up to `count` solutions that are constant on each connected component, the constant first."""
    others = np.arange(min(labels.max(), count - 1))
    basis, roots = np.c_[np.ones(len(labels)), labels[:, None] == others], np.sqrt(masses)[:, None]
    return np.linalg.qr(basis * roots)[0] / roots


def _eigenpairs(weights: Sparse, count: int, is_normalized: bool) -> Eigenpairs:
    """A connected graph's solutions after the constant one."""
    if is_normalized:
        return laplacian_eigenpairs(weights, count)
    laplacian = sp.diags_array(weights.sum(axis=1), format="csr") - weights
    return bottom_eigenpairs(Problem(laplacian, np.ones(weights.shape[0]), weights), count)
