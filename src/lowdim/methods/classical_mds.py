"""Classical multidimensional scaling, or principal coordinates (Torgerson 1952, Gower 1966)."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from lowdim.core import parameters
from lowdim.core.fields import STATISTIC, Count, Floats, Maybe, Number, Plain, Schema, State
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.methods.weighted import WeightedEmbedding
from lowdim.spectral.centered_kernel import warn_of_zero_columns
from lowdim.spectral.classical import (
    ClassicalScaling,
    scale_distances,
    scaling_bytes,
    shifted_distances,
)
from lowdim.spectral.kernel_pca import KERNEL_PCA, KernelPCAModel
from lowdim.spectral.landmarks import LandmarkRule, Landmarks, check_landmarks, landmark_count

# Rules that switch at a number of points. Cailliez's constant takes whole eigendecompositions.
_LANDMARKS = LandmarkRule(exact_up_to=5000, count=1000)
_LANDMARKS_WITH_CONSTANT = LandmarkRule(exact_up_to=2000, count=1000)


@dataclass(frozen=True)
class _Settings:
    n_components: int
    n_landmarks: Any
    additive_constant: bool


class ClassicalMDS(WeightedEmbedding):
    """Classical multidimensional scaling, or principal coordinates analysis.

    It keeps the large distances between rows. On Euclidean features it is PCA.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    additive_constant : bool, default=False
        First add to all distances the least constant that makes them Euclidean (Cailliez).
    n_landmarks : int, "auto" or None, default="auto"
        Scale a weighted sample of so many rows, and place the rest by their distances to those.
        "auto" is exact for Euclidean features at any size, and otherwise up to 5,000 rows (2,000
        with the constant), or more where the last axis nearly ties with the next. None is always
        exact.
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
        Each coordinate's sum of squares. With landmarks it is estimated from them.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Their shares of the sum of all positive eigenvalues.
    additive_constant_ : float
        The constant that was added to the distances, or 0.
    n_landmarks_ : int or None
        The number of landmarks, or None if the fit was exact.
    eigen_solver_ : str
        "dense" or "block_lanczos".
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It is set only if they are all strings.

    References
    ----------
    .. [1] W. S. Torgerson, "Multidimensional scaling: I. Theory and method", Psychometrika 17,
       1952.
    .. [2] J. C. Gower, "Some distance properties of latent root and vector methods used in
       multivariate analysis", Biometrika 53, 1966.
    .. [3] F. Cailliez, "The analytical solution of the additive constant problem",
       Psychometrika 48, 1983.

    Examples
    --------
    >>> distances = [[0, 3, 4], [3, 0, 5], [4, 5, 0]]
    >>> model = ClassicalMDS(metric="precomputed").fit(distances)
    >>> model.explained_variance_ratio_.round(2).tolist()
    [0.78, 0.22]
    """

    _ATTRIBUTES: ClassVar[Schema] = {
        "eigenvalues_": Floats(("dimensions",), most=math.inf),
        "explained_variance_ratio_": Floats(("dimensions",)),
        "additive_constant_": STATISTIC,
        "n_landmarks_": Maybe(Count(1)),
        "eigen_solver_": Maybe(Plain(str)),
    }
    _STATE: ClassVar[Schema] = {**KERNEL_PCA, "constant": Number(0)}

    def __init__(
        self,
        *,
        n_components: int = 2,
        additive_constant: bool = False,
        n_landmarks: int | str | None = "auto",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.additive_constant = additive_constant
        self.n_landmarks = n_landmarks
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check(self, n_components: int) -> _Settings:
        landmarks = check_landmarks(self.n_landmarks, n_components)
        add = parameters.flag("additive_constant", self.additive_constant)
        return _Settings(n_components, landmarks, add)

    def _embed(self, points: Points, settings: _Settings, seed: int, **extras: Any) -> Array:
        n_components, add = settings.n_components, settings.additive_constant
        size = len(points.weighed)
        if points.is_euclidean and settings.n_landmarks in ("auto", None):
            scaling = ClassicalScaling(*KernelPCAModel.fit_linear(points, n_components))
        else:
            rule = _LANDMARKS_WITH_CONSTANT if add else _LANDMARKS
            cost = partial(scaling_bytes, add)
            for count in rule.attempts(size, settings.n_landmarks, n_components, cost):
                landmarks = Landmarks.among(points, count, seed)
                scaling = scale_distances(points, landmarks, n_components, add)
                if scaling.fit.is_settled:
                    break
        fit, total, self._constant = scaling
        self._model, coordinates, eigenvalues, self.eigen_solver_, _ = fit
        warn_of_zero_columns(coordinates)
        unit = points.space.unit
        self.eigenvalues_ = eigenvalues * unit * unit
        self.explained_variance_ratio_ = eigenvalues / (total or 1)
        self.additive_constant_ = self._constant * unit
        self.n_landmarks_ = landmark_count(self._model.landmarks, size)
        return coordinates * unit

    def _place(self, batch: Batch, settings: _Settings) -> Array:
        between = partial(shifted_distances, self._points, self._constant)
        return self._model.transform(between, batch) * self._points.space.unit

    def _export_state(self) -> State:
        return {**self._model.to_state(), "constant": self._constant}

    def _import_state(self, state: State) -> None:
        self._model = KernelPCAModel.from_state(state, is_distance=True)
        self._constant = state["constant"]
