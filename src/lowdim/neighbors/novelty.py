"""How far new rows lie from the fitted points, on a scale that those points set."""

from weakref import WeakKeyDictionary

import numpy as np

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.data.spaces.raw import RawFeatures
from lowdim.neighbors.search import CPUSearch

_USUAL_SHARE = 0.95
_SAMPLE = 2000  # puts the share of usual rows within about 0.01 of that
_ASKED = 5  # an approximate search that must find five seldom misses the nearest

# These follow from the points alone. Kept here, they cost no fit any time and change no model.
_limits: WeakKeyDictionary[CPUSearch, float] = WeakKeyDictionary()
_stand_ins: WeakKeyDictionary[CPUSearch, Points] = WeakKeyDictionary()


def novelty_of(points: Points, data: Input, which: Array) -> Array:
    """The distance to the nearest point, over that within which 95 % of points have another."""
    if isinstance(points.space, RawFeatures):  # a kernel's rows, which have no metric
        if points.search not in _stand_ins:
            _stand_ins[points.search] = Points.from_input(
                Input(points.space.rows, None), "euclidean", None
            )
        points = _stand_ins[points.search]
    if points.search not in _limits:
        _limits[points.search] = _usual_limit(points)
    gaps = _gaps(points, points.encode(data, which))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(gaps > 0, gaps / _limits[points.search], 0.0)


def _usual_limit(points: Points) -> float:
    if len(points) < 2:
        return 0.0
    gaps = _gaps(points, points.batch(draw(_SAMPLE, len(points), 0)))
    gaps = gaps[np.isfinite(gaps)]
    return float(np.quantile(gaps, _USUAL_SHARE, method="higher")) if len(gaps) else 0.0


def _gaps(points: Points, batch: Batch) -> Array:
    return points.query(batch, _ASKED).distances[:, 0].astype(np.float64)
