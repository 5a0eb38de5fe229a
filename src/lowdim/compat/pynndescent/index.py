"""`pynndescent.NNDescent`, over `lowdim.neighbor_graph`."""

from typing import Any

import numpy as np

from lowdim.compat.adapter import seed_of, threads, unsupported
from lowdim.compat.umap.graphs import with_the_row
from lowdim.compat.umap.metrics import native_metric
from lowdim.core import parameters
from lowdim.core.types import Array
from lowdim.neighbors.graph import neighbor_graph

RECALL = 0.99  # about what pynndescent reaches under scanpy's settings, so that clusters agree

# Options that only tune pynndescent's index, and those that tune its queries
_INDEX_OPTIONS = """
    angular_trees compressed degree_prune_aggressiveness delta diversify_alpha diversify_method
    diversify_prob init_dist init_graph leaf_size low_memory max_candidates max_rptree_depth
    max_search_tree_depth n_iters n_search_trees n_trees parallel_batch_queries progressive_build
    propagation_width pruning_degree_multiplier quantization quantization_dims rerank_precision
    search_tree_leaf_budget search_tree_leaf_size tree_codes tree_init
""".split()  # noqa: SIM905
_QUERY_OPTIONS = ["candidate_width", "pre_normalized", "proxy_beam_size", "rerank_width"]


class NNDescent:
    """An index of some rows, with their kNN graph.

    Parameters
    ----------
    data : array or sparse matrix of shape (n_rows, n_features)
        The rows.
    metric, metric_kwds
        The distance and its arguments, under umap-learn's names.
    n_neighbors : int, default=30
        The size of a neighbourhood in `neighbor_graph`, counting the row itself.
    random_state, n_jobs, verbose
        The seed, the threads, and whether to show progress.
    **options
        Those that tune pynndescent's index are accepted. lowdim tunes its own to a measured recall.

    Attributes
    ----------
    neighbor_graph : tuple of two ndarrays of shape (n_rows, n_neighbors)
        Each row's neighbours and their distances.

    Examples
    --------
    >>> NNDescent([[0.0], [1.0], [3.0]], n_neighbors=2).query([[2.5]], k=2)[0].tolist()
    [[2, 1]]
    """

    # `scanpy.tl.ingest` reads these, only to pass them to `make_forest`.
    _raw_data = _angular_trees = n_search_trees = leaf_size = rng_state = None

    def __init__(
        self,
        data: Any,
        metric: Any = "euclidean",
        metric_kwds: Any = None,
        n_neighbors: int = 30,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        _accept(options, _INDEX_OPTIONS)
        self.metric, self.metric_kwds, self.n_neighbors = metric, metric_kwds, n_neighbors
        self.random_state, self.n_jobs = random_state, n_jobs
        self._graph = neighbor_graph(
            data,
            max(parameters.integer("n_neighbors", n_neighbors) - 1, 1),
            **native_metric(metric, metric_kwds, data),
            recall=RECALL,
            random_state=seed_of(random_state),
            n_jobs=threads(n_jobs),
            verbose=bool(verbose),
        )

    @property
    def neighbor_graph(self) -> tuple[Array, Array]:
        indices, distances = with_the_row(self._graph)
        return indices[:, : self.n_neighbors], distances[:, : self.n_neighbors]

    def prepare(self) -> None:
        """Make the index ready for queries, which it already is."""

    def query(
        self, query_data: Any, k: int = 10, epsilon: float = 0.1, **options: Any
    ) -> tuple[Array, Array]:
        """The k nearest rows to each new row, and their distances. `epsilon` is accepted."""
        _accept(options, _QUERY_OPTIONS)
        indices, distances = self._graph.query(query_data, k)
        return indices, distances.astype(np.float32)


def _accept(options: dict[str, Any], accepted: list[str]) -> None:
    for name, value in options.items():
        if name not in accepted:
            raise unsupported(name, value, "install(search=False) leaves pynndescent in place.")
