"""The kNN graph as users see it: over all rows, and in their own units."""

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
from lowdim.data.spaces.precomputed import ROUND_OFF
from lowdim.neighbors import copies
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors, SearchBackend
from lowdim.neighbors.search import SEARCH_METHODS, SearchOptions
from lowdim.runtime.backend import backend_for, in_host_memory
from lowdim.runtime.parallel import execution_context

GRAPH_EDGE_BYTES = 20  # an index, a working distance and one in the caller's units


class Matches(NamedTuple):
    """The fitted rows nearest to each new row, and the distances to them."""

    indices: Array
    distances: Array


class NeighborGraph:
    """A k-nearest-neighbour (kNN) graph: each row's nearest other rows, nearest first.

    `lowdim.neighbor_graph` finds one. Call the class itself to wrap another library's result.
    Either can be given to an estimator, as in `fit(X, neighbors=graph)`.

    Parameters
    ----------
    indices : integer array of shape (n_rows, n_neighbors)
        The numbers of each row's neighbours. They may be unsorted, list the row itself, and be
        padded with -1. If most rows list themselves, the graph has one column fewer.
    distances : array of shape (n_rows, n_neighbors)
        The distances to those neighbours. They must be plain, not squared.

    Attributes
    ----------
    indices : read-only array of shape (n_rows, n_neighbors)
        Each row's neighbours. A row with too few known ones is padded with -1.
    distances : read-only array of shape (n_rows, n_neighbors)
        The distances to them, in ascending order. Those of padding are infinite.
    n_neighbors : int
        The number of neighbours a row, not counting the row itself.
    recall : float or None
        The share of true neighbours found: 1 for an exact search, measured on a sample for an
        approximate one, and None for another library's graph.
    search : dict
        How the neighbours were found. "method" is "exact", "approximate", or "given" for another
        library's graph, which has no other key. "index" is "brute_force", "kd_tree", "ivf",
        "inverted" or "shards". An approximate search adds "n_probes" (the IVF lists that a row
        probed, or sixteens of entries in each list of an inverted index), "n_candidates" (the
        candidates that it then measured) and "nndescent_rounds". On Dask there are instead
        "n_shards" and, if approximate, "shard_recall" (the recall asked of each shard). A search
        on a card adds "device", which is "cuda", and its effort is "n_probes" (the mean) and
        "margin".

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
        """Keep read-only views of the arrays."""
        self.indices, self.distances = indices.view(), distances.view()
        self.indices.flags.writeable = self.distances.flags.writeable = False

    @property
    def n_neighbors(self) -> int:
        return self.indices.shape[1]

    def __repr__(self) -> str:
        recall = "unknown" if self.recall is None else f"{self.recall:.3f}"
        return f"<NeighborGraph: {len(self.indices)} rows × {self.n_neighbors}, recall {recall}>"

    def query(self, X: Any, n_neighbors: int | None = None) -> Matches:
        """Find the graph's rows that are nearest to each new row, to the same recall.

        Only a graph from `lowdim.neighbor_graph` has rows to search. A row's result does not
        depend on the other rows of X.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_queries, n_features)
            New rows with the graph's columns. Under `metric="precomputed"`, each one's distances
            to the graph's rows.
        n_neighbors : int or None, default=None
            The number of neighbours to find. None means as many as the graph holds. It is
            lowered, with a warning, if the graph has fewer rows.

        Returns
        -------
        indices : array of shape (n_queries, n_neighbors)
            The numbers of the graph's rows, nearest first, padded with -1 if too few are known.
        distances : array of shape (n_queries, n_neighbors)
            The distances to them. The two arrays come as a named tuple.

        Examples
        --------
        >>> graph = neighbor_graph([[0.0], [1.0], [3.0]], n_neighbors=1)
        >>> indices, distances = graph.query([[2.5]], n_neighbors=2)
        >>> indices.tolist(), distances.tolist()
        ([[2, 1]], [[0.5, 1.5]])
        """
        if self._nearest is None:
            raise InputError("This graph was made from arrays, so it has no rows to search.")
        if is_remote(X):
            refuse_to_gather("query")
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        k = _at_most(parameters.integer("n_neighbors", k), len(self.indices))
        points = self._nearest.points
        with execution_context(self._n_jobs):
            data = check_input(in_host_memory(X))
            points.check_new(data, "the graph")
            row_hashes(data, points.is_precomputed)  # refuses cells that are not numbers
            batch = points.encode(data, np.arange(data.values.shape[0]))
            found = self._nearest.query(batch, k, with_unrelated=True)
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
    device: str = "cpu",
    n_jobs: int | None = -1,
    verbose: bool | None = None,
) -> NeighborGraph:
    """Find each row's nearest other rows, once, for any estimator's `fit(X, neighbors=graph)`.

    An approximate search takes candidates from an IVF index for dense rows, or an inverted index
    for sparse ones, and refines them by NN-descent. The true metric gives every distance.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_rows, n_features)
        Rows of features, or a square matrix of distances if `metric="precomputed"`. A Dask array
        or frame is searched on its workers.
    n_neighbors : int, default=15
        The number of neighbours a row, never counting the row itself. It is lowered, with a
        warning, if there are too few rows.
    metric : str or callable, default="euclidean"
        A name of SciPy's or umap-learn's, such as "cosine", "manhattan", "jaccard", "hellinger" or
        "haversine"; a function of two float64 rows; or "precomputed" if X holds distances.
    metric_params : dict or None, default=None
        The metric's parameters, such as `p` for "minkowski", or a callable's keyword arguments.
    method : "auto", "exact" or "approximate", default="auto"
        "auto" is exact up to 5,000 distinct rows (1,250 for a callable), and in so few dense
        columns that a k-d tree can search them. Precomputed distances are always searched exactly.
    recall : float, default=0.95
        The share of true neighbours that an approximate search must find, as measured on a
        sample. 1 makes the search exact.
    random_state : int, NumPy generator or None, default=0
        Seeds the index and that sample. None uses NumPy's global state.
    device : "cpu" or "cuda", default="cpu"
        Where the search and `query` run. "cuda" is an NVIDIA card, and needs the `cuda` extra. It
        searches dense rows under the metrics that rank as the Euclidean does, such as "cosine",
        and the CPU all others.
    n_jobs : int or None, default=-1
        The number of threads, which never changes the result. -1 uses all cores, and None one.
    verbose : bool or None, default=None
        Whether to show progress. None shows it on a terminal or in a notebook only.

    Returns
    -------
    graph : NeighborGraph
        The neighbours, their distances and the recall. It keeps a copy of the rows for `query`.

    References
    ----------
    H. Jégou, M. Douze and C. Schmid, "Product Quantization for Nearest Neighbor Search", IEEE
    Transactions on Pattern Analysis and Machine Intelligence 33(1), 2011, for the IVF index.

    W. Dong, M. Charikar and K. Li, "Efficient k-nearest neighbor graph construction for generic
    similarity measures", International Conference on World Wide Web, 2011, for NN-descent.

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
        backend: SearchBackend = backend_for(X, device)
        if device != "cpu" and is_remote(X):
            refuse_to_gather(f"{device=}")
        nearest = backend.nearest_neighbors(in_host_memory(X), metric, metric_params, options)
        if nearest.points.n_rows < 2:
            raise InputError("X has 1 sample, and a neighbour graph needs at least 2.")
        k = _at_most(k, nearest.points.n_rows - 1)
        found = nearest.knn_graph(k, None, GRAPH_EDGE_BYTES, is_wide=True, with_unrelated=True)
    graph = NeighborGraph.__new__(NeighborGraph)
    graph._set(*_for_users(found, nearest.points, k, for_points=True))
    graph.recall, graph.search = found.recall, dict(found.search)
    graph._nearest = replace(nearest, given=found)
    graph._n_jobs = n_jobs or 1
    return graph


def _for_users(found: KNN, points: Points, k: int, for_points: bool) -> tuple[Array, Array]:
    """Indices and distances over all rows, in the caller's units."""
    found = copies.among_rows(found, points.unique, k, for_points)
    return found.indices, found.distances.astype(np.float64) * points.space.unit


def _at_most(k: int, available: int) -> int:
    """Lower k to the rows available, with a warning."""
    if k > available:
        warn(f"n_neighbors={k} was lowered to {available}, as there are no more rows.")
    return min(k, available)


def _check_arrays(indices: Any, distances: Any) -> tuple[Array, Array]:
    """Check another library's result, and return it as int64 and float64 arrays."""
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
            ~(distances >= -ROUND_OFF * largest) & (indices >= 0),
            "is no distance",
        ),
    ):
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            raise InputError(
                f"{name} holds {array[row, column]} at row {row}, column {column}, which {rule}."
            )
    return indices, distances.clip(min=0)
