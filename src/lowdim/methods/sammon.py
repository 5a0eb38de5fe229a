"""Sammon's mapping (Sammon, 1969)."""

from typing import Any

from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.layout.loop import Callback
from lowdim.methods.base import Embedding
from lowdim.stress.fit import StressSettings, minimize_stress


class Sammon(Embedding):
    """Match all distances in the map to the data's, with more care for the small ones.

    Parameters
    ----------
    n_components : int, default=2
    init, n_init, max_iter, eps, n_landmarks
        As in metric `lowdim.MDS`.
    metric, metric_params, callback, random_state, n_jobs, verbose
        As in `lowdim.UMAP`.

    Attributes
    ----------
    embedding_ : array of shape (n_rows, n_components)
    stress_ : float
        Σ (δ − d)²/δ ÷ Σ δ over the pairs of rows that differ.
    n_iter_ : int

    Examples
    --------
    >>> Sammon().fit([[0, 0, 1], [3, 0, 1], [0, 4, 1], [2, 2, 1]]).stress_ < 1e-9
    True
    """

    def __init__(
        self,
        *,
        n_components: int = 2,
        init: Any = "classical_mds",
        n_init: int | str = "auto",
        max_iter: int = 300,
        eps: float = 1e-6,
        n_landmarks: int | str | None = "auto",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        callback: Callback | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.eps = eps
        self.n_landmarks = n_landmarks
        self.metric = metric
        self.metric_params = metric_params
        self.callback = callback
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check(self, n_components: int) -> StressSettings:
        return StressSettings.from_estimator(self, "sammon", n_components)

    def _embed(self, points: Points, settings: StressSettings, seed: int) -> Array:
        best = minimize_stress(points, settings, self.init, self.callback, seed)
        self._map, self.n_iter_, self.stress_ = best.model, best.n_iter, best.normalized
        return best.model.of_all(points) * points.space.unit

    def _place(self, batch: Batch, settings: StressSettings) -> Array:
        return self._map.place(self._points, batch) * self._points.space.unit
