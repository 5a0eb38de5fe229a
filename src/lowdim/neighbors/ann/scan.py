"""The scan of IVF lists: Euclidean distances by an int16 GEMM that is fused with top-k selection.

BLAS would write every product to memory, and rounds a row differently in a different batch.
Here a product is summed exactly, in registers, and most never leave them. Rounding the factors
to integers has a known bound, and a pair that it leaves in doubt is measured directly.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array
from lowdim.data.metrics import squared_distance
from lowdim.linalg.products import TILE, multiply_codes
from lowdim.neighbors.topk import TopK, push, salt_of, worst
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.bits import prefetch
from lowdim.runtime.simd.integers import store_rounded
from lowdim.runtime.simd.vector import (
    WIDTH,
    load,
    load_difference,
    lowest_bit,
    not_above,
    splat,
    store,
    total,
)

TOLERANCE = 0.01  # of a squared distance, in a search whose winners are then measured directly
_MOST_STORED = 1 << 29  # codes, which are then 1 GB; making them anew slows a search by a third
_BLOCK_LISTS = 32  # packed by a thread at a time, since one list is little work
_STAGE_ENDS = (1, 4, 16)  # all queries make so many probes before any goes on to farther lists
_EXTRA_ROUNDINGS = 16  # allowed for in a squared distance, besides one for each column
_CODE_LENGTH = 32000  # every offset is scaled to this, so that its products fit in 32 bits
_SLOTS_A_MASK = 3  # whose lanes fit in one integer


class PackedLists(NamedTuple):
    """IVF lists packed for the GEMM, in panels of sixteen points' offsets from their centroid.

    Offsets keep ‖x‖² − 2x·y + ‖y‖² from cancelling when a list lies far from zero. Their codes are
    half as large as the rows, so those of huge data are not stored, but made for each scan.
    """

    rows: Array
    centroids: Array  # (lists, columns)
    radii: Array  # (lists,) the distance from the centroid to the farthest point
    bounds: Array  # each list's range of panels
    codes: Array  # (panels, pairs of columns, 16, 2), or with no panels
    steps: Array  # (panels, 16) what a code of 1 stands for
    norms: Array  # (panels, 16) squared lengths of the offsets
    members: Array  # (panels, 16) the points, padded with -1

    @classmethod
    def build(cls, rows: Array, list_of: Array, centroids: Array) -> "PackedLists":
        """Pack the rows into the lists that `list_of` assigns them to."""
        sizes = np.bincount(list_of, minlength=len(centroids))
        bounds = np.r_[0, np.cumsum(-(-sizes // WIDTH))]
        members = np.full((bounds[-1], WIDTH), -1, np.int32)
        _enlist(np.array(list_of, np.int32), bounds * WIDTH, members.ravel())
        is_stored = rows.size <= _MOST_STORED or len(centroids) == 1
        codes = np.empty((len(members) * is_stored, -(-rows.shape[1] // 2), WIDTH, 2), np.int16)
        steps, norms = np.empty((2, *members.shape), np.float32)
        rows, radii = np.ascontiguousarray(rows), np.zeros(len(centroids))
        packed = cls(rows, centroids, radii, bounds, codes, steps, norms, members)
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
def _enlist(list_of: Array, ends: Array, members: Array) -> None:
    """Append each point to its list, in the points' order."""
    for point in range(len(list_of)):
        members[ends[list_of[point]]] = point
        ends[list_of[point]] += 1


@inlined
def _encode(
    rows: Array, row: Any, centroids: Array, list_id: Any, offset: Array, out: Array, slot: Any
) -> Any:
    """Write the codes of a row's offset from a centroid. Return its squared length and step."""
    width, squares = rows.shape[1], splat(0)
    whole, at, origin = width // WIDTH * WIDTH, row * width, list_id * width
    for column in range(0, whole, WIDTH):
        values = load_difference(rows, at + column, centroids, origin + column, WIDTH)
        store(offset, column, values)
        squares += values * values
    if whole < width:
        values = load_difference(rows, at + whole, centroids, origin + whole, width - whole)
        store(offset, whole, values)
        squares += values * values
    norm = total(squares)
    step = np.sqrt(max(norm, np.float32(1e-24))) * np.float32(1 / _CODE_LENGTH)
    scale = np.float32(1) / step
    for column in range(0, width, WIDTH):
        store_rounded(out, slot * out.shape[1] + column, load(offset, column) * scale)
    return norm, step


