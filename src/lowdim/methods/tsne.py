"""t-distributed stochastic neighbour embedding (van der Maaten and Hinton, 2008)."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from lowdim.affinity.perplexity import PerplexityAffinity
from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.fields import STATISTIC, Count, Floats, Maybe, Number, Schema, Word
from lowdim.core.types import Array, Sparse
from lowdim.layout.backend import LayoutOptimizer
from lowdim.layout.initialization import Initialization
from lowdim.layout.loop import Callback
from lowdim.layout.tsne.forces import REPULSIONS, TSNEForces
from lowdim.layout.tsne.schedule import TSNESchedule
from lowdim.methods.base import WarmUp
from lowdim.methods.neighbor_embedding import NeighborEmbedding, Recipe

_MOST_EARLY = 250  # iterations of exaggeration, as in scikit-learn


class TSNE(NeighborEmbedding):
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

    _ATTRIBUTES: ClassVar[Schema] = {
        **NeighborEmbedding._ATTRIBUTES,
        "kl_divergence_": STATISTIC,
        "perplexity_": Maybe(Floats(("perplexities",), 0)),
        "learning_rate_": Number(0),
        "final_learning_rate_": Maybe(Number(0)),
        "momentum_switch_iter_": Maybe(Count()),
        "repulsion_": Maybe(Word(REPULSIONS)),
    }
    # The FFT takes over only once a map has some width.
    _WARM_UP: ClassVar[Sequence[WarmUp]] = [
        *NeighborEmbedding._WARM_UP,
        WarmUp({"method": "fft", "max_iter": 100}),
    ]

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

    def _recipe(self, n_components: int) -> Recipe:
        max_iter = parameters.integer("max_iter", self.max_iter, 0)
        switch = parameters.count_or("momentum_switch_iter", self.momentum_switch_iter, (None,), 0)
        automatic = isinstance(self.learning_rate, str) and self.learning_rate == "auto"
        schedule = TSNESchedule(
            max_iter,
            parameters.number("early_exaggeration", self.early_exaggeration, 1, 1e6),
            None if automatic else parameters.positive("learning_rate", self.learning_rate, 1e12),
            parameters.number("momentum", self.momentum, 0, 1),
            parameters.number("final_momentum", self.final_momentum, 0, 1),
            min(max_iter // 4, _MOST_EARLY) if switch is None else switch,
            parameters.number("min_gain", self.min_gain, 0, 1e6),
            parameters.number("min_grad_norm", self.min_grad_norm),
            parameters.integer("n_iter_without_progress", self.n_iter_without_progress),
        )
        method = parameters.choice("method", self.method, REPULSIONS)
        if method == "fft" and n_components != 2:
            raise ParameterError("method='fft' needs n_components=2. Use method='auto'.")
        affinity = PerplexityAffinity(_perplexities(self.perplexity), method == "exact")
        return Recipe(n_components, affinity, TSNEForces(method), schedule)

    def _needs_features(self) -> str | None:
        return "method='exact'" if self.method == "exact" else None

    def _initialize(
        self, name: str, graph: Sparse, labels: Array, recipe: Recipe, seed: int
    ) -> Initialization:
        # One projection would put connected components on top of each other.
        name = "auto" if name == "pca" and labels.any() else name
        return super()._initialize(name, graph, labels, recipe, seed)

    def _keep_choices(self, recipe: Any, optimizer: LayoutOptimizer) -> None:
        schedule, size = recipe.schedule, len(self._points)
        self.kl_divergence_, self.repulsion_ = optimizer.cost(), optimizer.choices["repulsion"]
        self.perplexity_ = np.array(recipe.affinity.usable(size))
        self.learning_rate_ = schedule.rate(size, is_early=True)
        self.final_learning_rate_ = schedule.rate(size, is_early=False)
        self.momentum_switch_iter_ = schedule.momentum_switch_iter


def _perplexities(value: Any) -> tuple[float, ...]:
    values = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    return tuple(parameters.positive("perplexity", one, 1e9) for one in values or [value])
