"""Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from lowdim.core import parameters
from lowdim.core.errors import ParameterError
from lowdim.core.fields import STATISTIC, Count, Floats, Maybe, Plain, Schema, State
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.methods.weighted import WeightedEmbedding
from lowdim.runtime.parallel import execution_context
from lowdim.spectral.centered_kernel import warn_of_zero_columns
from lowdim.spectral.kernel_pca import KERNEL_PCA, KernelPCAModel, fit_kernel
from lowdim.spectral.kernels import KernelFunction, kernel_metric, kernel_points
from lowdim.spectral.landmarks import LandmarkRule, check_landmarks, landmark_count
from lowdim.spectral.preimage import PreImage, preimage_sample

# Rules that switch at a number of points. The kernel matrix of 5,000 takes 100 to 200 MB.
_LANDMARKS = LandmarkRule(exact_up_to=5000, count=1000)


@dataclass(frozen=True)
class _Settings:
    n_components: int
    kernel: KernelFunction
    threshold: float
    n_landmarks: Any
    alpha: float
    fit_inverse_transform: bool


class KernelPCA(WeightedEmbedding):
    """Kernel principal component analysis.

    It is PCA in the space in which a kernel function is the inner product.

    Parameters
    ----------
    n_components : int, default=2
        The number of coordinates.
    kernel : str or callable, default="rbf"
        The kernel function: scikit-learn's "rbf", "laplacian", "linear", "poly", "sigmoid",
        "cosine", "chi2" and "additive_chi2"; "matern", "thin_plate", "pearson" and "hellinger"; a
        function of two rows; or "precomputed" if X is a kernel matrix.
    gamma : float or None, default=None
        The coefficient of "rbf", "laplacian", "chi2", "poly" and "sigmoid". None takes it from the
        data: from the median distance, or for the last two from the mean squared length of a row.
    degree : float, default=3
        The power of "poly".
    coef0 : float, default=1
        The constant term of "poly" and "sigmoid".
    kernel_params : dict or None, default=None
        The width `sigma` of "matern", "thin_plate" and "pearson" (by default the median distance),
        Matérn's `nu` (1.5), Pearson's `omega` (1), or a callable's keyword arguments.
    threshold : float, default=0
        A coordinate with λ/n at or below this is dropped: its column is zero, with a warning. Those
        that are only round-off are always dropped.
    n_landmarks : int, "auto" or None, default="auto"
        Decompose the kernel matrix of a weighted sample of so many rows, and place the rest
        (Nyström's method). "auto" is exact up to 5,000 rows, or more where the last axis nearly
        ties with the next. None is always exact.
    alpha : float, default=0.1
        The ridge of the regression behind `inverse_transform`.
    fit_inverse_transform : bool, default=False
        Learn that regression once in `fit`, rather than in each call.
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
        The λ of the doubly centred kernel matrix, descending.
    eigenvectors_ : ndarray of shape (n_rows, n_components)
        Its eigenvectors, of unit length. With `sample_weight`, each row counts by its weight.
    gamma_ : float or None
        `gamma`, as given or as taken from the data. None if it was neither.
    sigma_ : float or None
        The `sigma` that was used, or None if the kernel function has none.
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
    .. [1] B. Schölkopf, A. Smola and K.-R. Müller, "Nonlinear component analysis as a kernel
       eigenvalue problem", Neural Computation 10, 1998.
    .. [2] C. K. I. Williams and M. Seeger, "Using the Nyström method to speed up kernel
       machines", Advances in Neural Information Processing Systems 13, 2001.

    Examples
    --------
    >>> X = np.array([[1.0, 2.0], [3.0, 1.0], [8.0, 9.0]])
    >>> model = KernelPCA(kernel="linear").fit(X)
    >>> model.inverse_transform(model.embedding_).round(6).tolist()
    [[1.0, 2.0], [3.0, 1.0], [8.0, 9.0]]
    """

    _ATTRIBUTES: ClassVar[Schema] = {
        "eigenvalues_": Floats(("dimensions",), most=math.inf),
        "gamma_": Maybe(STATISTIC),
        "sigma_": Maybe(STATISTIC),
        "n_landmarks_": Maybe(Count(1)),
        "eigen_solver_": Maybe(Plain(str)),
    }
    _STATE: ClassVar[Schema] = {**KERNEL_PCA, "factors": Floats(("dimensions",), 0)}

    def __init__(
        self,
        *,
        n_components: int = 2,
        kernel: Any = "rbf",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        threshold: float = 0.0,
        n_landmarks: int | str | None = "auto",
        alpha: float = 0.1,
        fit_inverse_transform: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.threshold = threshold
        self.n_landmarks = n_landmarks
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def eigenvectors_(self) -> Array:
        """The eigenvectors of the doubly centred kernel matrix.

        Returns
        -------
        eigenvectors : ndarray of shape (n_rows, n_components)
            `embedding_` with each column scaled to unit length. A dropped one stays zero.
        """
        return self.embedding_ / np.sqrt(np.where(self.eigenvalues_ > 0, self.eigenvalues_, 1))

    def inverse_transform(self, X: Any) -> Array:
        """Return the features that are typical of some places in the map.

        They come from an affine fit plus kernel ridge regression on up to 1,000 rows. It needs
        features, not a precomputed kernel matrix.

        Parameters
        ----------
        X : array of shape (n_places, n_components)
            Coordinates in the fitted map.

        Returns
        -------
        features : ndarray of shape (n_places, n_features)
            The estimated pre-image of each place.

        Examples
        --------
        >>> model = KernelPCA(kernel="linear").fit([[1, 2], [3, 1], [8, 9]])
        >>> model.inverse_transform([[0, 0]]).round(6).tolist()  # the mean row
        [[4.0, 4.0]]
        """
        Y, points = self._check_map(X), self._points
        if self._settings.kernel.kind == "precomputed":
            raise ParameterError("With kernel='precomputed' there are no features to return.")
        with execution_context(self.n_jobs):
            kept = self._preimage if len(points) > 1 else None
            preimage = kept or PreImage.fit(
                preimage_sample(self._coordinates), self._settings.alpha
            )
            return points.decode(preimage.features(Y, preimage_sample(points.space.rows)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _check(self, n_components: int) -> _Settings:
        return _Settings(
            n_components,
            KernelFunction.from_parameters(
                self.kernel, self.gamma, self.degree, self.coef0, self.kernel_params
            ),
            parameters.number("threshold", self.threshold),
            check_landmarks(self.n_landmarks, n_components),
            parameters.number("alpha", self.alpha, 1e-10),
            parameters.flag("fit_inverse_transform", self.fit_inverse_transform),
        )

    def _metric(self) -> tuple[Any, Any]:
        return kernel_metric(self._settings.kernel), None

    def _shares_points(self, **extras: Any) -> bool:
        return False

    def _own_points(self, data: Input, row_weights: Array | None, **extras: Any) -> Points:
        return kernel_points(data, self._settings.kernel, row_weights)

    def _embed(self, points: Points, settings: _Settings, seed: int, **extras: Any) -> Array:
        self._kernel = kernel = settings.kernel.fitted(points)
        n_components, unit = settings.n_components, 1.0
        if kernel.kind == "linear":
            fit, unit = KernelPCAModel.fit_linear(points, n_components)[0], points.space.unit
        else:
            fit = fit_kernel(points, kernel, _LANDMARKS, settings.n_landmarks, n_components, seed)
        # From the model's coordinates to the caller's units, and 0 for one that is dropped
        factors = unit * (fit.eigenvalues > settings.threshold * points.masses.sum() / unit / unit)
        coordinates, self._model, self._factors = fit.coordinates * factors, fit.model, factors
        warn_of_zero_columns(coordinates, "eigenvalues above the threshold")
        self.eigenvalues_, self.eigen_solver_ = fit.eigenvalues * factors * factors, fit.solver
        self.gamma_, self.sigma_ = kernel.gamma, kernel.sigma
        self.n_landmarks_ = landmark_count(fit.model.landmarks, len(points.weighed))
        self._keep_preimage(coordinates)
        return coordinates

    def _keep_preimage(self, coordinates: Array) -> None:
        """Fit the regression behind `inverse_transform` now, if the settings ask for that."""
        settings, sample = self._settings, preimage_sample(coordinates)
        is_kept = settings.fit_inverse_transform
        self._preimage = PreImage.fit(sample, settings.alpha) if is_kept else None

    def _place(self, batch: Batch, settings: _Settings) -> Array:
        between = partial(self._kernel.between, self._points)
        return self._model.transform(between, batch) * self._factors

    def _export_state(self) -> State:
        return {**self._model.to_state(), "factors": self._factors}

    def _import_state(self, state: State) -> None:
        self._kernel = self._settings.kernel.with_widths(self.gamma_, self.sigma_)
        self._model = KernelPCAModel.from_state(state, is_distance=False)
        self._factors = state["factors"]
        self._keep_preimage(self._coordinates)
