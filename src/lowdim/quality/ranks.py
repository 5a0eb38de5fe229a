"""Exact neighbours and ranks, by counting along each row's line of distances. Nothing is sorted."""

from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array
from lowdim.neighbors.topk import TopK, push, salt_of, worst
from lowdim.quality.distance_rows import distance_rows
from lowdim.quality.rows import Rows
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for, thread_count

_TIE = 2.0**-30  # distances that agree to nine digits are equal
_CHUNK = 128
_BLOCK_CELLS = 1 << 24


class Survey(NamedTuple):
    """For each surveyed row, its nearest rows, and how some given rows rank."""

    nearest: Array  # ties for the last places are broken at random
    nearer: Array  # how many rows are strictly nearer than each given one
    tied: Array  # how many are just as near, the given one included


class _Recheck(NamedTuple):
    round_off: float
    rows: Array
    norms: Array
    inverse: Array


def survey(rows: Rows, which: Array, k: int = 0, given: Array | None = None) -> Survey:
    """Find the k nearest others of the rows `which`, and rank each one's line of `given` rows."""
    given = np.empty((len(which), 0), np.int32) if given is None else given
    found = Survey(np.empty((len(which), k), np.int32), *np.empty((2, *given.shape), np.int64))
    lines = distance_rows(rows.points)
    recheck = _Recheck(lines.round_off, lines.rows, lines.norms, rows.inverse)

    def work(start: int, stop: int) -> None:
        part = slice(start, stop)
        block = lines.compute(rows.inverse[which[part]])
        if len(rows.points) < len(rows):
            block = block.take(rows.inverse, axis=1)
        block[np.arange(len(block)), which[part]] = np.nan  # which passes no comparison
        if k:
            best = TopK.empty(which[part], k, len(rows))
            _choose(block, recheck, best)
            found.nearest[part] = best.neighbors().indices
        if given.size:
            _rank(block, recheck, which[part], given[part], found.nearer[part], found.tied[part])

    # The results are exact, so no block changes them, and each thread can take an equal share.
    share = -(-len(which) // thread_count())
    turns = -(-share // min(lines.height, max(_BLOCK_CELLS // len(rows), 8)))
    size = -(-share // turns)
    parallel_for(work, len(which), size, "Scoring", serial=rows.points.is_serial)
    return found


def intrusions(nearer: Array, tied: Array) -> tuple[Array, Array]:
    """Of k given rows a line: the share outside the k nearest, and their ranks' excess over k.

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
def _distance(recheck: _Recheck, line: Array, row: Any, other: Any) -> float:
    if not recheck.round_off:
        return np.float64(line[other])
    x, y = recheck.rows[recheck.inverse[row]], recheck.rows[recheck.inverse[other]]
    total = 0.0
    for column in range(len(x)):
        gap = np.float64(x[column] - y[column])
        total += gap * gap
    return total


@inlined
def _doubt(recheck: _Recheck, row: Any, distance: float) -> float:
    """How far off a line may be around this distance, given that ‖y‖² ≤ 2‖x‖² + 2‖x − y‖²."""
    if not recheck.round_off:
        return 0.0
    return recheck.round_off * (3.0 * recheck.norms[recheck.inverse[row]] + 2 * distance)


@inlined
def _count(values: Array, limit: Any) -> Any:
    count = np.int32(0)  # narrow, so that more counters fit in a vector
    for j in range(len(values)):
        count = np.int32(count + (values[j] <= limit))
    return count


@jit
def _choose(block: Array, recheck: _Recheck, best: TopK) -> None:
    chunks = -(-block.shape[1] // _CHUNK)
    for r in range(len(block)):
        line, row, salt = block[r], best.query_ids[r], salt_of(best, r)
        limit = block.dtype.type(np.inf)
        for turn in range(chunks):  # from the row itself, since sorted data has its nearest there
            start = (row // _CHUNK + turn) % chunks * _CHUNK
            chunk = line[start : start + _CHUNK]
            for j in range(len(chunk) if _count(chunk, limit) else 0):
                if chunk[j] <= limit and chunk[j] < np.inf:
                    push(best, r, salt, start + j, _distance(recheck, line, row, start + j))
                    reach = worst(best, r)
                    limit = block.dtype.type(reach + _doubt(recheck, row, reach))


@jit
def _rank(
    block: Array, recheck: _Recheck, which: Array, given: Array, nearer: Array, tied: Array
) -> None:
    values, places = np.empty(block.shape[1], block.dtype), np.empty(block.shape[1], np.int32)
    distances = np.empty(given.shape[1])
    for r in range(len(block)):
        line, row, reach = block[r], which[r], 0.0
        for c in range(len(distances)):
            distances[c] = _distance(recheck, line, row, given[r, c])
            reach = max(reach, distances[c])
        # In a good map, few rows are nearer than the farthest given one. Only they are counted.
        limit = block.dtype.type(reach * (1 + _TIE) + _doubt(recheck, row, reach))
        size = np.uint64(0)
        for j in range(len(line)):
            value = line[j]
            values[size], places[size] = value, j
            size += np.uint64(value <= limit)
        near = values[:size]
        for c in range(len(distances)):
            least, most = distances[c] * (1 - _TIE) - 1e-300, distances[c] * (1 + _TIE)
            doubt = _doubt(recheck, row, distances[c])
            low, high = block.dtype.type(least - doubt), block.dtype.type(most + doubt)
            below = np.int64(_count(near, low))
            level = _count(near, high) - below
            if doubt and level > 1:
                level = 0
                for start in range(0, len(near), _CHUNK):
                    chunk = near[start : start + _CHUNK]
                    for j in range(len(chunk) if _count(chunk, high) > _count(chunk, low) else 0):
                        if low < chunk[j] <= high:
                            distance = _distance(recheck, line, row, places[start + j])
                            below += distance <= least
                            level += least < distance <= most
            nearer[r, c], tied[r, c] = below, max(level, 1)
