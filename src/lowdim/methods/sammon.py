"""Sammon's mapping (Sammon, 1969)."""

from typing import Any

from lowdim.layout.loop import Callback
from lowdim.methods.stress_embedding import StressEmbedding


class Sammon(StressEmbedding):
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

    def _stress(self) -> tuple[str, bool]:
        return "sammon", True
