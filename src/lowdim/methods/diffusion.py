"""Diffusion maps (Coifman and Lafon, 2006)."""

from typing import Any

from lowdim.core import parameters
from lowdim.methods.spectral_embedding import SpectralEmbedding


class DiffusionMap(SpectralEmbedding):
    """Diffusion maps: the slowest modes of a random walk on the kNN graph, as coordinates.

    Rows lie together if walks that start from them end up in the same places.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    n_neighbors : int, default=10
        The size of a neighbourhood, not counting the row itself.
    t : float, "auto" or None, default="auto"
        The heat kernel's width: an edge of length δ weighs exp(−δ²/t), or 1 if t is None. "auto" is
        the square of the median distance to the last neighbour.
    alpha : float, default=0.5
        Each weight is divided by (DᵢDⱼ)^alpha, where D sums a row's weights. 1 removes the effect
        of the sampling density.
    diffusion_time : float, default=1
        Each coordinate is scaled by |1 − λ|^diffusion_time. Longer walks favour the first.
    disconnected : "keep", "largest" or "error", default="keep"
        If the kNN graph falls apart: embed each connected component alone and lay them side by
        side, embed the largest and give other rows NaN, or refuse and name a k that would connect
        it.
    metric : str or callable, default="euclidean"
        A name of SciPy's or umap-learn's, such as "cosine", "manhattan", "jaccard", "hellinger" or
        "haversine"; a function of two rows; or "precomputed" if X holds distances.
    metric_params : dict or None, default=None
        The metric's parameters, such as `p` for "minkowski", or a callable's keyword arguments.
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
    eigenvalues_ : ndarray of shape (n_components,)
        The Laplacian's λ in the largest connected component, ascending. The walk's own eigenvalues
        are 1 − λ.
    t_ : float or None
        The heat kernel's width t. It is infinite for weights of 1, and None for given affinities.
    eigen_solver_ : str
        "dense", "shift_invert", "lanczos" or "lobpcg", for the largest connected component.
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
    .. [1] R. R. Coifman and S. Lafon, "Diffusion maps", Applied and Computational Harmonic
       Analysis 21, 2006.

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
