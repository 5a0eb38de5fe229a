"""What every estimator shares: the input stage, scikit-learn's contract, and the promises."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lowdim.core import parameters
from lowdim.core.errors import InputError, warn
from lowdim.core.fields import Count, Indices, Maybe, Number, Plain, Schema, State
from lowdim.core.maps import check_coordinates
from lowdim.core.remote import is_remote, refuse_to_gather
from lowdim.core.types import Array
from lowdim.core.validation import Input, check_input, check_input_features
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.layout.backend import LayoutBackend
from lowdim.neighbors.given import from_graph
from lowdim.neighbors.graph import NeighborGraph
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.nearest import NearestNeighbors, SearchBackend
from lowdim.neighbors.novelty import novelty_of
from lowdim.neighbors.search import SearchOptions
from lowdim.runtime.backend import backend_for, in_host_memory
from lowdim.runtime.parallel import execution_context
from lowdim.runtime.progress import progress

_BATCH_CELLS = 1 << 24  # new rows are placed this many cells at a time, which bounds memory
_BATCH_ROWS = 256, 32768  # the least and the most: a batch has a fixed cost, and each row its own

# Parameters that a fit uses up, or that only say how it runs. A fitted model needs none of them.
_NOT_SETTINGS = ("init", "callback", "random_state", "device", "n_jobs", "verbose")

# The fitted attributes of every method that works from a kNN graph. Those that say what a fit
# chose may be None, since format 1 did not record them.
GRAPH_ATTRIBUTES: Schema = {
    "component_labels_": Indices(("rows",), "rows"),
    "n_neighbors_": Maybe(Count(1)),
    "recall_": Maybe(Number(0, 1)),
    "search_": Maybe(Plain(dict)),
}


class Backend(SearchBackend, LayoutBackend, Protocol):
    """Where an estimator's work is done. `lowdim.backends` has the implementations."""

    def load(
        self, model: "Embedding", X: Any, graph: NeighborGraph | None, **extras: Any
    ) -> NearestNeighbors:
        """The points that `model` is to embed, with the neighbours of `graph` or a search."""

    def transform(self, model: "Embedding", X: Any) -> Any:
        """The coordinates of X in a fitted model, in a container that suits X."""


class WarmUp(NamedTuple):
    """A fit that `lowdim warmup` runs to reach some kernels."""

    parameters: dict[str, Any]
    n_rows: int = 600  # few, so that the warm-up's time goes to compiling


