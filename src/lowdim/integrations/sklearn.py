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
    """Turn rows into a sparse graph of their nearest fitted rows.

    It stands in for scikit-learn's `KNeighborsTransformer`: before any step that takes
    `metric="precomputed"`, or as `scanpy.pp.neighbors(adata, transformer=...)`.

    Parameters
    ----------
    n_neighbors : int, default=15
    mode : "distance" or "connectivity", default="distance"
        As in scikit-learn, a row holds `n_neighbors + 1` distances, or else `n_neighbors` ones.
        A fitted row is its own first entry.
    metric, metric_params, method, recall, random_state, n_jobs, verbose
        As in `lowdim.neighbor_graph`.

    Attributes
    ----------
    graph_ : NeighborGraph
    n_samples_fit_ : int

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
        """Find the neighbours among the rows of X."""
        search = self.get_params(deep=False)
        mode = parameters.choice("mode", search.pop("mode"), ("distance", "connectivity"))
        self.graph_, self._has_distances = neighbor_graph(X, **search), mode == "distance"
        self.n_samples_fit_ = self._n_features_out = len(self.graph_.indices)
        self._width = min(self.n_neighbors + self._has_distances, self.n_samples_fit_)
        validate_data(self, X if hasattr(X, "shape") else np.asarray(X), skip_check_array=True)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The graph among the rows of X, as a square CSR matrix."""
        graph = self.fit(X).graph_
        indices = np.c_[np.arange(len(graph.indices)), graph.indices]
        return self._matrix(indices, np.pad(graph.distances, ((0, 0), (1, 0))))

    def transform(self, X: Any) -> Any:
        """A CSR matrix with a row for each row of X, and a column for each fitted row."""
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
        """Nearest first and with its zeros stored, as its readers expect. scanpy needs a matrix."""
        indices, distances = indices[:, : self._width], distances[:, : self._width]
        values = distances if self._has_distances else np.ones(indices.shape)
        return sp.csr_matrix(directed(indices, values, self.n_samples_fit_))
