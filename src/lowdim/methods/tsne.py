"""t-distributed stochastic neighbour embedding (van der Maaten and Hinton, 2008)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.affinity.perplexity import joint_affinities, neighbors_for, row_affinities
from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.graph.components import connected_components, warn_of_components
from lowdim.layout.initialization import check_init, given_init, initialize
from lowdim.layout.loop import Callback, check_callback, optimize
from lowdim.layout.tsne.optimizer import TSNEOptimizer, TSNESchedule
from lowdim.layout.tsne.repulsion import REPULSIONS
from lowdim.layout.tsne.transform import place_rows
from lowdim.methods.base import Embedding

_START_SPREAD = 1e-4


@dataclass(frozen=True)
class _Settings:
    n_components: int
    perplexities: tuple[float, ...]
    max_iter: int
    method: str
    schedule: TSNESchedule


class TSNE(Embedding):
    """Match Gaussian neighbourhoods in the data with heavy-tailed ones in the map.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates. Time is about linear in the rows up to 3, and quadratic above.
    perplexity : float or list of floats, default=30
        The effective number of neighbours. A list averages the affinities of each.
    early_exaggeration : float, default=12
        Multiplies the attraction until `momentum_switch_iter`.
    learning_rate : float or "auto", default="auto"
        "auto" is max(n / early_exaggeration / 4, 50). Where that exceeds 50, it rises once
        exaggeration ends, to n / 4 at most.
    max_iter : int, default=750
    momentum, final_momentum : float, default=0.5 and 0.85
        Before and after `momentum_switch_iter`.
    momentum_switch_iter : int or None, default=None
        None is a quarter of `max_iter`, and 250 at most.
    min_gain : float, default=0.01
        The floor of each coordinate's adaptive gain.
    n_iter_without_progress : int, default=300
        Stop if the KL divergence, checked every 50 iterations, has not fallen for so long.
    min_grad_norm : float, default=1e-7
        Stop if the gradient is this short. Both stops wait until exaggeration has ended.
    init : "pca", "spectral", "random" or array, default="pca"
        An array is used as it is. With "pca", each disconnected part starts in its own place.
    method : "auto", "exact", "barnes_hut" or "fft", default="auto"
        "exact" uses all pairs, in the affinities too. The others use 3 × perplexity neighbours,
        and repel through a tree or, in two dimensions, a mesh. "auto" picks as the map grows.
    metric, metric_params : str or callable, and dict
        As in `lowdim.neighbor_graph`.
    callback : callable or None, default=None
        Called with a `lowdim.Step` after each iteration. Returning True stops the fit.
    random_state, n_jobs, verbose
        As in `lowdim.UMAP`.

    Attributes
    ----------
    embedding_ : array of shape (n_rows, n_components)
    kl_divergence_ : float
        Over the distinct rows. It falls as perplexity rises, so it cannot choose one.
    n_iter_ : int
    learning_rate_ : float
        The first iteration's.
    component_labels_ : array of shape (n_rows,)
        Each row's connected part of the neighbour graph, numbered from the largest.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data
    >>> model = TSNE(perplexity=[10, 30]).fit(X[:500])
    >>> model.transform(X[500:600]).shape
    (100, 2)
    """

    def __init__(
        self,
        *,
        n_components: int = 2,
        perplexity: Any = 30.0,
        early_exaggeration: float = 12.0,
        learning_rate: float | str = "auto",
        max_iter: int = 750,
        momentum: float = 0.5,
        final_momentum: float = 0.85,
        momentum_switch_iter: int | None = None,
        min_gain: float = 0.01,
        n_iter_without_progress: int = 300,
        min_grad_norm: float = 1e-7,
        init: Any = "pca",
        method: str = "auto",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        callback: Callback | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.early_exaggeration = early_exaggeration
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.momentum = momentum
        self.final_momentum = final_momentum
        self.momentum_switch_iter = momentum_switch_iter
        self.min_gain = min_gain
        self.n_iter_without_progress = n_iter_without_progress
        self.min_grad_norm = min_grad_norm
        self.init = init
        self.method = method
        self.metric = metric
        self.metric_params = metric_params
        self.callback = callback
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check(self, n_components: int) -> _Settings:
        check_callback(self.callback)
        check_init(self.init, n_components)
        max_iter = parameters.integer("max_iter", self.max_iter, 0)
        switch = self.momentum_switch_iter
        automatic = isinstance(self.learning_rate, str) and self.learning_rate == "auto"
        schedule = TSNESchedule(
            parameters.number("early_exaggeration", self.early_exaggeration, 1, 1e6),
            None if automatic else parameters.positive("learning_rate", self.learning_rate, 1e12),
            parameters.number("momentum", self.momentum, 0, 1),
            parameters.number("final_momentum", self.final_momentum, 0, 1),
            min(max_iter // 4, 250)
            if switch is None
            else parameters.integer("momentum_switch_iter", switch, 0),
            parameters.number("min_gain", self.min_gain, 0, 1e6),
            parameters.number("min_grad_norm", self.min_grad_norm),
            parameters.integer("n_iter_without_progress", self.n_iter_without_progress),
        )
        method = parameters.choice("method", self.method, REPULSIONS)
        if method == "fft" and n_components != 2:
            raise ParameterError("method='fft' needs n_components=2. Use method='auto'.")
        return _Settings(n_components, _perplexities(self.perplexity), max_iter, method, schedule)

    def _neighbors_wanted(self, n_rows: int) -> int:
        return min(neighbors_for(_perplexities(self.perplexity)), n_rows - 1)

    def _embed(self, points: Points, settings: _Settings, seed: int) -> Array:
        init = check_init(self.init, settings.n_components)
        start = None if isinstance(init, str) else given_init(init, points.unique)
        P = joint_affinities(points, settings.perplexities, settings.method == "exact")
        labels = connected_components(P)
        warn_of_components(labels, "perplexity")
        if start is None:
            name = "auto" if init == "pca" and labels.any() else str(init)
            start = initialize(name, points, P, labels, settings.n_components, seed).coordinates
            start *= _START_SPREAD

        descent = TSNEOptimizer(P, start, settings.schedule, settings.method)
        del P
        self.n_iter_ = optimize(descent, settings.max_iter, self.callback, points.unique).n_iter
        self.kl_divergence_ = descent.cost()
        self.learning_rate_ = settings.schedule.rate(len(points), is_early=True)
        self.component_labels_ = labels[points.unique.inverse]
        return descent.coordinates()

    def _place(self, batch: Batch, settings: _Settings) -> Array:
        return place_rows(
            self._coordinates, *row_affinities(self._points, batch, settings.perplexities)
        )


def _perplexities(value: Any) -> tuple[float, ...]:
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    return tuple(parameters.positive("perplexity", one, 1e9) for one in values or [value])
