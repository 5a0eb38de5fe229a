"""pynndescent's transformer, through which scanpy searches large data."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lowdim.compat.adapter import seed_of, threads, with_constructor
from lowdim.compat.pynndescent.index import RECALL
from lowdim.compat.umap.metrics import native_metric
from lowdim.integrations.sklearn import NeighborsTransformer


@with_constructor
class PyNNDescentTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`lowdim.NeighborsTransformer` with the parameters of pynndescent 0.8's transformer.

    Parameters
    ----------
    n_neighbors : int, default=30
        The distances in a row of `transform`. `fit_transform` adds each row's 0 to itself.
    metric, metric_kwds
        The distance, under umap-learn's names.
    random_state, n_jobs, verbose
        The seed, the threads, and whether to show progress. The other parameters tune
        pynndescent's index. They are accepted, and lowdim tunes its own to a measured recall.

    Examples
    --------
    >>> PyNNDescentTransformer(1).fit_transform([[0.0], [1.0], [3.0]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0]]
    """

    n_neighbors: int = 30
    metric: Any = "euclidean"
    metric_kwds: Any = None
    n_trees: int | None = None
    leaf_size: int | None = None
    search_epsilon: float = 0.1
    pruning_degree_multiplier: float = 1.5
    diversify_prob: float = 1.0
    n_search_trees: int | None = None
    tree_init: Any = "auto"
    random_state: Any = None
    n_jobs: int | None = None
    low_memory: bool = True
    max_candidates: int | None = None
    n_iters: int | None = None
    early_termination_value: float = 0.001
    parallel_batch_queries: bool = False
    verbose: bool = False
    quantization: str | None = None
    rerank_precision: str = "float32"
    quantization_dims: int | None = None
    progressive_build: Any = "auto"
    propagation_width: int | None = None

    def fit(self, X: Any, y: Any = None, *, compress_index: bool = True) -> Self:
        """Find the neighbours among the rows of X."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The CSR matrix of each row's distances to itself and its neighbours."""
        transformer = NeighborsTransformer(
            n_neighbors=self.n_neighbors,
            **native_metric(self.metric, self.metric_kwds, X),
            recall=RECALL,
            random_state=seed_of(self.random_state),
            n_jobs=threads(self.n_jobs),
            verbose=bool(self.verbose),
        )
        distances = transformer.fit_transform(X)
        self.transformer_, self.n_samples_fit = transformer, transformer.n_samples_fit_
        return _in_float32(distances)

    def transform(self, X: Any) -> Any:
        """The CSR matrix of each new row's distances to its nearest fitted rows."""
        check_is_fitted(self)
        graph = self.transformer_.graph_
        return _in_float32(self.transformer_._matrix(*graph.query(X)))


def _in_float32(distances: Any) -> Any:
    """The matrix, still nearest first, as scanpy reads it. `astype` would sort it by column."""
    distances.data = distances.data.astype(np.float32)
    return distances
