"""Room for a new group: a free place in the map, as near as may be to where it belongs."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from lowdim.core.sampling import evenly
from lowdim.core.types import Array

_SAMPLE = 4096  # points that stand for the map
_RADIUS_QUANTILE = 0.9  # of a group's distances from its centre, so that strays do not count
_MOAT = 2  # spacings beyond that radius
_MARGIN, _ISLAND_MARGIN = (
    1.05,
    1.6,
)  # times both is to be free, with edges to old points and without
_FREE = 0.25  # old points for each of its own, in the middle of a group that fills a hole
_DIRECTIONS, _STEPS = 24, 20  # the places that are tried, on rays from where a group belongs
# A place costs 1 if the group's room there holds as many old points as the group does. Beside that:
_DISTANCE_COST = 0.3  # of ln(1 + radii) to its homes
_LINKED_COST = 3.0  # more, if all its edges ended there: a gap across many edges would be false
_SETTLED_COST = 4.0  # of lying on an earlier group
_WIDER, _WIDER_COST = 2.5, 0.01  # of the points within so many radii, so that a curve goes on


class Room:
    """A map's occupied places, to which each group that is settled adds its own."""

    def __init__(self, Y: Array, spacing: float, seed: int) -> None:
        sample = Y[evenly(_SAMPLE, len(Y))]
        self.tree, self.mass = KDTree(sample), len(Y) / len(sample)
        self.reach = float(np.linalg.norm(np.ptp(sample, axis=0))) or 1.0
        self.moat = _MOAT * spacing or self.reach / len(Y)
        rays = np.random.default_rng(seed).standard_normal((_STEPS, _DIRECTIONS, Y.shape[1]))
        self.rays = rays / np.linalg.norm(rays, axis=2, keepdims=True)
        self.centers, self.radii = np.empty((0, Y.shape[1])), np.empty(0)

    def is_free(self, group: Array) -> bool:
        """Whether few old points lie amid these."""
        center = np.median(group, axis=0)
        radius = np.sqrt(group.var(axis=0).sum() / 2)  # holds a quarter of a disc
        count = self.tree.query_ball_point(center, radius, return_length=True)
        return bool(self.mass * count < _FREE * len(group) / 4)

    def take(self, group: Array, homes: Array, linked: float) -> Array:
        """Reserve a place near `homes` for a group's own centred map, and return its centre.

        `linked` is the share of its edges that end at old points.
        """
        radius = np.quantile(np.linalg.norm(group, axis=1), _RADIUS_QUANTILE)
        radius = (radius + self.moat) * (_MARGIN if linked else _ISLAND_MARGIN)
        home = homes[cdist(homes, homes).sum(axis=1).argmin()]
        farthest = self.reach + 2 * (radius + np.linalg.norm(self.radii))
        steps = np.geomspace(radius / 2, farthest, _STEPS)[:, None, None] * self.rays
        places = np.vstack([home, homes.mean(axis=0), *(home + steps)])

        def crowd(within: float) -> Array:
            counts = self.tree.query_ball_point(places, within, return_length=True)
            return self.mass * counts / len(group)

        overlaps = np.maximum(1 - cdist(places, self.centers) / (self.radii + radius), 0)
        costs = crowd(radius) + _WIDER_COST * crowd(_WIDER * radius)
        costs += _SETTLED_COST * overlaps.sum(axis=1)
        lengths = np.log1p(cdist(places, homes) / radius).mean(axis=1)
        costs += (_DISTANCE_COST + _LINKED_COST * linked) * lengths
        center = places[costs.argmin()]
        self.centers, self.radii = np.r_[self.centers, [center]], np.r_[self.radii, radius]
        return center
