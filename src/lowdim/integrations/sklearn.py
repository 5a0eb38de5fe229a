"""lowdim's neighbour search as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lowdim.core import parameters
from lowdim.core.types import Array
from lowdim.core.validation import check_input
from lowdim.graph.edges import directed
from lowdim.neighbors.graph import neighbor_graph


class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn rows into a sparse kNN graph of their nearest fitted rows.

    It stands in for scikit-learn's `KNeighborsTransformer`: before any step that takes
    `metric="precomputed"`, or as `scanpy.pp.neighbors(adata, transformer=...)`.

    Parameters
    ----------
    n_neighbors : int, default=15
        The number of neighbours of each row.
    mode : {"distance", "connectivity"}, default="distance"
        A row holds `n_neighbors + 1` distances, or else `n_neighbors` ones, as it does in
        scikit-learn. A fitted row is its own first entry.
    metric : str or callable, default="euclidean"
        The distance in X: a name such as "cosine" or "precomputed", or a function of two rows.
    metric_params : dict, optional
        `p` for "minkowski", or a callable's keyword arguments.
    method : {"auto", "exact", "approximate"}, default="auto"
        The kind of search. "auto" is exact for small or low-dimensional data.
    recall : float, default=0.95
        The share of true neighbours that an approximate search must find.
    random_state : int, NumPy generator or None, default=0
        The seed of an approximate search.
    n_jobs : int or None, default=-1
        The number of threads. -1 uses all cores, and None one.
    verbose : bool, optional
        Whether to show progress bars. By default, only on a terminal or in a notebook.

    Attributes
    ----------
    graph_ : NeighborGraph
        The kNN graph of the fitted rows.
    n_samples_fit_ : int
        The number of fitted rows.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> NeighborsTransformer(n_neighbors=1).fit_transform([[0.0], [1.0], [3.0]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0]]
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 15,
        mode: str = "distance",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        method: str = "auto",
        recall: float = 0.95,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.metric = metric
        self.metric_params = metric_params
        self.method = method
        self.recall = recall
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the neighbours among the rows of X.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            Rows of features, or distances if `metric="precomputed"`.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        search = self.get_params(deep=False)
        mode = parameters.choice("mode", search.pop("mode"), ("distance", "connectivity"))
        self.graph_, self._has_distances = neighbor_graph(X, **search), mode == "distance"
        self.n_samples_fit_ = self._n_features_out = len(self.graph_.indices)
        self._width = min(self.n_neighbors + self._has_distances, self.n_samples_fit_)
        validate_data(self, X if hasattr(X, "shape") else np.asarray(X), skip_check_array=True)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Find the neighbours among the rows of X, and return their graph.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            Rows of features, or distances if `metric="precomputed"`.
        y : None
            Ignored.

        Returns
        -------
        CSR matrix of shape (n_rows, n_rows)
            Each row's neighbours, nearest first.
        """
        graph = self.fit(X).graph_
        indices = np.c_[np.arange(len(graph.indices)), graph.indices]
        return self._matrix(indices, np.pad(graph.distances, ((0, 0), (1, 0))))

    def transform(self, X: Any) -> Any:
        """Find the fitted rows that are nearest to each new row.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            New rows, or their distances to the fitted ones if `metric="precomputed"`.

        Returns
        -------
        CSR matrix of shape (n_rows, n_samples_fit_)
            Each row's neighbours, nearest first.
        """
        check_is_fitted(self)
        assert self.graph_._nearest is not None
        self.graph_._nearest.points.check_new(check_input(X), type(self).__name__)
        return self._matrix(*self.graph_.query(X, self._width))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _matrix(self, indices: Array, distances: Array) -> Any:
        """The neighbours as a CSR matrix, since scanpy takes no sparse array.

        They come nearest first and with their zeros stored, as its readers expect.
        """
        indices, distances = indices[:, : self._width], distances[:, : self._width]
        values = distances if self._has_distances else np.ones(indices.shape)
        return sp.csr_matrix(directed(indices, values, self.n_samples_fit_))
