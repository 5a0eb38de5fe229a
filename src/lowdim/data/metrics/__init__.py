"""The metrics by name: their parameters, their coordinates, and the kernels that measure them."""

from lowdim.data.metrics.kernels import (
    CHEBYSHEV,
    EUCLIDEAN,
    finish,
    measure_squared,
    squared_distance,
    terms,
)
from lowdim.data.metrics.metric import NAMES, Metric
from lowdim.data.metrics.parameters import ALIASES, check_metric

__all__ = [
    "ALIASES",
    "CHEBYSHEV",
    "EUCLIDEAN",
    "NAMES",
    "Metric",
    "check_metric",
    "finish",
    "measure_squared",
    "squared_distance",
    "terms",
]
