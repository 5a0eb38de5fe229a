"""Stochastic proximity embedding (Agrafiotis and Xu, 2002)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lowdim.core import parameters
from lowdim.core.fields import STATISTIC, Count, Maybe, Plain, Schema
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.graph.edges import lengths
from lowdim.layout.initialization import check_init
from lowdim.layout.loop import Callback, check_callback, optimize
from lowdim.methods.base import GRAPH_ATTRIBUTES, Embedding
from lowdim.spectral.per_component import ComponentSplit
from lowdim.stress.initialization import SPE_INITS, initialize_spe
from lowdim.stress.spe import SPEOptimizer, SPESchedule
from lowdim.stress.transform import place_by_stress

_COVERED = 0.95  # of rows have all their neighbours within the cutoff; outliers would inflate it


@dataclass(frozen=True)
class _Settings:
    n_components: int
    n_neighbors: int
    cutoff: float | None
    schedule: SPESchedule


class SPE(Embedding):
    """Stochastic proximity embedding (SPE).

    It matches near distances and keeps far rows at least as far, one pair at a time. Time and
    memory are linear in the number of rows.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    cutoff : float or None, default=None
        Pairs within this distance are near. None is the distance within which 95 % of rows have
        their `n_neighbors`.
    n_neighbors : int, default=10
        The k of the kNN graph from which near pairs are drawn, where uniform ones are seldom near.
    max_iter : int, default=100
        The number of cycles.
    learning_rate : float, default=2
        The rate λ in the first cycle. At 1, a step gives its pair exactly their distance.
    final_learning_rate : float, default=0.01
        λ in the last cycle, to which it falls linearly.
    init : "auto", "pca", "random" or array, default="auto"
        The initialisation. "auto" is Isomap with 50 landmarks: local steps alone take ever longer
        to unroll more rows. An array has the shape (n_rows, n_components).
    metric : str or callable, default="euclidean"
        A name of SciPy's or umap-learn's, such as "cosine", "manhattan", "jaccard", "hellinger" or
        "haversine"; a function of two rows; or "precomputed" if X holds distances.
    metric_params : dict or None, default=None
        The metric's parameters, such as `p` for "minkowski", or a callable's keyword arguments.
    callback : callable or None, default=None
        Called with a `lowdim.Step` after each cycle. Returning True stops the fit.
    random_state : int, NumPy generator or None, default=0
        The seed of all random choices. None draws it from NumPy's global state.
    n_jobs : int or None, default=-1
        The number of threads, which never changes the result. -1 uses all cores.
    verbose : bool or None, default=None
        Whether to show progress. None shows it on a terminal or in a notebook only.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        The map: the coordinates of each fitted row.
    cutoff_ : float
        `cutoff`, as given or as taken from the data.
    stress_ : float
        Σ (d − δ)²/δ ÷ Σ δ over the graph's edges and a sample of pairs, for distances d in the map
        and δ in the data. A far pair counts only if it is too near in the map.
    init_ : str
        The initialisation: "isomap", "pca", "random" or "given".
    n_iter_ : int
        The number of cycles that were run.
    component_labels_ : ndarray of shape (n_rows,)
        Each row's connected component of the kNN graph, numbered from the largest.
    n_neighbors_ : int
        The number of neighbours that each row had.
    recall_ : float or None
        The share of true neighbours that the search found, as measured on a sample. It is 1 if the
        search was exact, and None for another library's graph.
    search_ : dict
        How the neighbours were found: the "method", the "index", and the effort of an approximate
        search.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It is set only if they are all strings.

    References
    ----------
    .. [1] D. K. Agrafiotis and H. Xu, "A self-organizing principle for learning nonlinear
       manifolds", Proceedings of the National Academy of Sciences 99, 2002.

    Examples
    --------
    >>> from lowdim.datasets import swiss_roll
    >>> SPE().fit(swiss_roll(2000)[0]).stress_ < 0.001
    True
    """

    _ATTRIBUTES: ClassVar[Schema] = {
        **GRAPH_ATTRIBUTES,
        "cutoff_": STATISTIC,
        "stress_": STATISTIC,
        "n_iter_": Count(),
        "init_": Maybe(Plain(str)),
    }

    def __init__(
        self,
        *,
        n_components: int = 2,
        cutoff: float | None = None,
        n_neighbors: int = 10,
        max_iter: int = 100,
        learning_rate: float = 2.0,
        final_learning_rate: float = 0.01,
        init: Any = "auto",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        callback: Callback | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.cutoff = cutoff
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.final_learning_rate = final_learning_rate
        self.init = init
        self.metric = metric
        self.metric_params = metric_params
        self.callback = callback
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check(self, n_components: int) -> _Settings:
        check_callback(self.callback)
        check_init(self.init, n_components, SPE_INITS)
        schedule = SPESchedule(
            parameters.integer("max_iter", self.max_iter, 0),
            parameters.positive("learning_rate", self.learning_rate, 2),
            parameters.number("final_learning_rate", self.final_learning_rate, 0, 2),
        )
        cutoff = None if self.cutoff is None else parameters.positive("cutoff", self.cutoff)
        return _Settings(
            n_components, parameters.integer("n_neighbors", self.n_neighbors), cutoff, schedule
        )

    def _embed(self, points: Points, settings: _Settings, seed: int) -> Array:
        found, unit = self._nearest.knn_graph(settings.n_neighbors), points.space.unit
        graph = lengths(found)
        split = ComponentSplit.build(self._nearest, found, graph, "keep")
        init = initialize_spe(self.init, self._nearest, graph, split, settings.n_components, seed)
        self.cutoff_ = settings.cutoff or float(np.quantile(found.kth_distance, _COVERED)) * unit
        initial, cutoff = init.coordinates, self.cutoff_ / unit
        optimizer = SPEOptimizer(
            points, graph, found.k, split.labels, initial, cutoff, settings.schedule, seed
        )
        run = optimize(optimizer, settings.schedule.cycles, self.callback, points.unique)
        self.n_iter_, self.stress_, self.init_ = run.n_iter, optimizer.cost(), init.name
        self._keep_search(found)
        self._keep_components(split.labels)
        return optimizer.coordinates()

    def _place(self, batch: Batch, settings: _Settings) -> Array:
        near, unit = self._nearest.query(batch, settings.n_neighbors), self._points.space.unit
        # Nearer neighbours weigh more, so that one across a fold cannot drag the row away.
        ratios = (near.distances[:, :1] + 1e-30) / (near.distances.astype(np.float64) + 1e-30)
        fixed = self._coordinates / unit
        return place_by_stress(fixed, near.indices, near.distances, ratios**2) * unit
