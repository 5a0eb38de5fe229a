"""The scan of IVF lists: Euclidean distances by a GEMM that is fused with top-k selection.

BLAS would write every product to memory, and rounds a row differently in a different batch.
Here a product is summed in one fixed order, in registers, and most never leave them.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array
from lowdim.data.metrics import squared_distance
from lowdim.linalg.products import TILE, multiply_tile
from lowdim.neighbors.topk import TopK, push, salt_of, worst
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.bits import prefetch
from lowdim.runtime.simd.vector import WIDTH, load, lowest_bit, not_above, store

TOLERANCE = 0.01  # of a squared distance, in a search whose winners are then measured directly
_MOST_STORED = 1 << 26  # offsets, which are then 256 MB; making them anew slows a search by a fifth
_BLOCK_LISTS = 32  # packed by a thread at a time, since one list is little work
_STAGE_ENDS = (1, 4, 16)  # all queries make so many probes before any goes on to farther lists
_EXTRA_ROUNDINGS = 16  # allowed for in a squared distance, besides one for each column


class PackedLists(NamedTuple):
    """IVF lists packed for the GEMM, in panels of sixteen points' offsets from their centroid.

    Offsets keep ‖x‖² − 2x·y + ‖y‖² from cancelling when a list lies far from zero. They are as
    large as the rows, so those of large data are not stored, but made for each scan of a list.
    """

    rows: Array
    centroids: Array  # (lists, columns)
    radii: Array  # (lists,) the distance from the centroid to the farthest point
    bounds: Array  # each list's range of panels
    offsets: Array  # (panels, columns, 16), or with no panels
    norms: Array  # (panels, 16) squared lengths of the offsets
    members: Array  # (panels, 16) the points, padded with -1

    @classmethod
    def build(cls, rows: Array, list_of: Array, centroids: Array) -> "PackedLists":
        """Pack the rows into the lists that `list_of` assigns them to."""
        sizes = np.bincount(list_of, minlength=len(centroids))
        bounds = np.r_[0, np.cumsum(-(-sizes // WIDTH))]
        members = np.full((bounds[-1], WIDTH), -1, np.int32)
        shifts = np.repeat(bounds[:-1] * WIDTH - (np.cumsum(sizes) - sizes), sizes)
        members.ravel()[np.arange(len(rows)) + shifts] = np.argsort(list_of, kind="stable")
        is_stored = rows.size <= _MOST_STORED or len(centroids) == 1
        offsets = np.empty((len(members) * is_stored, rows.shape[1], WIDTH), np.float32)
        norms, radii = np.empty(members.shape, np.float32), np.zeros(len(centroids))
        packed = cls(np.ascontiguousarray(rows), centroids, radii, bounds, offsets, norms, members)
        parallel_for(partial(_fill, packed), len(centroids), _BLOCK_LISTS)
        return packed

    @property
    def order(self) -> Array:
        """The points, list by list."""
        return self.members[self.members >= 0]

    @classmethod
    def single(cls, rows: Array, origin: Array) -> "PackedLists":
        """All rows as one list around `origin`."""
        return cls.build(rows, np.zeros(len(rows), np.int32), origin[None].astype(rows.dtype))


class ExactRecheck(NamedTuple):
    """What the scan needs to measure a pair directly, when round-off may spoil its product."""

    queries: Array
    which: Array
    points: Array
    slack: Array  # by how much a query's products may overstate its squared distances
    tolerance: float  # the relative round-off that passes unmeasured


@jit
def _pack_panel(packed: PackedLists, list_id: int, panel: int, out: Array) -> None:
    """Write one panel's offsets. Padding repeats the first point, under an infinite norm."""
    rows, origin, members = packed.rows, packed.centroids[list_id], packed.members
    for lane in range(WIDTH):
        ahead = max(members[min(panel + 1, len(members) - 1), lane], 0)
        for column in range(0, rows.shape[1], WIDTH):
            prefetch(rows, ahead * rows.shape[1] + column)
        point = np.uint32(members[panel, lane if members[panel, lane] >= 0 else 0])
        for column in range(np.uint64(rows.shape[1])):
            out[column, lane] = rows[point, column] - origin[column]


@jit
def _fill(packed: PackedLists, start: int, stop: int) -> None:
    """Write the norms and radii of some lists, and their offsets if those are stored."""
    rows, _, radii, bounds, offsets, norms, members = packed
    spare = np.empty((rows.shape[1], WIDTH), np.float32)
    for list_id in range(start, stop):
        for panel in range(bounds[list_id], bounds[list_id + 1]):
            lanes = offsets[panel] if len(offsets) else spare
            _pack_panel(packed, list_id, panel, lanes)
            for lane in range(WIDTH):
                norm = 0.0
                for column in range(len(lanes)):
                    norm += np.float64(lanes[column, lane]) ** 2
                norms[panel, lane] = norm if members[panel, lane] >= 0 else np.inf
                radii[list_id] = max(radii[list_id], np.sqrt(norm))


