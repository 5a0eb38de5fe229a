"""The neighbour graph as users see it: over all rows, and in their own units."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lowdim.core import parameters
from lowdim.core.errors import InputError, warn
from lowdim.core.remote import is_remote, refuse_to_gather
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.data.duplicates import row_hashes
from lowdim.data.points import Points
from lowdim.neighbors import copies
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors, SearchBackend
from lowdim.neighbors.search import SEARCH_METHODS, SearchOptions
from lowdim.runtime.backend import backend_for
from lowdim.runtime.parallel import execution_context

GRAPH_EDGE_BYTES = 20  # an index, a working distance and one in the caller's units


class Matches(NamedTuple):
    """The fitted rows nearest to each new row, and the distances to them."""

    indices: Array
    distances: Array


class NeighborGraph:
    """Each row's nearest other rows, nearest first.

    `lowdim.neighbor_graph` finds one. To wrap another library's result, pass its two arrays of
    shape (n_rows, n_neighbors). They may be unsorted, list the row itself, and mark gaps with
    the index -1. Distances must be plain, not squared.

    Attributes
    ----------
    indices, distances : read-only arrays of shape (n_rows, n_neighbors)
        A row with too few known neighbours ends in -1 and infinity.
    recall : float or None
        The share of true neighbours found: 1 for an exact search, measured on a sample for an
        approximate one, and None for another library's graph.

    Examples
    --------
    >>> NeighborGraph([[0, 1], [1, 0], [2, 1]], [[0, 1.0], [0, 1.0], [0, 2.5]]).indices.tolist()
    [[1], [0], [1]]
    """

    recall: float | None = None
    search: dict[str, Any]
    _nearest: NearestNeighbors | None = None
    _n_jobs = -1

    def __init__(self, indices: Any, distances: Any) -> None:
        indices, distances = _check_arrays(indices, distances)
        lists_itself = (indices == np.arange(len(indices))[:, None]).any(axis=1).mean() > 0.5
        width = indices.shape[1] - lists_itself
        if not width:
            raise InputError("indices must name a neighbour besides the row itself.")
        self._set(*(a[:, :width].copy() for a in copies.tidy(indices, distances)))
        self.search = {"method": "given"}

    def _set(self, indices: Array, distances: Array) -> None:
        self.indices, self.distances = indices.view(), distances.view()
        self.indices.flags.writeable = self.distances.flags.writeable = False

    @property
    def n_neighbors(self) -> int:
        return self.indices.shape[1]

    def __repr__(self) -> str:
        recall = "unknown" if self.recall is None else f"{self.recall:.3f}"
        return f"<NeighborGraph: {len(self.indices)} rows × {self.n_neighbors}, recall {recall}>"

    def query(self, X: Any, n_neighbors: int | None = None) -> Matches:
        """Find the graph's rows that are nearest to each new row, to the same recall."""
        if self._nearest is None:
            raise InputError("This graph was made from arrays, so it has no rows to search.")
        if is_remote(X):
            refuse_to_gather("query")
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        k = _at_most(parameters.integer("n_neighbors", k), len(self.indices))
        points = self._nearest.points
        with execution_context(self._n_jobs):
            data = check_input(X)
            points.check_new(data, "the graph")
            row_hashes(data)
            found = self._nearest.query(points.encode(data, np.arange(data.values.shape[0])), k)
        return Matches(*_for_users(found, points, k, for_points=False))


def neighbor_graph(
    X: Any,
    n_neighbors: int = 15,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    method: str = "auto",
    recall: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = -1,
    verbose: bool | None = None,
) -> NeighborGraph:
    """Find each row's nearest other rows, once, for any estimator's `fit(X, neighbors=graph)`.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        Rows of features, or distances if `metric="precomputed"`. A Dask array or frame is
        searched on its workers.
    n_neighbors : int
        Never counts the row itself.
    metric, metric_params : str or callable, dict
        See `docs/neighbors.md` for the names. `metric_params` holds `p` for "minkowski",
        or a callable's keyword arguments.
    method : "auto", "exact" or "approximate"
        "auto" is exact for small or low-dimensional data.
    recall : float
        The share of true neighbours that an approximate search must find.

    Examples
    --------
    >>> graph = neighbor_graph([[0.0], [1.0], [3.0]], n_neighbors=1)
    >>> graph.indices.tolist(), graph.distances.tolist(), graph.recall
    ([[1], [0], [1]], [[1.0], [1.0], [2.0]], 1.0)
    """
    k = parameters.integer("n_neighbors", n_neighbors)
    options = SearchOptions(
        parameters.choice("method", method, SEARCH_METHODS),
        parameters.positive("recall", recall, 1),
        parameters.seed(random_state),
    )
    with execution_context(n_jobs, verbose):
        backend: SearchBackend = backend_for(X)
        nearest = backend.nearest_neighbors(X, metric, metric_params, options)
        if nearest.points.n_rows < 2:
            raise InputError("X has 1 sample, and a neighbour graph needs at least 2.")
        k = _at_most(k, nearest.points.n_rows - 1)
        found = nearest.knn_graph(k, None, edge_bytes=GRAPH_EDGE_BYTES, is_wide=True)
    graph = NeighborGraph.__new__(NeighborGraph)
    graph._set(*_for_users(found, nearest.points, k, for_points=True))
    graph.recall, graph.search = found.recall, dict(found.search)
    graph._nearest = replace(nearest, given=found)
    graph._n_jobs = n_jobs or 1
    return graph


def _for_users(found: KNN, points: Points, k: int, for_points: bool) -> tuple[Array, Array]:
    found = copies.among_rows(found, points.unique, k, for_points)
    return found.indices, found.distances.astype(np.float64) * points.space.unit


def _at_most(k: int, available: int) -> int:
    if k > available:
        warn(f"n_neighbors={k} was lowered to {available}, as there are no more rows.")
    return min(k, available)


def _check_arrays(indices: Any, distances: Any) -> tuple[Array, Array]:
    indices, distances = np.asarray(indices), np.asarray(distances)
    if indices.ndim != 2 or indices.shape != distances.shape or not indices.size:
        raise InputError(
            "indices and distances must both have the shape (n_rows, n_neighbors); "
            f"got {indices.shape} and {distances.shape}."
        )
    if indices.dtype.kind not in "iu" or distances.dtype.kind not in "iuf":
        raise InputError(
            "indices must hold integers and distances numbers, in that order; "
            f"got {indices.dtype} and {distances.dtype}."
        )
    indices, distances = indices.astype(np.int64), distances.astype(np.float64)
    largest = np.max(distances, where=np.isfinite(distances) & (indices >= 0), initial=0)
    for name, array, faulty, rule in (
        ("indices", indices, (indices < -1) | (indices >= len(indices)), "names no row"),
        (
            "distances",
            distances,
            ~(distances >= -1e-3 * largest) & (indices >= 0),
            "is no distance",
        ),
    ):
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            raise InputError(
                f"{name} holds {array[row, column]} at row {row}, column {column}, which {rule}."
            )
    return indices, distances.clip(min=0)
