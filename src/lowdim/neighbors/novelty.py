"""How far new rows lie from the fitted points, on a scale that the points nearby set.

A row's *isolation* is its distance to the nearest point, over the spacing of the points there.
That evens out tight and loose groups. But isolation varies more in few dimensions than in many, so
its limit is measured in each region, on points that are treated as if they were new.
"""

from weakref import WeakKeyDictionary

import numpy as np

from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, by_blocks
from lowdim.data.spaces.raw import RawFeatures
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import NeighborSearch

_USUAL_SHARE = 0.95  # of rows like the fitted ones have a novelty of at most 1
_SAMPLE = 4000  # points that set the limits, so that their cost does not grow with the model
_SPACING_K = 8  # a spacing is the distance to this neighbour: steady, yet within a small cluster
_NEARBY = 7  # points whose median spacing counts, so that a few strays among them do not
_LEAST_REGION = 59  # sampled points; a limit is then the third largest, which two strays leave be
_POINTS_A_CENTER = 30  # at first; so many centres that a group large enough for a region has one


class _Scale:
    """What is usual among some points. Each value follows from them alone, whenever it is found.

    It does not hold the search, which is its key in a weak cache.
    """

    def __init__(self, nearest: NearestNeighbors) -> None:
        points = nearest.points
        self.radii = np.full((len(points), 2), np.nan)  # to neighbours k and k + 1, once needed
        sample = draw(_SAMPLE, len(points), 0)
        isolation, closest = self._isolation(nearest, points.batch(sample))
        known = np.isfinite(isolation)
        isolation, closest = isolation[known], closest[known]
        self.centers = _centers(points, closest)
        regions = self._regions(points, closest)
        self.limits = np.zeros(max(len(self.centers), 1))
        for region in np.unique(regions):
            # With this method, a further row exceeds the quantile as often as it says.
            among = isolation[regions == region]
            self.limits[region] = np.quantile(among, _USUAL_SHARE, method="weibull")

    def novelty(self, nearest: NearestNeighbors, batch: Batch) -> Array:
        """Each new row's isolation, over the limit in the region of its nearest point."""
        isolation, closest = self._isolation(nearest, batch)
        return _ratio(isolation, self.limits[self._regions(nearest.points, closest)])

    def _isolation(self, nearest: NearestNeighbors, batch: Batch) -> tuple[Array, Array]:
        """Each row's isolation, and its nearest point."""
        found = nearest.query(batch, _SPACING_K + 1, with_unrelated=True)
        nearby = found.indices[:, :_NEARBY]
        distances = found.distances[:, :_NEARBY].astype(np.float64)
        nearby = np.where(nearby < 0, nearby[:, :1].clip(min=0), nearby)
        self._measure_radii(nearest, np.unique(nearby))
        spacing, next_spacing = np.moveaxis(self.radii[nearby], 2, 0)
        if batch.are_points:  # a new row would not be among its neighbours' neighbours
            spacing = np.where(distances <= spacing, next_spacing, spacing)
        return _ratio(distances[:, 0], np.median(spacing, axis=1)), nearby[:, 0]

    def _measure_radii(self, nearest: NearestNeighbors, which: Array) -> None:
        """Fill in the radii of some points. With too few neighbours, the farthest stands in."""
        which = which[np.isnan(self.radii[which]).any(axis=1)]
        if len(which):
            found = nearest.query(nearest.points.batch(which), _SPACING_K + 1, with_unrelated=True)
            self.radii[which] = np.c_[found.nearest(_SPACING_K).kth_distance, found.kth_distance]

    def _regions(self, points: Points, which: Array) -> Array:
        """The region of each of some points: that of its nearest centre."""
        if len(self.centers) < 2:
            return np.zeros(len(which), int)
        distinct, places = np.unique(which, return_inverse=True)

        def closest(block: Batch) -> Array:
            return points.distances(block, self.centers).argmin(axis=1)

        return by_blocks(closest, points.batch(distinct), len(self.centers))[places]


# Caches. They follow from the points alone, and kept here they slow no fit and change no model.
_scales: WeakKeyDictionary[NeighborSearch, _Scale] = WeakKeyDictionary()
_euclidean_searches: WeakKeyDictionary[NeighborSearch, NearestNeighbors] = WeakKeyDictionary()


def novelty_of(nearest: NearestNeighbors, data: Input, which: Array) -> Array:
    """Each new row's distance to the nearest point, over the usual limit of it thereabouts."""
    if len(nearest.points) < 2:
        distances = nearest.query(nearest.points.encode(data, which), 1).distances[:, 0]
        return np.where(distances > 0, np.inf, 0.0)
    if isinstance(space := nearest.points.space, RawFeatures):  # these rows have no metric
        if nearest.search not in _euclidean_searches:
            points = Points.from_input(Input(space.rows, None), "euclidean", None)
            _euclidean_searches[nearest.search] = NearestNeighbors.build(points)
        nearest = _euclidean_searches[nearest.search]
    if nearest.search not in _scales:
        _scales[nearest.search] = _Scale(nearest)
    return _scales[nearest.search].novelty(nearest, nearest.points.encode(data, which))


def _centers(points: Points, sample: Array) -> Array:
    """Some points, each of which is the nearest of them to enough of a sample. None if it is small.

    Centres are drawn at random, and the one with the fewest is dropped until all have enough.
    """
    if not points.is_fully_measurable or len(sample) < 2 * _LEAST_REGION:
        return sample[:0]
    centers = draw(len(sample) // _POINTS_A_CENTER, len(points), 1)
    distances = points.distances(points.batch(sample), centers)
    while True:
        sizes = np.bincount(distances.argmin(axis=1), minlength=len(centers))
        if sizes.min() >= _LEAST_REGION:
            return centers
        kept = np.arange(len(centers)) != sizes.argmin()
        centers, distances = centers[kept], distances[:, kept]


def _ratio(sizes: Array, scales: Array) -> Array:
    """Sizes over scales. No size is 0 on any scale, and any other is infinite on a scale of 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(sizes > 0, sizes / scales, 0.0)
