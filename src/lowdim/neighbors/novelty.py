"""How far new rows lie from the fitted points, on a scale that those points set."""

from weakref import WeakKeyDictionary

import numpy as np

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch
from lowdim.data.spaces.raw import RawFeatures
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import NeighborSearch

_USUAL_SHARE = 0.95
_SAMPLE = 2000  # puts the share of usual rows within about 0.01 of that
_ASKED = 5  # an approximate search that must find five seldom misses the nearest

# These follow from the points alone. Kept here, they cost no fit any time and change no model.
_limits: WeakKeyDictionary[NeighborSearch, float] = WeakKeyDictionary()
_stand_ins: WeakKeyDictionary[NeighborSearch, NearestNeighbors] = WeakKeyDictionary()


def novelty_of(nearest: NearestNeighbors, data: Input, which: Array) -> Array:
    """The distance to the nearest point, over that within which 95 % of points have another."""
    if isinstance(space := nearest.points.space, RawFeatures):  # these rows have no metric
        if nearest.search not in _stand_ins:
            points = Points.from_input(Input(space.rows, None), "euclidean", None)
            _stand_ins[nearest.search] = NearestNeighbors.build(points)
        nearest = _stand_ins[nearest.search]
    if nearest.search not in _limits:
        _limits[nearest.search] = _usual_limit(nearest)
    gaps = _gaps(nearest, nearest.points.encode(data, which))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(gaps > 0, gaps / _limits[nearest.search], 0.0)


def _usual_limit(nearest: NearestNeighbors) -> float:
    points = nearest.points
    if len(points) < 2:
        return 0.0
    gaps = _gaps(nearest, points.batch(draw(_SAMPLE, len(points), 0)))
    gaps = gaps[np.isfinite(gaps)]
    return float(np.quantile(gaps, _USUAL_SHARE, method="higher")) if len(gaps) else 0.0


def _gaps(nearest: NearestNeighbors, batch: Batch) -> Array:
    return nearest.query(batch, _ASKED).distances[:, 0].astype(np.float64)
