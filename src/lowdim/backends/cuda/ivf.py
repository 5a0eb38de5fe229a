"""The IVF index on the card, whose queries each choose how many lists to probe.

A query first scans its few nearest lists. The distance r to its k-th candidate is then its *reach*.
It goes on to every list whose centroid is at most *margin* × r farther than the last of those. By
the triangle inequality a margin of 2 is exact, and a far smaller one misses little. A row away from
the bulk has a long reach, or is about as far from many centroids, and so probes more than others.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lowdim.backends.cuda.device import DeviceArray
from lowdim.backends.cuda.lists import PAIR_BYTES, Chunk, DeviceTopK, Lists
from lowdim.backends.cuda.rows import PANEL, Rows
from lowdim.core.types import Array
from lowdim.neighbors.ann.quantizer import k_means
from lowdim.runtime.progress import progress

EXACT_MARGIN = 2.0
# The nearest lists hold a few times k points, so that the reach is near the true one. A small group
# may draw a centroid or two, but hardly so many, so the last of them is in the bulk.
_NEAR_LISTS = 4
_LISTS_A_ROOT = 2  # of the points: ranking the centroids then costs about as much as the scans
_SHORTEST_LISTS = 4 * PANEL  # on average, so that little of a list's last panel is padding


class Near(NamedTuple):
    """Each query's nearest lists, and its squared distances to their centroids."""

    lists: DeviceArray
    squares: DeviceArray


class Probed(NamedTuple):
    """The outcome of a search."""

    best: DeviceTopK
    reach: DeviceArray
    n_probes: float  # the mean number of lists that a query scanned


def list_count(n_points: int, k: int) -> int:
    """The number of lists for a search of k neighbours."""
    return max(min(_LISTS_A_ROOT * math.isqrt(n_points), n_points // max(_SHORTEST_LISTS, k)), 1)


class DeviceIVF:
    """An inverted file (IVF): each point is in the list of its nearest centroid."""

    def __init__(self, points: Rows, n_lists: int, seed: int, room: int) -> None:
        """The lists may take `room` bytes of the card."""
        self.device, self.kernels, self.size = points.device, points.kernels, len(points)

        def on_card(values: Array) -> Rows:
            return Rows(self.device, values, points.workspace)

        def assign(rows: Array, centroids: Array) -> Array:
            near = _nearest(on_card(rows), Lists.single(on_card(centroids)), 1)
            return self.device.download(near.lists)[:, 0]

        self.centroids = k_means(points.values, n_lists, np.random.default_rng(seed), assign)
        self.quantizer = Lists.single(on_card(self.centroids))
        self.point_near = self.near(points)
        self.list_of = self.device.download(self.point_near.lists)[:, 0].copy()
        sizes = np.bincount(self.list_of, minlength=n_lists)
        self.lists = Lists.from_nearest(points, self.point_near.lists, sizes, room)

    def near(self, queries: Rows) -> Near:
        return _nearest(queries, self.quantizer, min(_NEAR_LISTS, len(self.centroids)))

    def search(
        self, queries: Rows, ids: Array, near: Near, k: int, margin: float, label: str | None = None
    ) -> Probed:
        """The k nearest points of each query, which is the point `ids` or -1."""
        device, lists, n_near = self.device, self.lists, near.lists.shape[1]
        best = DeviceTopK(device, device.upload(ids, np.int32), k, self.size)
        reach = device.empty(len(queries), np.float64)
        # A block has room for all of its pairs, should every query probe every list.
        spans, done = queries.spans((PAIR_BYTES + 1) * len(self.centroids)), 0

        def sweep(pairs_of: Callable[[slice, DeviceArray, Chunk], DeviceArray]) -> int:
            nonlocal done
            n_pairs = 0
            for chunk in lists.chunks():
                for span in spans:
                    block = queries.block(span)
                    pairs = pairs_of(span, block, chunk)
                    lists.scan(pairs, block, chunk, best, span)
                    n_pairs, done = n_pairs + len(pairs), done + 1
                    del pairs
                    report(done)
            return n_pairs

        def further(span: slice, block: DeviceArray, chunk: Chunk) -> DeviceArray:
            own = Near(near.lists[span], near.squares[span])
            return self._further_pairs(block, own, reach[span], margin, chunk)

        with progress(label, 2 * len(spans) * len(lists.spans)) as report:
            sweep(lambda span, block, chunk: lists.near_pairs(near.lists[span], chunk))
            self.kernels.kth_distances(len(queries), best.keys, k, best.bits, reach)
            n_further = sweep(further)
        return Probed(best, reach, n_near + n_further / len(queries))

    def margins_needed(self, rows: Array, near: Near, reach: DeviceArray, points: Array) -> Array:
        """The least margin with which each of some queries finds each of its row of points."""
        nearest, squares, reaches = map(self.device.download, (*near, reach))
        lists = self.list_of[points]
        to_lists = [np.linalg.norm(self.centroids[some] - rows, axis=1) for some in lists.T]
        farther = np.transpose(to_lists) - np.sqrt(squares[:, -1:], dtype=np.float64)
        is_near = (lists[:, :, None] == nearest[:, None]).any(axis=2)
        return np.where(is_near, 0, farther / reaches[:, None].clip(min=1e-100))

    def _further_pairs(
        self, queries: DeviceArray, near: Near, reach: DeviceArray, margin: float, chunk: Chunk
    ) -> DeviceArray:
        """The pairs of each query with the other lists of a chunk that are within its margin."""
        device, (count, width), lists = (
            self.device,
            queries.shape,
            (chunk.first_list, chunk.end_list),
        )
        n_panels = -(-chunk.end_list // PANEL) - chunk.first_list // PANEL
        marks, n_pairs = device.empty(n_panels * count, np.uint32), device.full(1, 0, np.uint64)
        rule = *near, near.lists.shape[1], reach, margin
        self.kernels.mark_lists(
            len(marks), queries, count, width, self.quantizer.panels, *lists, *rule, marks, n_pairs
        )
        pairs = device.empty(int(device.download(n_pairs)[0]), np.uint64)
        n_pairs.fill(0)
        self.kernels.marked_pairs(len(marks), marks, count, chunk.first_list, n_pairs, pairs)
        return pairs


def _nearest(queries: Rows, centroids: Lists, count: int) -> Near:
    """Each query's `count` nearest among a single list of centroids."""
    device, (chunk,) = queries.device, centroids.chunks()
    best = DeviceTopK(device, device.full(len(queries), -1, np.int32), count, len(centroids.slots))
    for span, block in queries.blocks(2 * PAIR_BYTES):
        pairs = centroids.near_pairs(device.full((len(block), 1), 0, np.int32), chunk)
        centroids.scan(pairs, block, chunk, best, span)
    return Near(*best.unpacked(queries.values.dtype, takes_root=False))
