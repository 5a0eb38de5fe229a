"""Metric and non-metric multidimensional scaling (Kruskal 1964, de Leeuw 1977)."""

from typing import Any, Self

from lowdim.core import parameters
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.points import Points
from lowdim.layout.loop import Callback
from lowdim.methods.stress_embedding import StressEmbedding
from lowdim.neighbors.graph import NeighborGraph
from lowdim.stress.weights import check_weights, points_with_missing_distances


class MDS(StressEmbedding):
    """Metric and non-metric multidimensional scaling (MDS), by SMACOF.

    It matches all distances in the map to the data's, or only their order.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    metric_mds : bool, default=True
        False keeps only the order of the distances, with ties free. The map is then scaled to about
        the data's distances.
    init : "classical_mds", "random" or array, default="classical_mds"
        The initialisation of the first run. An array has the shape (n_rows, n_components), and
        gives one run only.
    n_init : int or "auto", default="auto"
        The number of runs, of which the best is kept. Those after the first are initialised at
        random. "auto" is 1 for metric MDS, and otherwise 2,000 / n_rows, from 1 to 20.
    max_iter : int, default=300
        The most iterations of SMACOF in one run.
    eps : float, default=1e-6
        Stop when an iteration lowers the stress by less than this share of it.
    n_landmarks : int, "auto" or None, default="auto"
        Fit a weighted sample of so many rows, and place the rest. "auto" fits all rows up to 5,000
        (2,000 if non-metric), or more where classical MDS's last axis nearly ties with the next.
        None, weights or missing distances always fit all.
    normalized_stress : bool or "auto", default="auto"
        Whether `stress_` is Kruskal's stress-1. "auto" is True for non-metric MDS.
    metric : str or callable, default="euclidean"
        A name of SciPy's or umap-learn's, such as "cosine", "manhattan", "jaccard", "hellinger" or
        "haversine"; a function of two rows; or "precomputed" if X holds distances. Cells that
        sparse distances lack are missing.
    metric_params : dict or None, default=None
        The metric's parameters, such as `p` for "minkowski", or a callable's keyword arguments.
    callback : callable or None, default=None
        Called with a `lowdim.Step` after each iteration. Returning True stops the fit.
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
    stress_ : float
        Σ w (d − δ)² over the pairs, for distances d in the map and δ in the data; or stress-1, the
        root of that over Σ w d². With landmarks it is estimated from them.
    normalized_stress_ : bool
        Whether `stress_` is stress-1.
    n_iter_ : int
        The iterations of the best run.
    n_init_ : int
        The number of runs that were made.
    n_landmarks_ : int or None
        The number of landmarks, or None if the fit was exact.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It is set only if they are all strings.

    References
    ----------
    .. [1] J. B. Kruskal, "Multidimensional scaling by optimizing goodness of fit to a nonmetric
       hypothesis", Psychometrika 29, 1964.
    .. [2] J. de Leeuw, "Applications of convex analysis to multidimensional scaling", in Recent
       Developments in Statistics, North-Holland, 1977.

    Examples
    --------
    >>> square = [[0, 1, 0, 1], [1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 1, 0]]
    >>> model = MDS(metric="precomputed").fit(square, weights=square)  # no diagonals known
    >>> model.stress_ < 1e-9
    True
    """

    def __init__(
        self,
        *,
        n_components: int = 2,
        metric_mds: bool = True,
        init: Any = "classical_mds",
        n_init: int | str = "auto",
        max_iter: int = 300,
        eps: float = 1e-6,
        n_landmarks: int | str | None = "auto",
        normalized_stress: bool | str = "auto",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        callback: Callback | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.eps = eps
        self.n_landmarks = n_landmarks
        self.normalized_stress = normalized_stress
        self.metric = metric
        self.metric_params = metric_params
        self.callback = callback
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        neighbors: NeighborGraph | None = None,
        weights: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Embed the rows of X, with optional weights for the rows and for their pairs.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            Rows of features, or a square matrix of distances if `metric="precomputed"`.
        y : None
            Ignored. It is accepted for scikit-learn's pipelines.
        neighbors : NeighborGraph or None, default=None
            The neighbours of these rows. It is accepted as by every estimator, but MDS measures all
            pairs.
        weights : array or sparse matrix of shape (n_rows, n_rows), or None, default=None
            The symmetric weights of the pairs of rows. A weight of 0 marks a missing distance,
            whose cell in X may be anything, or NaN.
        sample_weight : array of shape (n_rows,) or None, default=None
            The number of copies that each row counts as, which need not be whole. A pair's weight
            is multiplied by those of its rows. A row of weight 0 is placed as a new row is.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> distances = [[0, 1, float("nan")], [1, 0, 1], [float("nan"), 1, 0]]
        >>> known = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
        >>> MDS(metric="precomputed").fit(distances, weights=known).embedding_.shape
        (3, 2)
        """
        return self._fitted_with(X, neighbors, weights=weights, sample_weight=sample_weight)

    def _stress(self) -> tuple[str, bool]:
        is_metric = parameters.flag("metric_mds", self.metric_mds)
        kind, asked = "metric" if is_metric else "nonmetric", self.normalized_stress
        if isinstance(asked, str) and asked == "auto":
            return kind, not is_metric
        return kind, parameters.flag("normalized_stress", asked)

    def _shares_points(self, **extras: Any) -> bool:
        return extras["weights"] is None or self.metric != "precomputed"

    def _own_points(self, data: Input, row_weights: Array | None, **extras: Any) -> Points:
        if self._shares_points(**extras):
            return super()._own_points(data, row_weights)
        weights = check_weights(extras["weights"], data.values.shape[0])
        return points_with_missing_distances(data, weights, row_weights)