@inlined
def _pack_query(
    rows: Array, row: Any, centroids: Array, list_id: Any, tile: Array, slot: Any
) -> Any:
    """Put a row's offset from a centroid into the tile, and return its squared length."""
    norm = np.float32(0)
    for column in range(tile.shape[1]):
        offset = np.float32(rows[np.uint64(row), column] - centroids[np.uint64(list_id), column])
        tile[np.uint64(slot), column] = offset
        norm += offset * offset
    return norm


@jit
def project(
    rows: Array, which: Array, origin: Array, axes: Array, out: Array, norms: Array
) -> None:
    """Write the products of rows - origin with the panels `axes`, and their squared lengths."""
    tile = np.zeros((TILE, rows.shape[1]), np.float32)
    products = np.empty((TILE, WIDTH), np.float32)
    for start in range(0, len(which), TILE):
        count = min(TILE, len(which) - start)
        for slot in range(count):
            norms[start + slot] = _pack_query(
                rows, which[start + slot], origin, np.int64(0), tile, slot
            )
        for panel in range(len(axes)):
            multiply_tile(tile, axes, panel, products)
            for slot in range(count):
                for lane in range(WIDTH):
                    out[start + slot, panel * WIDTH + lane] = products[slot, lane]


@inlined
def _queries_by_list(probes: Array, n_lists: int) -> tuple[Array, Array]:
    """Sort the queries by the lists that they probe. Return each list's start, and the queries."""
    starts, by_list = np.zeros(n_lists + 3, np.int64), np.empty(probes.size, np.int64)
    for query in range(len(probes)):
        for list_id in probes[query]:
            starts[list_id + 2] += list_id >= 0
    for list_id in range(n_lists):
        starts[list_id + 2] += starts[list_id + 1]
    for query in range(len(probes)):
        for list_id in probes[query]:
            if list_id >= 0:
                by_list[starts[list_id + 1]] = query
                starts[list_id + 1] += 1
    return starts, by_list


def scan(
    packed: PackedLists, queries: Array, probes: Array, recheck: ExactRecheck, best: TopK
) -> None:
    """Push the points of the lists that each query probes into its top-k buffer.

    Nearer lists go first: the sooner a buffer holds near points, the fewer others enter it.
    """
    for stage in np.split(probes, _STAGE_ENDS, axis=1):
        if stage.size:
            _scan(packed, queries, np.array(stage, np.int32, order="C"), recheck, best)


@jit
def _scan(
    packed: PackedLists, queries: Array, probes: Array, recheck: ExactRecheck, best: TopK
) -> None:
    """Scan list by list, multiplying each one's panels with tiles of the queries that probe it."""
    starts, by_list = _queries_by_list(probes, len(packed.centroids))
    _, centroids, radii, bounds, offsets, norms, members = packed
    is_stored, most = len(offsets) > 0, 0
    if not is_stored:
        for list_id in range(len(centroids)):
            most = max(most, bounds[list_id + 1] - bounds[list_id])
        offsets = np.empty((most, queries.shape[1], WIDTH), np.float32)
    tile = np.zeros((TILE, queries.shape[1]), np.float32)
    products, lower = np.empty((TILE, WIDTH), np.float32), np.empty(WIDTH, np.float32)
    rows, lengths = np.empty(TILE, np.int64), np.empty(TILE, np.float32)
    limits = np.empty(TILE, np.float32)
    # As a share of the two norms.
    round_off = np.float32((queries.shape[1] + _EXTRA_ROUNDINGS) * 2.0**-23)
    for list_id in range(len(centroids)):
        at, first, is_ready = starts[list_id], 0 if is_stored else bounds[list_id], is_stored
        while at < starts[list_id + 1]:
            count = 0
            while at < starts[list_id + 1] and count < TILE:
                query, at = by_list[at], at + 1
                length = _pack_query(queries, query, centroids, list_id, tile, count)
                limit = worst(best, query) + recheck.slack[query]
                # By the triangle inequality, a list this far away holds nothing nearer.
                if np.sqrt(length) <= (radii[list_id] + np.sqrt(limit)) * (1 + round_off):
                    rows[count], lengths[count], limits[count] = query, length, limit
                    count += 1
            for panel in range(bounds[list_id], bounds[list_id + 1] if count else 0):
                if not is_ready:
                    _pack_panel(packed, list_id, panel, offsets[panel - first])
                multiply_tile(tile, offsets, panel - first, products)
                for slot in range(count):
                    sizes = (load(norms, panel * WIDTH) + lengths[slot]) * (1 - round_off)
                    bound = sizes - 2 * load(products, slot * WIDTH)
                    passed = not_above(bound, limits[slot])
                    if not passed:
                        continue
                    store(lower, 0, bound)
                    row = rows[slot]
                    salt = salt_of(best, row)
                    while passed:
                        lane = np.uint64(lowest_bit(passed))
                        passed &= passed - 1
                        point, squared = np.int64(members[panel, lane]), np.float64(lower[lane])
                        if point < 0 or point == best.query_ids[row]:
                            continue
                        error = round_off * (norms[panel, lane] + lengths[slot])
                        if error > recheck.tolerance * max(squared, 1e-30):
                            i = recheck.which[row]
                            squared = squared_distance(recheck.queries, i, recheck.points, point)
                        push(best, row, salt, point, max(squared, 0.0))
                    limits[slot] = worst(best, row) + recheck.slack[row]
            is_ready |= count > 0
