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

_USUAL_SHARE = 0.95  # of the fitted points have a novelty of at most 1
_SAMPLE = 2000  # puts the share of usual rows within about 0.01 of that
_QUERY_K = 5  # an approximate search that must find five seldom misses the nearest

# Caches. They follow from the points alone, and kept here they slow no fit and change no model.
_limits: WeakKeyDictionary[NeighborSearch, float] = WeakKeyDictionary()
_euclidean_searches: WeakKeyDictionary[NeighborSearch, NearestNeighbors] = WeakKeyDictionary()


def novelty_of(nearest: NearestNeighbors, data: Input, which: Array) -> Array:
    """Each new row's distance to the nearest point, over that within which 95 % have another."""
    if isinstance(space := nearest.points.space, RawFeatures):  # these rows have no metric
        if nearest.search not in _euclidean_searches:
            points = Points.from_input(Input(space.rows, None), "euclidean", None)
            _euclidean_searches[nearest.search] = NearestNeighbors.build(points)
        nearest = _euclidean_searches[nearest.search]
    if nearest.search not in _limits:
        _limits[nearest.search] = _usual_limit(nearest)
    distances = _nearest_distances(nearest, nearest.points.encode(data, which))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(distances > 0, distances / _limits[nearest.search], 0.0)


def _usual_limit(nearest: NearestNeighbors) -> float:
    """The distance within which the usual share of points have another, judged on a sample."""
    points = nearest.points
    if len(points) < 2:
        return 0.0
    distances = _nearest_distances(nearest, points.batch(draw(_SAMPLE, len(points), 0)))
    distances = distances[np.isfinite(distances)]
    return float(np.quantile(distances, _USUAL_SHARE, method="higher")) if len(distances) else 0.0


def _nearest_distances(nearest: NearestNeighbors, batch: Batch) -> Array:
    return nearest.query(batch, _QUERY_K).distances[:, 0].astype(np.float64)
