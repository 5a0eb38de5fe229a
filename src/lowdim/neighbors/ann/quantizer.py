"""The coarse quantiser: k-means centroids, and the search for a query's nearest ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.neighbors.ann.scan import TOLERANCE, ExactRecheck, PackedLists, scan
from lowdim.neighbors.topk import TopK
from lowdim.runtime.parallel import parallel_for, thread_count

_FLAT_UP_TO = 1024  # so many centroids are scanned whole, and more are put in groups
_GROUP_SIZE = 48  # centroids in a group, on average: about three panels
_ORDERED_TOGETHER = 6  # centroids or groups of them, at each level of `local_order`
_LEAST_GROUP_PROBES = 10  # probing fewer groups would miss more of the nearest centroids
_ORIGIN_SAMPLE = 32  # centroids whose median is the origin of a flat scan; any amid them will do
# k-means is brief, since better centroids would save less than they cost.
_POINTS_A_CENTROID = 32
_ROUNDS = 3
_TRAINING_PROBES = 4  # groups; a row that joins its second nearest centroid does no harm
# Blocks of queries are few enough to share each panel, and many enough to divide among threads.
_BLOCKS_A_THREAD = 4
_LEAST_BLOCK_ROWS = 256
_MOST_BLOCK_ROWS = 3072


@dataclass(frozen=True)
class CoarseQuantizer:
    """Finds a query's nearest centroids.

    Many centroids get an IVF index of their own, in groups, so that the cost does not grow with n.
    """

    centroids: Array
    packed: PackedLists
    groups: "CoarseQuantizer | None"

    @classmethod
    def build(cls, centroids: Array) -> "CoarseQuantizer":
        if len(centroids) <= _FLAT_UP_TO:
            middle = np.sort(centroids[evenly(_ORIGIN_SAMPLE, len(centroids))], axis=0)
            return cls(centroids, PackedLists.single(centroids, middle[len(middle) // 2]), None)
        means, group_of = _groups(centroids, _GROUP_SIZE)
        return cls(centroids, PackedLists.build(centroids, group_of, means), cls.build(means))

    def rank(self, rows: Array, count: int, least_probes: int = _LEAST_GROUP_PROBES) -> Array:
        """Each row's nearest centroids, nearest first. With groups, some may be missed or -1."""
        ranked, order = np.empty((len(rows), count), np.int32), np.arange(len(rows))
        if self.groups and (top := self.groups.groups) and len(rows) > _MOST_BLOCK_ROWS:
            # Among so many groups, only a block of near rows would probe each one often.
            order = np.argsort(top.rank(rows, 1)[:, 0].astype(np.uint16), kind="stable")

        def work(start: int, stop: int) -> None:
            size, which = stop - start, order[start:stop]
            block, probes = rows.take(which, axis=0), np.zeros((size, 1), np.int32)
            if self.groups:
                n_probes = min(max(count // 2, least_probes), len(self.groups.centroids))
                probes = self.groups.rank(block, n_probes, least_probes)
            best = TopK.empty(np.full(size, -1), count, len(self.centroids))
            recheck = ExactRecheck(rows, which, self.centroids, np.zeros(size), TOLERANCE)
            scan(self.packed, block, probes, recheck, best)
            ranked[which] = best.neighbors().indices

        even = len(rows) // (_BLOCKS_A_THREAD * thread_count()) + 1
        block_rows = min(_MOST_BLOCK_ROWS, max(even, _LEAST_BLOCK_ROWS))
        parallel_for(work, len(rows), block_rows)
        return ranked


def _assign(rows: Array, centroids: Array) -> Array:
    return CoarseQuantizer.build(centroids).rank(rows, 1, _TRAINING_PROBES)[:, 0]


def k_means(
    rows: Array,
    count: int,
    rng: np.random.Generator,
    assign: Callable[[Array, Array], Array] = _assign,
) -> Array:
    """`count` centroids, from a few rounds of Lloyd's algorithm on a sample.

    `assign` gives each of some rows the number of its nearest centroid.
    """
    sample = rows[rng.choice(len(rows), min(_POINTS_A_CENTROID * count, len(rows)), replace=False)]
    centroids = sample[:count].copy()
    ones, steps = np.ones(len(sample), rows.dtype), np.arange(len(sample) + 1)
    for _ in range(_ROUNDS):
        labels = assign(sample, centroids)
        sums = sp.csc_array((ones, labels, steps), (count, len(sample))) @ sample
        sizes = np.bincount(labels, minlength=count)
        centroids[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centroids


def local_order(centroids: Array) -> Array:
    """An order of the centroids in which near ones are near, by groups of groups."""
    if len(centroids) < _ORDERED_TOGETHER**2:
        return np.arange(len(centroids))
    means, group_of = _groups(centroids, _ORDERED_TOGETHER)
    return np.argsort(np.argsort(local_order(means))[group_of], kind="stable")


def _groups(centroids: Array, size: int) -> tuple[Array, Array]:
    """The means of groups of about so many nearby centroids, and each centroid's group."""
    means = k_means(centroids, len(centroids) // size, np.random.default_rng(0))
    used, group_of = np.unique(CoarseQuantizer.build(means).rank(centroids, 1), return_inverse=True)
    return means[used], group_of.ravel()