class Embedding(TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """The base of every estimator: a scikit-learn transformer from rows to a map.

    It checks the input, merges equal rows and rescales the rest. So a method supplies only three
    steps, `_check`, `_embed` and `_place`, and sees only distinct, checked points at a safe scale.
    A fit that fails changes nothing. If all rows are equal, the map is a single point, and only
    the attributes below are set.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_rows, n_components)
        The map: the coordinates of each fitted row.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It is set only if they are all strings.

    Examples
    --------
    >>> from lowdim import ClassicalMDS
    >>> model = ClassicalMDS(n_components=1).fit([[0, 0], [3, 4], [0, 0]])
    >>> isinstance(model, Embedding), model.embedding_.shape, model.n_features_in_
    (True, (3, 1), 2)
    """

    n_components: int
    metric: Any
    metric_params: dict[str, Any] | None
    random_state: Any
    device: str = "cpu"  # a parameter of the methods that can also run on a card
    n_jobs: int | None
    verbose: bool | None
    _settings: Any
    _seed: int
    _backend: Backend
    _nearest: NearestNeighbors
    _fit_parameters: dict[str, Any]  # those that gave the settings
    _extras: dict[str, Any]  # what an integration wants kept with the model

    # What a saved model holds, besides its parameters and its points
    _ATTRIBUTES: ClassVar[Schema] = {}  # the public fitted attributes
    _STATE: ClassVar[Schema] = {}  # what `_place` needs, which `_export_state` returns

    _WARM_UP: ClassVar[Sequence[WarmUp]] = (WarmUp({}),)

    @abstractmethod
    def _check(self, n_components: int) -> Any:
        """Check the method's parameters, before any work, and return them as its settings.

        The other steps read the settings, so `set_params` cannot change a fitted model.
        """

    @abstractmethod
    def _embed(self, points: Points, settings: Any, seed: int) -> Array:
        """Return the coordinates of two or more points, and set the fitted attributes."""

    @abstractmethod
    def _place(self, batch: Batch, settings: Any) -> Array:
        """Return the coordinates of new rows. Each row's bits must depend on that row alone."""

    def _export_state(self) -> State:
        """The values that `_STATE` declares."""
        return {}

    def _import_state(self, state: State) -> None:
        """Restore what `_export_state` gave. Points, settings and attributes are already set.

        The state has been checked against `_STATE`.
        """

    def _needs_features(self) -> str | None:
        """What needs the features in one process, for a message, or None if a kNN graph will do."""
        return type(self).__name__

    def _metric(self) -> tuple[Any, Any]:
        """The metric that the points are kept under, and its arguments."""
        return self.metric, self.metric_params

    def _neighbors_wanted(self, n_rows: int) -> int:
        """How large a shared graph must be to serve this estimator, or 0 if it uses none."""
        return min(
            parameters.integer("n_neighbors", getattr(self, "n_neighbors", 0), 0), n_rows - 1
        )

    def fit(self, X: Any, y: Any = None, *, neighbors: NeighborGraph | None = None) -> Self:
        """Embed the rows of X, and set `embedding_`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            Rows of features, or a square matrix of distances if `metric="precomputed"`. A Dask
            array or frame is searched on its workers, by the methods that need only a kNN graph.
        y : None
            Ignored. It is accepted for scikit-learn's pipelines.
        neighbors : NeighborGraph or None, default=None
            The neighbours of these rows, to use in place of a new search.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from lowdim import ClassicalMDS
        >>> ClassicalMDS().fit([[0, 0], [3, 0], [0, 4]]).embedding_.shape
        (3, 2)
        """
        return self._fitted_with(X, neighbors)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Array:
        """Embed the rows of X, and return their coordinates.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            Rows of features, or a square matrix of distances if `metric="precomputed"`.
        y : array or None, default=None
            The targets of a supervised UMAP. Other methods ignore it.
        **fit_params : dict
            Passed on to `fit`, such as `neighbors` or `affinities`.

        Returns
        -------
        embedding : ndarray of shape (n_rows, n_components)
            A copy of `embedding_`.

        Examples
        --------
        >>> from lowdim import ClassicalMDS
        >>> ClassicalMDS(n_components=1).fit_transform([[0], [1], [5]]).round(6).tolist()
        [[-2.0], [-1.0], [3.0]]
        """
        return self.fit(X, y, **fit_params).embedding_.copy()

    def transform(self, X: Any) -> Array:
        """Place rows in the fitted map, by the method's out-of-sample extension.

        A fitted row gets its fitted position, and no row's position depends on the others in X.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_new, n_features)
            Rows with the fitted columns. With `metric="precomputed"`, a row holds its distances to
            the fitted rows.

        Returns
        -------
        coordinates : ndarray of shape (n_new, n_components)
            Each row's place in the map. A Dask array or frame gives a lazy one.

        Examples
        --------
        >>> from lowdim import ClassicalMDS
        >>> model = ClassicalMDS(n_components=1).fit([[0], [1], [5]])
        >>> model.transform([[5], [3]]).round(6).tolist()
        [[3.0], [1.0]]
        """
        self._require_rows("transform")
        return backend_for(X, self.device).transform(self, in_host_memory(X))

    def novelty(self, X: Any) -> Array:
        """How far each row lies from the fitted ones, which its place in the map cannot show.

        It is the distance to the nearest fitted row, over the distance within which 95 % of the
        fitted rows thereabouts have another. So about 1 in 20 rows like the fitted ones score
        above 1, in tight and in loose groups alike. A row that scores 3 is three times as far out
        as that, and a fitted row scores 0.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_new, n_features)
            Rows with the fitted columns. With `metric="precomputed"`, a row holds its distances to
            the fitted rows.

        Returns
        -------
        novelty : ndarray of shape (n_new,)
            Each row's score, from 0 up.

        Examples
        --------
        >>> from lowdim import ClassicalMDS
        >>> model = ClassicalMDS(n_components=1).fit([[row] for row in range(100)])
        >>> model.novelty([[1], [50.5], [120]]).round(1).tolist()
        [0.0, 0.6, 21.0]
        """
        self._require_rows("novelty")
        if is_remote(X):
            refuse_to_gather("novelty")
        with execution_context(self.n_jobs, self.verbose):
            data, known = self._recognized(in_host_memory(X))
            out = np.zeros(len(known))
            for rows in _new_rows(data, known, "Measuring novelty"):
                out[rows] = novelty_of(self._nearest, data, rows)
        return out

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the map's coordinates.

        Parameters
        ----------
        input_features : array of str or None, default=None
            The names of the fitted columns. They are only checked against the fit.

        Returns
        -------
        names : ndarray of str objects, of shape (n_components,)
            "dim1", "dim2" and so on.

        Examples
        --------
        >>> from lowdim import ClassicalMDS
        >>> ClassicalMDS().fit([[0, 0], [3, 0], [0, 4]]).get_feature_names_out().tolist()
        ['dim1', 'dim2']
        """
        check_is_fitted(self)
        if input_features is not None:
            self._require_rows("input_features")
            check_input_features(self, input_features)
        return np.array([f"dim{i + 1}" for i in range(self._coordinates.shape[1])], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        is_square = getattr(self, "metric", None) == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_square
        return tags

    @property
    def _points(self) -> Points:
        return self._nearest.points

    @property
    def _has_state(self) -> bool:
        """Whether the fit left what `_STATE` declares. A single point is fitted by no method."""
        return len(self._points) > 1

    def _require_rows(self, action: str) -> None:
        """Refuse an action that needs the fitted rows, unless the model has them."""
        check_is_fitted(self)

    def _unfitted_copy(self) -> Self:
        """A shallow copy without the public fitted attributes."""
        draft = copy.copy(self)
        for name in [name for name in vars(draft) if name.endswith("_")]:
            delattr(draft, name)
        return draft

    def _settle_parameters(self) -> None:
        """Check the parameters, and keep them as they now are."""
        self._settings = self._check(parameters.integer("n_components", self.n_components))
        self._fit_parameters = {
            name: value.copy() if isinstance(value, list | dict | np.ndarray) else value
            for name, value in self.get_params(deep=False).items()
            if name not in _NOT_SETTINGS
        }

    def _fitted_with(self, X: Any, neighbors: NeighborGraph | None, **extras: Any) -> Self:
        """Fit a copy and then become it, so that a fit that fails changes nothing."""
        draft = self._unfitted_copy()
        with execution_context(self.n_jobs, self.verbose):
            draft._settle_parameters()
            draft._seed = parameters.seed(self.random_state)
            draft._backend = backend_for(X, self.device)
            X, extras = in_host_memory(X), {k: in_host_memory(v) for k, v in extras.items()}
            draft._fit(X, neighbors, **extras)
        self.__dict__ = draft.__dict__
        return self

    def _fit(self, X: Any, neighbors: NeighborGraph | None, **extras: Any) -> None:
        """Load the input and embed it, once the settings, the seed and the back end are set."""
        self._nearest = self._backend.load(self, X, neighbors, **extras)
        if len(self._points) > 1:
            coordinates = self._embed(self._points, self._settings, self._seed, **extras)
        else:
            warn("All rows of X are equal, so the map is a single point.")
            coordinates = np.zeros((1, self.n_components))
        self._keep(coordinates)

    def _load(self, data: Input, graph: NeighborGraph | None, **extras: Any) -> NearestNeighbors:
        """The input stage, for rows that are in this process."""
        metric, metric_params = self._metric()
        if graph is not None:
            return from_graph(graph, data, metric, metric_params, self._seed)
        points = Points.from_input(data, metric, metric_params)
        return NearestNeighbors.build(points, SearchOptions(seed=self._seed))

    def _check_map(self, X: Any) -> Array:
        """Check that X holds coordinates in the fitted map, and return them as an array."""
        check_is_fitted(self)
        Y, width = check_coordinates(in_host_memory(X), name="X"), self._coordinates.shape[1]
        if Y.shape[1] != width:
            raise InputError(f"X has {Y.shape[1]} columns, and the map {width}.")
        return Y

    def _keep(self, coordinates: Array) -> None:
        """Set what every fitted model has, from its points' coordinates."""
        # It holds nothing of a card, so it can go to any machine. `transform` reads `device` anew.
        self._nearest, self._backend = self._nearest.without_graph().on_cpu(), backend_for()
        self._coordinates = coordinates
        points = self._points
        self.embedding_ = coordinates.take(points.unique.inverse, axis=0)
        self.n_features_in_ = points.n_columns
        if points.columns and all(isinstance(name, str) for name in points.columns):
            self.feature_names_in_ = np.array(points.columns, object)

    def _keep_search(self, found: KNN) -> None:
        """Set the attributes that say how the neighbours were found."""
        self.n_neighbors_: int | None = min(found.k, len(found.indices) - 1)
        self.recall_ = None if np.isnan(found.recall) else found.recall
        self.search_ = dict(found.search)

    def _keep_components(self, labels: Array) -> None:
        """Set `component_labels_`, from each point's connected component."""
        self.component_labels_ = labels[self._points.unique.inverse]

    def _transform(self, X: Any) -> Array:
        """`transform` of rows that are in this process."""
        with execution_context(self.n_jobs, self.verbose):
            data, known = self._recognized(X)
            out = self._coordinates[known]
            for rows in _new_rows(data, known, "Placing rows"):
                out[rows] = self._place_rows(data, rows)
        return out

    def _recognized(self, X: Any) -> tuple[Input, Array]:
        """Checked rows, and the fitted point that each one is, or -1."""
        data = check_input(X)
        self._points.check_new(data, type(self).__name__)
        return data, self._points.find(data)

    def _place_rows(self, data: Input, which: Array) -> Array:
        """The coordinates of some checked rows. One at distance 0 from a point gets its place."""
        batch = self._points.encode(data, which)
        known = self._points.coincident(batch)
        out = self._coordinates[known]
        if len(self._points) > 1 and (known < 0).any():
            out[known < 0] = self._place(batch.take(known < 0), self._settings)
        return out


def _new_rows(data: Input, known: Array, label: str) -> Iterator[Array]:
    """Batches of the numbers of the rows that are not fitted points, under a progress bar."""
    new = np.flatnonzero(known < 0)
    size = int(np.clip(_BATCH_CELLS // data.values.shape[1], *_BATCH_ROWS))
    with progress(label, len(new)) as report:
        for start in range(0, len(new), size):
            yield new[start : start + size]
            report(min(start + size, len(new)))