@jit
def _pack_list(packed: PackedLists, list_id: int, out: Array, first: Any) -> None:
    """Write a list's steps and norms, and its codes into the panels of `out` from `first` on.

    Padding repeats the first point, under an infinite norm.
    """
    rows, centroids, radii, bounds, _, steps, norms, members = packed
    padded = -(-rows.shape[1] // WIDTH) * WIDTH
    offset, codes = np.empty(padded, np.float32), np.empty((1, padded), np.int16)
    radius = np.float32(0)
    for panel in range(bounds[list_id], bounds[list_id + 1]):
        lanes = out[first + panel - bounds[list_id]]
        for lane in range(WIDTH):
            ahead = max(members[min(panel + 1, len(members) - 1), lane], 0)
            for column in range(0, rows.shape[1], WIDTH):
                prefetch(rows, ahead * rows.shape[1] + column)
            point = np.int64(members[panel, lane if members[panel, lane] >= 0 else 0])
            norm, step = _encode(rows, point, centroids, list_id, offset, codes, np.int64(0))
            for pair in range(len(lanes)):
                lanes[pair, lane, 0] = codes[0, np.uint64(2 * pair)]
                lanes[pair, lane, 1] = codes[0, np.uint64(2 * pair + 1)]
            steps[panel, lane] = step
            norms[panel, lane] = norm if members[panel, lane] >= 0 else np.inf
            radius = max(radius, norm)
    radii[list_id] = np.sqrt(radius)


@jit
def _spare_panels(packed: PackedLists) -> Array:
    """Room for the codes of the longest list, if they are not stored."""
    bounds, most = packed.bounds, 0
    for list_id in range(0 if len(packed.codes) else len(packed.centroids)):
        most = max(most, bounds[list_id + 1] - bounds[list_id])
    return np.empty((most, packed.codes.shape[1], WIDTH, 2), np.int16)


@jit
def _fill(packed: PackedLists, start: int, stop: int) -> None:
    """Pack some lists."""
    is_stored = len(packed.codes) > 0
    out = packed.codes if is_stored else _spare_panels(packed)
    for list_id in range(start, stop):
        _pack_list(packed, list_id, out, packed.bounds[list_id] * is_stored)


@jit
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
    for start, stop in pairwise((0, *_STAGE_ENDS, None)):
        if (stage := probes[:, start:stop]).size:
            _scan(packed, queries, np.array(stage, np.int32, order="C"), recheck, best)


@jit
def _scan(
    packed: PackedLists, queries: Array, probes: Array, recheck: ExactRecheck, best: TopK
) -> None:
    """Scan list by list, multiplying each one's panels with tiles of the queries that probe it."""
    starts, by_list = _queries_by_list(probes, len(packed.centroids))
    _, centroids, radii, bounds, codes, steps, norms, members = packed
    is_stored, width = len(codes) > 0, queries.shape[1]
    if not is_stored:
        codes = _spare_panels(packed)
    padded = -(-width // WIDTH) * WIDTH
    offset, tile = np.empty(padded, np.float32), np.zeros((TILE, padded), np.int16)
    products, lower = np.empty((TILE, WIDTH), np.float32), np.empty(TILE * WIDTH, np.float32)
    rows, salts = np.empty(TILE, np.int64), np.empty(TILE, np.int64)
    lengths, factors = np.zeros(TILE, np.float32), np.zeros(TILE, np.float32)
    limits = np.empty(TILE, np.float32)
    # As a share of the two norms. Rounding moves a code by at most half the root of its width.
    round_off = np.float32((width + _EXTRA_ROUNDINGS) * 2.0**-23 + 1.01 * width**0.5 / _CODE_LENGTH)
    for list_id in range(len(centroids)):
        at, first, is_ready = starts[list_id], 0 if is_stored else bounds[list_id], is_stored
        while at < starts[list_id + 1]:
            count = np.int64(0)
            while at < starts[list_id + 1] and count < TILE:
                query, at = by_list[at], at + 1
                length, step = _encode(queries, query, centroids, list_id, offset, tile, count)
                limit = worst(best, query) + recheck.slack[query]
                # By the triangle inequality, a list this far away holds nothing nearer.
                if np.sqrt(length) <= (radii[list_id] + np.sqrt(limit)) * (1 + round_off):
                    rows[count], salts[count], limits[count] = query, salt_of(best, query), limit
                    lengths[count], factors[count] = length, 2 * step
                    count += 1
            if not count:
                continue
            for slot in range(count, TILE):
                limits[slot] = -np.inf
            if not is_ready:
                _pack_list(packed, list_id, codes, np.int64(0))
                is_ready = True
            for panel in range(bounds[list_id], bounds[list_id + 1]):
                multiply_codes(tile, codes, panel - first, products)
                own, scales = load(norms, panel * WIDTH), load(steps, panel * WIDTH)
                for group in range(0, TILE, _SLOTS_A_MASK):
                    passed = 0
                    for slot in range(group, group + _SLOTS_A_MASK):
                        product = load(products, slot * WIDTH) * scales * factors[slot]
                        bound = (own + lengths[slot]) * (np.float32(1) - round_off) - product
                        store(lower, slot * WIDTH, bound)
                        passed |= not_above(bound, limits[slot]) << (slot - group) * WIDTH
                    while passed:
                        place = np.uint64(lowest_bit(passed) + group * WIDTH)
                        passed &= passed - 1
                        which, lane = place // np.uint64(WIDTH), place % np.uint64(WIDTH)
                        row, point = rows[which], np.int64(members[panel, lane])
                        if point < 0 or point == best.query_ids[row]:
                            continue
                        error = round_off * (norms[panel, lane] + lengths[which])
                        squared = np.float64(lower[place] + error)
                        if error > recheck.tolerance * max(squared, 1e-30):
                            i = recheck.which[row]
                            squared = squared_distance(recheck.queries, i, recheck.points, point)
                        push(best, row, salts[which], point, max(squared, 0.0))
                        limits[which] = worst(best, row) + recheck.slack[row]
