"""Metric and non-metric multidimensional scaling (Kruskal 1964, de Leeuw 1977)."""

from typing import Any, Self

from lowdim.core import parameters
from lowdim.core.validation import Input
from lowdim.layout.loop import Callback
from lowdim.methods.stress_embedding import StressEmbedding
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.stress.weights import check_weights, points_with_gaps


class MDS(StressEmbedding):
    """Match all distances in the map to the data's, or only their order.

    Parameters
    ----------
    n_components : int, default=2
    metric_mds : bool, default=True
        False keeps only the order of the distances, with ties free. The map is then scaled to
        about the data's distances.
    init : "classical_mds", "random" or array, default="classical_mds"
    n_init : int or "auto", default="auto"
        The number of starts, of which the best is kept. Those after the first are random.
        "auto" is 1 for metric MDS, and otherwise 2,000 / n_rows, from 1 to 20.
    max_iter : int, default=300
    eps : float, default=1e-6
        Stop when an iteration lowers the stress by less than this share of it.
    n_landmarks : int, "auto" or None, default="auto"
        Fit so many random rows, and place the rest. "auto" fits all rows up to 5,000, or up to
        2,000 if non-metric. Weights or missing distances always fit all.
    normalized_stress : bool or "auto", default="auto"
        Whether `stress_` is Kruskal's stress-1. "auto" is True for non-metric MDS.
    metric, metric_params, callback, random_state, n_jobs, verbose
        As in `lowdim.UMAP`. Entries that sparse precomputed distances lack are missing.

    Attributes
    ----------
    embedding_ : array of shape (n_rows, n_components)
    stress_ : float
        Σ w (d − δ)² over the pairs, or stress-1: the root of that over Σ w d². With landmarks
        it is estimated from them.
    n_iter_ : int

    Examples
    --------
    >>> square = [[0, 1, 0, 1], [1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 1, 0]]
    >>> model = MDS(metric="precomputed").fit(square, weights=square)  # no diagonals known
    >>> model.stress_ < 1e-9
    True
    """

    def __init__(
        self,
        *,
        n_components: int = 2,
        metric_mds: bool = True,
        init: Any = "classical_mds",
        n_init: int | str = "auto",
        max_iter: int = 300,
        eps: float = 1e-6,
        n_landmarks: int | str | None = "auto",
        normalized_stress: bool | str = "auto",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        callback: Callback | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.eps = eps
        self.n_landmarks = n_landmarks
        self.normalized_stress = normalized_stress
        self.metric = metric
        self.metric_params = metric_params
        self.callback = callback
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, *, neighbors: NeighborGraph | None = None, weights: Any = None
    ) -> Self:
        """Embed the rows of X. `weights` is a symmetric matrix with one for each pair of rows.

        A weight of 0 marks a missing distance, whose entry in X may be anything, or NaN.
        """
        return self._fitted_with(X, neighbors, weights=weights)

    def _stress(self) -> tuple[str, bool]:
        is_metric = parameters.flag("metric_mds", self.metric_mds)
        kind, asked = "metric" if is_metric else "nonmetric", self.normalized_stress
        if isinstance(asked, str) and asked == "auto":
            return kind, not is_metric
        return kind, parameters.flag("normalized_stress", asked)

    def _load(self, data: Input, graph: NeighborGraph | None, **extras: Any) -> NearestNeighbors:
        if extras["weights"] is None or self.metric != "precomputed":
            return super()._load(data, graph)
        weights = check_weights(extras["weights"], data.values.shape[0])
        return NearestNeighbors.build(points_with_gaps(data, weights))
