"""Exact neighbours and ranks, by counting along each distance row. Nothing is sorted."""

from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array
from lowdim.neighbors.topk import TopK, push, salt_of, worst
from lowdim.quality.distance_rows import distance_rows
from lowdim.quality.rows import Rows
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for, thread_count

_TIE = 2.0**-30  # distances that agree to nine digits are equal
_CHUNK = 128  # distances that one SIMD count can rule out together
_BLOCK_CELLS = 1 << 24  # bounds the distance rows that one thread holds
_MIN_BLOCK_ROWS = 8  # however long they are, so that a pass over the points serves several


class NeighborRanks(NamedTuple):
    """For each query, its nearest rows, and how some given rows rank."""

    nearest: Array  # ties for the last places are broken at random
    nearer: Array  # how many rows are strictly nearer than each given one
    tied: Array  # how many are just as near, the given one included


class _Recheck(NamedTuple):
    """What is needed to measure a pair again where a distance row is inexact."""

    round_off: float
    rows: Array
    norms: Array
    inverse: Array


def rank_neighbors(
    rows: Rows, which: Array, k: int = 0, given: Array | None = None
) -> NeighborRanks:
    """Find the k nearest others of the rows `which`, and rank each one's own `given` rows."""
    given = np.empty((len(which), 0), np.int32) if given is None else given
    found = NeighborRanks(
        np.empty((len(which), k), np.int32), *np.empty((2, *given.shape), np.int64)
    )
    source = distance_rows(rows.points)
    recheck = _Recheck(source.round_off, source.rows, source.norms, rows.inverse)

    def work(start: int, stop: int) -> None:
        span = slice(start, stop)
        block = source.compute(rows.inverse[which[span]])
        if len(rows.points) < len(rows):
            block = block.take(rows.inverse, axis=1)
        block[np.arange(len(block)), which[span]] = np.nan  # which passes no comparison
        if k:
            best = TopK.empty(which[span], k, len(rows))
            _select_nearest(block, recheck, best)
            found.nearest[span] = best.neighbors().indices
        if given.size:
            _rank(block, recheck, which[span], given[span], found.nearer[span], found.tied[span])

    # The results are exact, so no block changes them, and each thread can take an equal share.
    share = -(-len(which) // thread_count())
    turns = -(-share // min(source.batch_size, max(_BLOCK_CELLS // len(rows), _MIN_BLOCK_ROWS)))
    size = -(-share // turns)
    parallel_for(work, len(which), size, "Scoring", serial=rows.points.is_serial)
    return found


def intrusions(nearer: Array, tied: Array) -> tuple[Array, Array]:
    """For each query's k given rows: the share outside its k nearest, and their excess of ranks.

    Rows tied for the last places fill those places as far as they go. Any other tied row takes
    the mean of its possible ranks, so that data full of ties does not flatter a map.
    """
    k, last = nearer.shape[1], nearer + tied
    contested = (nearer < k) & (last > k)
    rivals = np.maximum(contested.sum(axis=1, keepdims=True), 1)
    outside = np.where(contested, (1 - (k - nearer) / rivals).clip(min=0), nearer >= k)
    excess = (np.maximum(nearer, k) + 1 + last) / 2 - k
    return outside.mean(axis=1), (outside * excess).sum(axis=1)


@inlined
def _distance(recheck: _Recheck, distance_row: Array, row: Any, other: Any) -> float:
    """The exact value of one entry of a distance row."""
    if not recheck.round_off:
        return np.float64(distance_row[other])
    x, y = recheck.rows[recheck.inverse[row]], recheck.rows[recheck.inverse[other]]
    total = 0.0
    for column in range(len(x)):
        difference = np.float64(x[column] - y[column])
        total += difference * difference
    return total


@inlined
def _error_bound(recheck: _Recheck, row: Any, distance: float) -> float:
    """How far off a distance row may be near this value, given that ‖y‖² ≤ 2‖x‖² + 2‖x − y‖²."""
    if not recheck.round_off:
        return 0.0
    return recheck.round_off * (3.0 * recheck.norms[recheck.inverse[row]] + 2 * distance)


@inlined
def _count_up_to(values: Array, limit: Any) -> Any:
    count = np.int32(0)  # narrow, so that more counters fit in a vector
    for j in range(len(values)):
        count = np.int32(count + (values[j] <= limit))
    return count


@jit
def _select_nearest(block: Array, recheck: _Recheck, best: TopK) -> None:
    """Push each distance row's nearest rows into `best`, at their exact distances."""
    chunks = -(-block.shape[1] // _CHUNK)
    for r in range(len(block)):
        distance_row, row, salt = block[r], best.query_ids[r], salt_of(best, r)
        limit = block.dtype.type(np.inf)
        for turn in range(chunks):  # from the row itself, since sorted data has its nearest there
            start = (row // _CHUNK + turn) % chunks * _CHUNK
            chunk = distance_row[start : start + _CHUNK]
            for j in range(len(chunk) if _count_up_to(chunk, limit) else 0):
                if chunk[j] <= limit and chunk[j] < np.inf:
                    push(best, r, salt, start + j, _distance(recheck, distance_row, row, start + j))
                    farthest = worst(best, r)
                    limit = block.dtype.type(farthest + _error_bound(recheck, row, farthest))


@jit
def _rank(
    block: Array, recheck: _Recheck, which: Array, given: Array, nearer: Array, tied: Array
) -> None:
    """For each given row, count the rows that are nearer and those that are tied with it."""
    values, places = np.empty(block.shape[1], block.dtype), np.empty(block.shape[1], np.int32)
    distances = np.empty(given.shape[1])
    for r in range(len(block)):
        distance_row, row, farthest = block[r], which[r], 0.0
        for c in range(len(distances)):
            distances[c] = _distance(recheck, distance_row, row, given[r, c])
            farthest = max(farthest, distances[c])
        # In a good map, few rows are nearer than the farthest given one. Only they are counted.
        limit = block.dtype.type(farthest * (1 + _TIE) + _error_bound(recheck, row, farthest))
        size = np.uint64(0)
        for j in range(len(distance_row)):
            value = distance_row[j]
            values[size], places[size] = value, j
            size += np.uint64(value <= limit)
        near = values[:size]
        for c in range(len(distances)):
            least, most = distances[c] * (1 - _TIE) - 1e-300, distances[c] * (1 + _TIE)
            error = _error_bound(recheck, row, distances[c])
            low, high = block.dtype.type(least - error), block.dtype.type(most + error)
            below = np.int64(_count_up_to(near, low))
            level = _count_up_to(near, high) - below
            if error and level > 1:
                level = 0
                for start in range(0, len(near), _CHUNK):
                    chunk = near[start : start + _CHUNK]
                    for j in range(
                        len(chunk) if _count_up_to(chunk, high) > _count_up_to(chunk, low) else 0
                    ):
                        if low < chunk[j] <= high:
                            distance = _distance(recheck, distance_row, row, places[start + j])
                            below += distance <= least
                            level += least < distance <= most
            nearer[r, c], tied[r, c] = below, max(level, 1)
