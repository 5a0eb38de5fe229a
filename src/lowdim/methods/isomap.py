"""Isometric mapping (Tenenbaum, de Silva and Langford, 2000)."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lowdim.core import parameters
from lowdim.core.fields import Count, DenseOrSparse, Maybe, Plain, Schema, State, require
from lowdim.core.types import Array, Sparse
from lowdim.data.points import Points
from lowdim.data.spaces.base import FARTHEST, Batch
from lowdim.graph.edges import over_rows
from lowdim.linalg.eigen import top_solver
from lowdim.methods.base import GRAPH_ATTRIBUTES, WarmUp
from lowdim.methods.growing import Growing
from lowdim.neighbors.prototypes import prototypes_of
from lowdim.runtime.parallel import execution_context
from lowdim.spectral.centered_kernel import warn_of_zero_columns
from lowdim.spectral.isomap import ISOMAP, MOST_AUTOMATIC, IsomapModel, IsomapSettings
from lowdim.spectral.landmarks import check_landmarks, landmark_count
from lowdim.spectral.per_component import POLICIES


class Isomap(Growing):
    """Isometric mapping (Isomap).

    It keeps the distances between rows, measured along the data rather than through space.

    `partial_fit` repairs only the paths that change, and its result equals a fit on all the rows.
    With landmarks, the earlier ones stay, so it equals a fit that had drawn those. With prototypes,
    all rows are fitted anew.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    n_neighbors : int, "auto" or "adaptive", default=10
        The size of a neighbourhood, not counting the row itself. "auto" takes, of the ten least k
        that connect the graph, the one with the least residual variance. "adaptive" gives each row
        the neighbours, up to 20, near its tangent space.
    radius : float or None, default=None
        Link all rows within this distance, in place of `n_neighbors`, which may then be None.
        `np.inf` links all pairs.
    symmetrize : "union" or "mutual", default="union"
        Link two rows if either lists the other, or only if both do.
    conformal : bool, default=False
        Divide each edge by the local spacing of rows, for data that were sampled evenly and then
        stretched.
    max_angle : float or None, default=None
        Drop neighbours that leave a row's tangent space by more than this many degrees.
    prune_short_circuits : bool, default=False
        Leave out the edges that `short_circuits_` lists.
    n_landmarks : int, "auto" or None, default="auto"
        Find paths from a weighted sample of so many rows only. "auto" is exact up to 10,000 rows,
        and None is always exact.
    n_prototypes : int or None, default=None
        Embed so many k-means centroids, and place every row as a new one. It averages out noise.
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
    residual_variance_ : ndarray of shape (n_components,)
        1 − r² between the geodesics and the distances in the first 1, 2, … coordinates.
    short_circuits_ : ndarray of shape (n_edges, 2)
        The pairs of rows whose edges probably jump between folds of the manifold.
    graph_ : sparse array of shape (n_rows, n_rows)
        The lengths of the edges, before any pruning. It is absent with prototypes.
    dist_matrix_ : ndarray of shape (n_rows, n_rows)
        The geodesics between all rows. It is absent with landmarks or prototypes.
    n_landmarks_ : int or None
        The number of landmarks in the largest connected component, or None if its fit was exact.
    eigen_solver_ : str
        "dense" or "block_lanczos", for the largest connected component.
    component_labels_ : ndarray of shape (n_rows,)
        Each row's connected component of the kNN graph, numbered from the largest.
    n_neighbors_ : int
        The k that was used: for "adaptive" or a radius, the most that a row is first offered.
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
    .. [1] J. B. Tenenbaum, V. de Silva and J. C. Langford, "A global geometric framework for
       nonlinear dimensionality reduction", Science 290, 2000.
    .. [2] V. de Silva and J. B. Tenenbaum, "Global versus local methods in nonlinear
       dimensionality reduction", Advances in Neural Information Processing Systems 15, 2003.

    Examples
    --------
    >>> from lowdim.datasets import swiss_roll
    >>> X, truth = swiss_roll(1500)
    >>> model = Isomap().fit(X[:1400]).partial_fit(X[1400:])
    >>> model.embedding_.shape, bool(model.residual_variance_[1] < 0.001)
    ((1500, 2), True)
    """

    _GROWS_IN_PLACE: ClassVar[bool] = True
    _ATTRIBUTES: ClassVar[Schema] = {
        **GRAPH_ATTRIBUTES,
        "n_landmarks_": Maybe(Count(1)),
        "eigen_solver_": Maybe(Plain(str)),
    }
    _STATE: ClassVar[Schema] = {
        "prototypes": Maybe(
            DenseOrSparse(("vertices", "width"), -FARTHEST * 2, FARTHEST * 2, True)
        ),
        **ISOMAP,
    }
    # The paths among more rows are in float32.
    _WARM_UP: ClassVar[Sequence[WarmUp]] = [
        WarmUp({"prune_short_circuits": True}, n_rows) for n_rows in (600, 4200)
    ]

    def __init__(
        self,
        *,
        n_components: int = 2,
        n_neighbors: int | str | None = 10,
        radius: float | None = None,
        symmetrize: str = "union",
        conformal: bool = False,
        max_angle: float | None = None,
        prune_short_circuits: bool = False,
        n_landmarks: int | str | None = "auto",
        n_prototypes: int | None = None,
        disconnected: str = "keep",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.symmetrize = symmetrize
        self.conformal = conformal
        self.max_angle = max_angle
        self.prune_short_circuits = prune_short_circuits
        self.n_landmarks = n_landmarks
        self.n_prototypes = n_prototypes
        self.disconnected = disconnected
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def reconstruction_error(self) -> float:
        """How far the map's distances are from the geodesics, as scikit-learn measures it.

        It is ‖K(D) − K(d)‖ / n in the Frobenius norm, for the geodesics D and the map's distances
        d among n rows, where K doubly centres −D²/2. It describes the largest connected component,
        without its outliers. With landmarks it is estimated from their pairs with all rows, and
        with prototypes it is theirs.

        Returns
        -------
        error : float
            From 0 up, in the square of the geodesics' unit.

        Examples
        --------
        >>> corners = [[0, 0], [4, 0], [0, 2], [4, 2]]
        >>> round(Isomap(n_components=1, radius=np.inf).fit(corners).reconstruction_error(), 6)
        1.0
        """
        check_is_fitted(self)
        if len(self._points) < 2:
            return 0.0
        with execution_context(self.n_jobs):
            return self._model.reconstruction_error() * self._unit * self._unit

    @property
    def residual_variance_(self) -> Array:
        """The share of the geodesics' variance that the map leaves unexplained.

        Returns
        -------
        residual_variance : ndarray of shape (n_components,)
            1 − r² between the geodesics and the distances in the first 1, 2, … coordinates, in the
            largest connected component.
        """
        with execution_context(self.n_jobs):
            return self._fitted().embeddings[0].residual_variances()

    @property
    def short_circuits_(self) -> Array:
        """The edges that probably jump between folds of the manifold.

        Returns
        -------
        pairs : ndarray of shape (n_edges, 2)
            The rows at the ends of each. A prototype is named by the row nearest to it.
        """
        with execution_context(self.n_jobs):
            pairs = self._fitted().short_circuits()
            if self._settings.n_prototypes:  # the row nearest to a prototype stands for it
                prototypes = self._model.nearest.points.batch()._replace(are_points=False)
                pairs = self._nearest.query(prototypes, 1).indices[:, 0][pairs]
        return self._points.unique.index[pairs]

    @property
    def graph_(self) -> Sparse:
        """The kNN graph, before any pruning. A fit with prototypes has none over its rows.

        Returns
        -------
        graph : sparse array of shape (n_rows, n_rows)
            The lengths of the edges.
        """
        graph = self._fitted().graph * self._points.space.unit
        if self._settings.n_prototypes:
            raise AttributeError("With n_prototypes, the graph links centroids and not rows.")
        return over_rows(graph, self._points.unique)

    @property
    def dist_matrix_(self) -> Array:
        """The geodesics between all rows, which only a fit without landmarks or prototypes has.

        Returns
        -------
        geodesics : ndarray of shape (n_rows, n_rows)
            A copy. It is infinite between connected components.
        """
        fitted = self._fitted()
        if self._settings.n_prototypes or not all(
            embedding.geodesics.is_complete for embedding in fitted.embeddings
        ):
            raise AttributeError("dist_matrix_ needs n_landmarks=None, and no prototypes.")
        inverse = self._points.unique.inverse
        out = np.where(inverse == inverse[:, None], 0, np.inf)
        for number, embedding in enumerate(fitted.embeddings):
            rows = np.flatnonzero(fitted.layout.embedding_of[inverse] == number)
            local = fitted.layout.local[inverse[rows]]
            out[np.ix_(rows, rows)] = embedding.geodesics.matrix[np.ix_(local, local)]
        return out * self._unit

    def _check(self, n_components: int) -> IsomapSettings:
        rules = ("auto", "adaptive") if self.radius is None else (None,)
        radius = self.radius
        if radius is not None:
            is_infinite = isinstance(radius, float | np.floating) and radius == math.inf
            radius = math.inf if is_infinite else parameters.positive("radius", radius)
        return IsomapSettings(
            n_components,
            parameters.count_or("n_neighbors", self.n_neighbors, rules),
            radius,
            parameters.choice("symmetrize", self.symmetrize, ("union", "mutual")) == "mutual",
            parameters.flag("conformal", self.conformal),
            None
            if self.max_angle is None
            else parameters.positive("max_angle", self.max_angle, 90),
            parameters.flag("prune_short_circuits", self.prune_short_circuits),
            check_landmarks(self.n_landmarks, n_components),
            parameters.count_or("n_prototypes", self.n_prototypes, (None,), 2),
            parameters.choice("disconnected", self.disconnected, POLICIES),
        )

    def _neighbors_wanted(self, n_rows: int) -> int:
        settings = self._check(1)
        if settings.radius is not None or settings.n_prototypes:
            return 0
        return min(settings.n_neighbors if settings.has_fixed_k else MOST_AUTOMATIC, n_rows - 1)

    def _needs_features(self) -> str | None:
        given = (name for name in ("max_angle", "n_prototypes") if getattr(self, name) is not None)
        return next(given, "n_neighbors='adaptive'" if self.n_neighbors == "adaptive" else None)

    def _embed(self, points: Points, settings: IsomapSettings, seed: int) -> Array:
        return self._fit_model(None)

    def _grow(self, earlier: Self, y: Any) -> Array:
        model = earlier._model if len(earlier._points) > 1 else None
        try:
            return self._fit_model(model)
        except BaseException:  # the paths are repaired in place, so put them back
            for embedding in model.embeddings if model else ():
                embedding.geodesics.recompute()
            raise

    def _fit_model(self, earlier: IsomapModel | None) -> Array:
        """Fit the points, going on from an earlier fit of the first of them."""
        nearest, settings, seed = self._nearest, self._settings, self._seed
        if settings.n_prototypes is None:
            self._model = model = IsomapModel.fit(nearest, settings, seed, earlier)
            coordinates, labels = model.layout.coordinates, model.layout.split.labels
        else:
            prototypes = prototypes_of(nearest, settings.n_prototypes, seed)
            self._model = model = IsomapModel.fit(prototypes, settings, seed)
            rows = nearest.points.batch()._replace(are_points=False)
            coordinates = model.layout.place(prototypes, rows)
            labels = model.layout.split.labels[prototypes.query(rows, 1).indices[:, 0]]
        warn_of_zero_columns(coordinates)
        self._keep_search(model.found)
        self._keep_components(labels)
        largest = model.embeddings[0]
        self.n_neighbors_ = model.layout.neighborhood.k
        self.n_landmarks_ = landmark_count(largest.geodesics.sources, len(largest.coordinates))
        self.eigen_solver_ = top_solver(*largest.subspace.shape)
        return coordinates * self._unit

    def _place(self, batch: Batch, settings: IsomapSettings) -> Array:
        return self._model.layout.place(self._model.nearest, batch) * self._unit

    def _export_state(self) -> State:
        prototypes = self._model.nearest.points.space.rows if self._settings.n_prototypes else None
        return {"prototypes": prototypes, **self._model.to_state()}

    def _import_state(self, state: State) -> None:
        nearest, coordinates = self._nearest, self._coordinates / self._unit
        if self._settings.n_prototypes:
            rows, own = state["prototypes"], self._points.space.rows
            is_alike = type(rows) is type(own) and rows.dtype == own.dtype
            require(is_alike and not self._points.is_precomputed, "prototypes must be like points")
            nearest = nearest.with_points(self._points.with_rows(rows))
            # Only a row that sparse distances leave unlinked would take one of these.
            coordinates = np.full((rows.shape[0], coordinates.shape[1]), np.nan)
        self._model = IsomapModel.from_state(state, nearest, self._settings, coordinates)

    @property
    def _unit(self) -> float:
        """The model's unit of length, in the caller's units. Conformal lengths have no unit."""
        return 1.0 if self._settings.conformal else self._points.space.unit

    def _fitted(self) -> IsomapModel:
        """The fitted model, for the properties that need geodesics."""
        check_is_fitted(self)
        if len(self._points) < 2:
            raise AttributeError("A map of equal rows has no geodesics.")
        return self._model
