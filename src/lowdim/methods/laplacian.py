"""Laplacian eigenmaps (Belkin and Niyogi, 2003)."""

from typing import Any

from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.methods.base import Embedding
from lowdim.spectral.laplacian import Diffusion, embed_by_diffusion


class LaplacianEigenmap(Embedding):
    """Use the smoothest functions on the neighbour graph, which solve (D − W) f = λ D f.

    Parameters
    ----------
    n_components : int, default=2
    n_neighbors : int, default=10
    t : float, "auto" or None, default=None
        An edge weighs exp(−δ²/t), or 1 if t is None. "auto" is the square of the median
        distance to the last neighbour.
    disconnected : "keep", "largest" or "error", default="keep"
        As in `lowdim.Isomap`.
    metric, metric_params, random_state, n_jobs, verbose
        As in `lowdim.UMAP`.

    Attributes
    ----------
    embedding_ : array of shape (n_rows, n_components)
    eigenvalues_ : array of shape (n_components,)
        The λ of the largest part.
    t_ : float
        Infinite for weights of 1.
    component_labels_ : array of shape (n_rows,)
        Each row's connected part of the neighbour graph, numbered from the largest.

    Examples
    --------
    >>> from lowdim.datasets import s_curve
    >>> LaplacianEigenmap(t="auto").fit_transform(s_curve()[0]).shape
    (1500, 2)
    """

    def __init__(
        self,
        *,
        n_components: int = 2,
        n_neighbors: int = 10,
        t: float | str | None = None,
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
        self.disconnected = disconnected
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check(self, n_components: int) -> Diffusion:
        return Diffusion.from_estimator(self, n_components, alpha=0.0, time=0.0)

    def _embed(self, points: Points, settings: Diffusion, seed: int) -> Array:
        self._layout, self.eigenvalues_, self.t_ = embed_by_diffusion(points, settings)
        self.component_labels_ = self._layout.split.labels[points.unique.inverse]
        return self._layout.coordinates

    def _place(self, batch: Batch, settings: Diffusion) -> Array:
        return self._layout.place(self._points, batch)
