"""Where the separate embeddings of a graph's groups of points go in one map, and at what scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.data.spaces.base import Batch, by_blocks
from lowdim.graph.components import REACH, pushed_apart, room_around
from lowdim.spectral.centered_kernel import CenteredKernelEigen

_WIDEST = 2  # times the radius that packed embeddings would fill; wider gaps would dwarf them
_CENTROID_SAMPLE = 12  # points that stand for a group
_LANDMARK_GROUPS = 48  # against which all groups are measured, so that the cost is linear


@dataclass(frozen=True)
class Arrangement:
    """A ball in the map for each embedding."""

    means: Array  # of each embedding's own coordinates
    scales: Array
    radii: Array  # once scaled
    rooms: Array  # the radius that is kept clear
    centers: Array

    @classmethod
    def sized(cls, maps: Sequence[Array], keeps_distances: bool) -> "Arrangement":
        """Balls at the origin. Unless distances are kept, their areas follow their points."""
        means, sizes = np.array([Y.mean(axis=0) for Y in maps]), np.array([len(Y) for Y in maps])
        offsets = [np.linalg.norm(Y - mean, axis=1) for Y, mean in zip(maps, means, strict=True)]
        scales = np.ones(len(maps))
        if not keeps_distances:
            spreads = np.array([np.sqrt(np.mean(offset**2)) for offset in offsets])
            scales = spreads[0] * np.sqrt(sizes / sizes[0]) / np.where(spreads > 0, spreads, np.inf)
        radii = scales * [offset.max() for offset in offsets]
        rooms = room_around(radii, sizes)
        return cls(means, scales, radii, rooms, np.zeros_like(means))

    @property
    def shifts(self) -> Array:
        """What is added to each embedding once it is scaled."""
        return self.centers - self.means * self.scales[:, None]

    @property
    def reaches(self) -> Array:
        """How far from each centre a new row may be placed."""
        return REACH * self.radii

    def like_the_data(
        self, points: Points, groups: Sequence[Array], keeps_distances: bool
    ) -> "Arrangement":
        """Lay the first balls, those of `groups`, apart as those lie in the data."""
        rng, centers = np.random.default_rng(0), self.centers.copy()
        rooms, width = self.rooms[: len(groups)], centers.shape[1]
        if len(groups) == 1:
            centers[0] = self.means[0] * self.scales[0]
            return replace(self, centers=centers)
        if points.is_fully_measurable:
            centroids = _centroids(points, groups, width)
        else:
            centroids = rng.standard_normal((len(groups), width))
        extent = np.linalg.norm(centroids, axis=1).max() or 1
        widest = _WIDEST * np.linalg.norm(rooms, min(width, 2))
        if extent > widest or not (keeps_distances and points.is_fully_measurable):
            centroids *= widest / extent
        centers[: len(groups)] = pushed_apart(centroids, rooms, rng)
        return replace(self, centers=centers)

    def with_outliers(self, hosts: Array, places: Array) -> "Arrangement":
        """Put the last balls just outside those of their `hosts`, in the direction of `places`."""
        rng, centers = np.random.default_rng(0), self.centers.copy()
        touching = (self.rooms[hosts] + self.rooms[-len(hosts) :])[:, None]
        offsets = places - centers[hosts]
        offsets += 1e-9 * touching * rng.standard_normal(offsets.shape)  # so each has a direction
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
        offsets *= lengths.clip(touching, _WIDEST * touching) / lengths
        centers[-len(hosts) :] = centers[hosts] + offsets
        return replace(self, centers=pushed_apart(centers, self.rooms, rng))


def _centroids(points: Points, groups: Sequence[Array], width: int) -> Array:
    """Landmark MDS of the groups' centroids, from a few points of each.

    The mean squared distance between two groups is that of their centroids, plus a constant of
    each group, which the centring removes.
    """
    samples = [members[evenly(_CENTROID_SAMPLE, len(members))] for members in groups]
    landmarks = evenly(_LANDMARK_GROUPS, len(groups))
    chosen = [samples[number] for number in landmarks]
    columns = np.concatenate(chosen)

    def squares(block: Batch) -> Array:
        return _run_means(np.square(points.distances(block, columns)).T, chosen).T

    kernel = by_blocks(squares, points.batch(np.concatenate(samples)), len(columns))
    kernel = _run_means(kernel, samples) / -2
    eigen = CenteredKernelEigen.fit(kernel[landmarks], width, is_distance=False)
    return eigen.projection.transform(kernel)


def _run_means(rows: Array, runs: Sequence[Array]) -> Array:
    """The means of consecutive runs of rows, as long as the arrays in `runs`."""
    sizes = np.array([len(run) for run in runs])
    return np.add.reduceat(rows, np.cumsum(sizes) - sizes) / sizes[:, None]
