"""Diffusion maps (Coifman and Lafon, 2006)."""

from typing import Any

from lowdim.core import parameters
from lowdim.methods.spectral_embedding import SpectralEmbedding


class DiffusionMap(SpectralEmbedding):
    """Put rows together if random walks that start from them end up in the same places.

    Parameters
    ----------
    n_components : int, default=2
    n_neighbors : int, default=10
    t : float, "auto" or None, default="auto"
        As in `lowdim.LaplacianEigenmap`.
    alpha : float, default=0.5
        Each weight is divided by (DᵢDⱼ)^alpha. 1 removes the effect of the sampling density.
    diffusion_time : float, default=1
        Each coordinate is scaled by |1 − λ|^diffusion_time. Longer walks favour the first.
    disconnected : "keep", "largest" or "error", default="keep"
        As in `lowdim.Isomap`.
    metric, metric_params, random_state, n_jobs, verbose
        As in `lowdim.UMAP`.

    Attributes
    ----------
    embedding_, eigenvalues_, t_, component_labels_
        As in `lowdim.LaplacianEigenmap`. The walk's own eigenvalues are 1 − `eigenvalues_`.

    Examples
    --------
    >>> from lowdim.datasets import s_curve
    >>> DiffusionMap(alpha=1, diffusion_time=10).fit_transform(s_curve()[0]).shape
    (1500, 2)
    """

    def __init__(
        self,
        *,
        n_components: int = 2,
        n_neighbors: int = 10,
        t: float | str | None = "auto",
        alpha: float = 0.5,
        diffusion_time: float = 1.0,
        disconnected: str = "keep",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.t = t
        self.alpha = alpha
        self.diffusion_time = diffusion_time
        self.disconnected = disconnected
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _exponents(self) -> tuple[float, float]:
        alpha = parameters.number("alpha", self.alpha, 0, 1)
        return alpha, parameters.number("diffusion_time", self.diffusion_time)
