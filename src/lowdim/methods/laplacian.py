"""Laplacian eigenmaps (Belkin and Niyogi, 2003)."""

from typing import Any

from lowdim.methods.spectral_embedding import SpectralEmbedding


class LaplacianEigenmap(SpectralEmbedding):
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

    def _exponents(self) -> tuple[float, float]:
        return 0.0, 0.0
