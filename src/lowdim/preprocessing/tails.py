"""Heavy tails: telling that a few values would take over a column, and drawing them in."""

import numpy as np

from lowdim.core.types import Array
from lowdim.preprocessing.statistics import moments

_NORMAL_MAD = 0.6745  # the median distance of normal values from their centre, in deviations
_HEAVY = 1.5  # the standard deviation over the bulk's. It is 1 if normal, and 1.4 if exponential
_LINEAR = 1.0  # the bulk's deviations within which values stay about as they are


def tail_width(values: Array) -> float:
    """The distance from the median beyond which to compress a column, or 0 if there is no need."""
    if not len(values):
        return 0.0
    distances = abs(values - np.median(values))
    distances = distances[distances > 0]  # or a column of mostly zeros would have no width
    if not len(distances):
        return 0.0
    bulk = np.median(distances) / _NORMAL_MAD
    return float(_LINEAR * bulk) if moments(values)[1] > _HEAVY * bulk else 0.0


def compressed(deviations: Array, widths: Array | float) -> Array:
    """Distances from the median, growing as their logarithm beyond the widths. Order is kept."""
    return np.arcsinh(deviations / widths)
