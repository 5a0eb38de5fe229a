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
    """Match near distances and keep far rows at least as far, one pair at a time.

    Time and memory are linear in the number of rows.

    Parameters
    ----------
    n_components : int, default=2
    cutoff : float or None, default=None
        Pairs within this distance are near. None is the distance within which 95 % of rows
        have their `n_neighbors`.
    n_neighbors : int, default=10
        Near pairs are drawn from this graph, since uniform ones are seldom near.
    max_iter : int, default=100
        The number of cycles.
    learning_rate, final_learning_rate : float, default=2 and 0.01
        λ falls linearly between them. At 1, a step gives its pair exactly their distance.
    init : "auto", "pca", "random" or array, default="auto"
        "auto" is Isomap with 50 landmarks: local steps alone take ever longer to unroll more rows.
    metric, metric_params, callback, random_state, n_jobs, verbose
        As in `lowdim.UMAP`.

    Attributes
    ----------
    embedding_ : array of shape (n_rows, n_components)
    cutoff_ : float
    stress_ : float
        Σ (d − δ)²/δ ÷ Σ δ over the graph's edges and a sample of pairs. A far pair counts only
        if it is too near in the map.
    n_iter_ : int
    component_labels_ : array of shape (n_rows,)
        Each row's connected part of the neighbour graph, numbered from the largest.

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
        start, cutoff = init.coordinates, self.cutoff_ / unit
        optimizer = SPEOptimizer(
            points, graph, split.labels, start, cutoff, settings.schedule, seed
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
