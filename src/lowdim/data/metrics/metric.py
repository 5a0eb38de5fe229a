"""A named metric: a change of coordinates, followed by a formula that a kernel measures."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from lowdim.core.types import Array
from lowdim.data.metrics import kernels

# What a row becomes before it is measured
Coordinates = Literal[
    "values",  # itself, times the metric's factors if it has any
    "direction",  # itself at unit length
    "roots",  # the square roots of its shares of its total, which have unit length too
    "presence",  # 1 for each cell that is not 0
    "sphere",  # the point in space at its latitude and longitude
]


class _Definition(NamedTuple):
    code: int
    coordinates: Coordinates = "values"
    ceiling: float | None = None  # the distance between any two rows that share nothing


_DEFINITIONS = {
    "euclidean": _Definition(kernels.EUCLIDEAN),
    "sqeuclidean": _Definition(kernels.SQEUCLIDEAN),
    "seuclidean": _Definition(kernels.EUCLIDEAN),
    "mahalanobis": _Definition(kernels.EUCLIDEAN),
    "manhattan": _Definition(kernels.MANHATTAN),
    "chebyshev": _Definition(kernels.CHEBYSHEV),
    "minkowski": _Definition(kernels.MINKOWSKI),
    "cosine": _Definition(kernels.SQEUCLIDEAN, "direction", 1),
    "correlation": _Definition(kernels.CORRELATION, "direction", 1),
    "haversine": _Definition(kernels.HAVERSINE, "sphere"),
    "poincare": _Definition(kernels.POINCARE),
    "braycurtis": _Definition(kernels.BRAYCURTIS, ceiling=1),
    "canberra": _Definition(kernels.CANBERRA),
    "hellinger": _Definition(kernels.EUCLIDEAN, "roots", 1),
    "jensenshannon": _Definition(kernels.JENSENSHANNON, "roots", math.sqrt(math.log(2))),
    "symmetric_kl": _Definition(kernels.SYMMETRIC_KL, "roots"),
    "hamming": _Definition(kernels.HAMMING, ceiling=1),
    "jaccard": _Definition(kernels.JACCARD, "presence", 1),
    "dice": _Definition(kernels.BRAYCURTIS, "presence", 1),
    "matching": _Definition(kernels.SQEUCLIDEAN, "presence", 1),
    "rogerstanimoto": _Definition(kernels.ROGERSTANIMOTO, "presence", 1),
    "sokalsneath": _Definition(kernels.SOKALSNEATH, "presence", 1),
    "russellrao": _Definition(kernels.RUSSELLRAO, "presence", 1),
    "kulsinski": _Definition(kernels.KULSINSKI, "presence", 1),
    "yule": _Definition(kernels.YULE, "presence", 2),
}
NAMES = tuple(_DEFINITIONS)
_NORMS = kernels.EUCLIDEAN, kernels.MANHATTAN, kernels.CHEBYSHEV, kernels.MINKOWSKI
_SCALE_FREE = kernels.HAMMING, kernels.JACCARD, kernels.BRAYCURTIS, kernels.CANBERRA
_CEILING_ROUND_OFF = 1e-5  # of a cosine distance of 1, summed over many columns in float32


@dataclass(frozen=True, eq=False)
class Metric:
    """A named metric, with its parameters in the form that the kernels take."""

    name: str
    p: float = 2.0  # the order of the norm, for the metrics that are one
    # The linear change of coordinates: one row of a factor for each column, or a square matrix
    # with a row for each new coordinate.
    factors: Array | None = None
    base: float = math.e  # of Jensen-Shannon's logarithm
    pseudocount: float = 0.0  # added to each cell, under the symmetric KL divergence
    in_degrees: bool = False  # under haversine

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and all(
            np.array_equal(value, getattr(other, name)) for name, value in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash((self.name, self.p))

    @property
    def code(self) -> int:
        """The formula that the kernels apply to working rows."""
        return _DEFINITIONS[self.name].code

    @property
    def coordinates(self) -> Coordinates:
        return _DEFINITIONS[self.name].coordinates

    @property
    def has_unit_rows(self) -> bool:
        """Whether rows are scaled to unit length, with a direction added for those without one."""
        return self.coordinates in ("direction", "roots")

    @property
    def is_norm(self) -> bool:
        """Whether the metric is a Minkowski distance between working rows, of any order."""
        return self.code in _NORMS

    @property
    def is_squared(self) -> bool:
        """Whether the metric is a squared Euclidean distance between working rows."""
        return self.code in (kernels.SQEUCLIDEAN, kernels.CORRELATION)

    @property
    def ranks_as_euclidean(self) -> bool:
        """Whether Euclidean distance between dense working rows gives the same neighbours."""
        return self.code <= kernels.HAVERSINE

    @property
    def ranks_as_norm(self) -> bool:
        """Whether the norm of order `p` gives the same neighbours. Rows may then be centred."""
        return self.is_norm or self.ranks_as_euclidean

    @property
    def is_scalable(self) -> bool:
        """Whether scaling all working rows changes distances by a known factor, or not at all."""
        return self.is_norm or self.is_squared or self.code in (*_SCALE_FREE, kernels.HAVERSINE)

    @property
    def is_dense_only(self) -> bool:
        """Whether zeros do not stay zeros, or a distance is no sum over the stored cells."""
        return self.name in ("mahalanobis", "haversine", "poincare", "symmetric_kl")

    @property
    def is_estimated(self) -> bool:
        """Whether the factors are still to be estimated from the data."""
        return self.name in ("seuclidean", "mahalanobis") and self.factors is None

    def width(self, n_columns: int, is_sparse: bool) -> int:
        """The number of columns of a working row."""
        return n_columns + (self.coordinates == "sphere") + self.has_unit_rows * (1 + is_sparse)

    def parameter(self, n_columns: int) -> float:
        """The kernels' p: Minkowski's order, or else the caller's number of columns."""
        return self.p if self.code == kernels.MINKOWSKI else float(n_columns)

    def unit(self, scale: float, n_columns: int) -> float:
        """The length, in the caller's units, of a distance of 1 between rows at this scale."""
        if self.is_squared:
            share = {"direction": 0.5, "presence": 1 / n_columns}.get(self.coordinates, 1.0)
            return share / scale / scale
        if self.is_norm or self.code == kernels.HAVERSINE:
            return (math.sqrt(0.5) if self.coordinates == "roots" else 1) / scale
        return 1 / n_columns if self.code == kernels.HAMMING else 1 / math.sqrt(math.log(self.base))

    def ceiling(self, n_columns: int) -> tuple[float, float] | None:
        """The least and the most that is measured between rows that share nothing, if they tie."""
        if (ceiling := _DEFINITIONS[self.name].ceiling) is None:
            return None
        ceiling /= math.sqrt(math.log(self.base))
        slack = _CEILING_ROUND_OFF
        if self.code in (kernels.RUSSELLRAO, kernels.KULSINSKI):  # wide rows all lie close to 1
            slack = min(slack, 0.25 / n_columns)
        return ceiling * (1 - slack), ceiling * (1 + slack)
