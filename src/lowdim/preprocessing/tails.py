"""Heavy tails: telling that a few values would take over a column, and drawing them in."""

import numpy as np

from lowdim.core.types import Array
from lowdim.preprocessing.statistics import moments

_NORMAL_MAD = 0.6745  # the median distance of normal values from their centre, in deviations
_HEAVY = 1.5  # the standard deviation over the bulk's. It is 1 if normal, and 1.4 if exponential
_KURTOSIS = 5  # far values that give less are a group, of a sixth of the rows or more, not a tail
_LINEAR = 2.0  # the bulk's deviations within which values stay about as they are


def tail_width(values: Array) -> float:
    """The distance from the median beyond which to compress a column, or 0 if there is no need."""
    mean, spread = moments(values)
    if not spread or np.mean(((values - mean) / spread) ** 4) < _KURTOSIS:
        return 0.0
    distances = abs(values - np.median(values))
    bulk = np.median(distances[distances > 0]) / _NORMAL_MAD  # mostly zeros would give no width
    return float(_LINEAR * bulk) if spread > _HEAVY * bulk else 0.0


def compressed(deviations: Array, widths: Array | float) -> Array:
    """Distances from the median, growing as their logarithm beyond the widths. Order is kept."""
    return np.arcsinh(deviations / widths)
