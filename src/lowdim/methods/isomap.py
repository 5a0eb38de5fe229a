"""Isometric mapping (Tenenbaum, de Silva and Langford, 2000)."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.types import Array, Sparse
from lowdim.core.validation import check_input
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.graph.edges import over_rows
from lowdim.methods.base import Embedding
from lowdim.neighbors.prototypes import prototypes_of
from lowdim.runtime.parallel import execution_context
from lowdim.spectral.centered_kernel import warn_of_zero_columns
from lowdim.spectral.geodesic import MOST_AUTOMATIC
from lowdim.spectral.isomap import IsomapModel, IsomapSettings
from lowdim.spectral.landmarks import check_landmarks
from lowdim.spectral.per_component import POLICIES


class Isomap(Embedding):
    """Keep the distances between rows, measured along the data rather than through space.

    Parameters
    ----------
    n_components : int, default=2
    n_neighbors : int, "auto" or "adaptive", default=10
        "auto" takes, of the ten least k that connect the graph, the one with the least residual
        variance. "adaptive" gives each row the neighbours, up to 20, near its tangent space.
    radius : float or None, default=None
        Link all rows within this distance, in place of `n_neighbors`.
    symmetrize : "union" or "mutual", default="union"
        Link two rows if either lists the other, or only if both do.
    conformal : bool, default=False
        Divide each edge by the local spacing of rows, for data that were sampled evenly and
        then stretched.
    max_angle : float or None, default=None
        Drop neighbours that leave a row's tangent space by more than this many degrees.
    prune_short_circuits : bool, default=False
        Leave out the edges that `short_circuits_` lists.
    n_landmarks : int, "auto" or None, default="auto"
        Find paths from so many random rows only. "auto" is exact up to 10,000 rows, and None
        is always exact.
    n_prototypes : int or None, default=None
        Embed so many k-means centres, and place every row as a new one. It averages out noise.
    disconnected : "keep", "largest" or "error", default="keep"
        If the graph falls apart: embed each part alone and lay them side by side, embed the
        largest and give other rows NaN, or refuse and name a k that would connect it.
    metric, metric_params, random_state, n_jobs, verbose
        As in `lowdim.UMAP`.

    Attributes
    ----------
    embedding_ : array of shape (n_rows, n_components)
    n_neighbors_ : int
        The k that was used: for "adaptive" or a radius, the most that a row is first offered.
    component_labels_ : array of shape (n_rows,)
        Each row's connected part of the neighbour graph, numbered from the largest.

    Examples
    --------
    >>> from lowdim.datasets import swiss_roll
    >>> X, truth = swiss_roll(1500)
    >>> model = Isomap().fit(X[:1400]).partial_fit(X[1400:])
    >>> model.embedding_.shape, bool(model.residual_variance_[1] < 0.001)
    ((1500, 2), True)
    """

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

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to the fit. `embedding_` then covers all rows so far, in the order given.

        Only the paths that change are repaired, and the result equals a fit on all the rows.
        With landmarks, the earlier ones stay, so it equals a fit that had drawn those. With
        prototypes, all rows are fitted anew.
        """
        if not hasattr(self, "embedding_"):
            return self.fit(X)
        if self._points.is_precomputed:
            raise ParameterError("partial_fit needs rows of features, not metric='precomputed'.")
        with execution_context(self.n_jobs, self.verbose):
            data = check_input(X)
            self._points.check_new(data, "Isomap")
            points = self._points.extended(data)
            earlier = self._model if len(self._points) > 1 else None
            draft = self._unfitted_copy()
            try:
                several = len(points) > 1
                coordinates = draft._unroll(points, earlier) if several else self._coordinates
            except BaseException:  # the paths are repaired in place, so put them back
                for embedding in earlier.embeddings if earlier else ():
                    embedding.geodesics.recompute()
                raise
            draft._keep(points, coordinates)
        self.__dict__ = draft.__dict__
        return self

    @property
    def residual_variance_(self) -> Array:
        """1 − r² between geodesics and map distances in 1, 2, … dimensions, in the largest part."""
        with execution_context(self.n_jobs):
            return self._fitted().embeddings[0].residual_variances()

    @property
    def short_circuits_(self) -> Array:
        """The pairs of rows, as (m, 2), whose edges probably jump across the manifold."""
        with execution_context(self.n_jobs):
            pairs = self._fitted().short_circuits()
            if self._settings.n_prototypes:  # the row nearest to a prototype stands for it
                centres = self._model.points.batch()._replace(are_points=False)
                pairs = self._points.query(centres, 1).indices[:, 0][pairs]
        return self._points.unique.index[pairs]

    @property
    def graph_(self) -> Sparse:
        """The lengths of the edges between rows, before any pruning."""
        graph = self._fitted().graph * self._points.space.unit
        if self._settings.n_prototypes:
            raise AttributeError("With n_prototypes, the graph links centres and not rows.")
        return over_rows(graph, self._points.unique)

    @property
    def dist_matrix_(self) -> Array:
        """A copy of the geodesics between all rows of an exact fit: infinite between parts."""
        fitted = self._fitted()
        if self._settings.n_prototypes or not all(
            c.geodesics.is_complete for c in fitted.embeddings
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
        return IsomapSettings(
            n_components,
            parameters.count_or("n_neighbors", self.n_neighbors, rules),
            None if self.radius is None else parameters.positive("radius", self.radius),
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

    def _embed(self, points: Points, settings: IsomapSettings, seed: int) -> Array:
        return self._unroll(points, None)

    def _unroll(self, points: Points, earlier: IsomapModel | None) -> Array:
        settings, seed = self._settings, self._seed
        self._unit = 1.0 if settings.conformal else points.space.unit
        if settings.n_prototypes is None:
            self._model = fitted = IsomapModel.fit(points, settings, seed, earlier)
            coordinates, labels = fitted.layout.coordinates, fitted.layout.split.labels
        else:
            centres, rows = prototypes_of(points, settings.n_prototypes, seed), points.batch()
            self._model = fitted = IsomapModel.fit(centres, settings, seed)
            rows = rows._replace(are_points=False)
            coordinates = fitted.layout.place(centres, rows)
            labels = fitted.layout.split.labels[centres.query(rows, 1).indices[:, 0]]
        warn_of_zero_columns(coordinates)
        self.n_neighbors_ = fitted.layout.neighborhood.k
        self.component_labels_ = labels[points.unique.inverse]
        return coordinates * self._unit

    def _place(self, batch: Batch, settings: IsomapSettings) -> Array:
        return self._model.layout.place(self._model.points, batch) * self._unit

    def _fitted(self) -> IsomapModel:
        check_is_fitted(self)
        if len(self._points) < 2:
            raise AttributeError("A map of equal rows has no geodesics.")
        return self._model
