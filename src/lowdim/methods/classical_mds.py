"""Classical multidimensional scaling, or principal coordinates (Torgerson 1952, Gower 1966)."""

from dataclasses import dataclass
from typing import Any

from lowdim.core import parameters
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.methods.base import Embedding
from lowdim.spectral.centered_kernel import warn_of_zero_columns
from lowdim.spectral.classical import Classical
from lowdim.spectral.landmarks import check_landmarks


@dataclass(frozen=True)
class _Settings:
    n_components: int
    n_landmarks: Any
    additive_constant: bool


class ClassicalMDS(Embedding):
    """Keep the large distances between rows. On Euclidean features this is PCA.

    Parameters
    ----------
    n_components : int, default=2
    additive_constant : bool, default=False
        First add to all distances the least constant that makes them Euclidean (Cailliez).
    n_landmarks : int, "auto" or None, default="auto"
        Scale so many random rows, and place the rest by their distances to those. "auto" is
        exact for Euclidean features at any size, and otherwise up to 5,000 rows (2,000 with
        the constant). None is always exact.
    metric, metric_params, random_state, n_jobs, verbose
        As in `lowdim.UMAP`.

    Attributes
    ----------
    embedding_ : array of shape (n_rows, n_components)
    eigenvalues_ : array of shape (n_components,)
        Each coordinate's sum of squares. With landmarks it is estimated from them.
    explained_variance_ratio_ : array of shape (n_components,)
        Their shares of the sum of all positive eigenvalues.
    additive_constant_ : float

    Examples
    --------
    >>> distances = [[0, 3, 4], [3, 0, 5], [4, 5, 0]]
    >>> model = ClassicalMDS(metric="precomputed").fit(distances)
    >>> model.explained_variance_ratio_.round(2).tolist()
    [0.78, 0.22]
    """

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

    def _embed(self, points: Points, settings: _Settings, seed: int) -> Array:
        self._scaling, coordinates = Classical.fit(
            points, settings.n_components, settings.n_landmarks, settings.additive_constant, seed
        )
        warn_of_zero_columns(coordinates)
        unit = points.space.unit
        self.eigenvalues_ = self._scaling.eigenvalues * unit * unit
        self.explained_variance_ratio_ = self._scaling.eigenvalues / (self._scaling.total or 1)
        self.additive_constant_ = self._scaling.constant * unit
        return coordinates * unit

    def _place(self, batch: Batch, settings: _Settings) -> Array:
        return self._scaling.place(self._points, batch) * self._points.space.unit
