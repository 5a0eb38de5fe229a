"""Shortest paths from one source: from scratch, or by repairing them after edges changed.

A graph is (indptr, indices, lengths), and a queue is the two arrays of a four-way heap.
"""

from typing import Any

import numpy as np

from lowdim.core.types import Array
from lowdim.runtime.jit import inlined, jit


@inlined
def new_queue(graph: Any, spare: Any) -> Any:
    """A point is queued anew whenever it improves, which each edge causes once at most."""
    room = len(graph[1]) + len(graph[0]) + spare + 4
    return np.empty(room, graph[2].dtype), np.empty(room, np.uint32)


@inlined
def _push(queue: Any, count: Any, key: Any, point: Any) -> int:
    keys, points = queue
    at = np.uint64(count)
    while at and keys[(at - np.uint64(1)) >> np.uint64(2)] > key:
        parent = (at - np.uint64(1)) >> np.uint64(2)
        keys[at], points[at], at = keys[parent], points[parent], parent
    keys[at], points[at] = key, point
    return count + 1


@inlined
def _drop_first(queue: Any, count: int) -> int:
    keys, points = queue
    count -= 1
    key, point, at = keys[count], points[count], 0
    keys[count] = keys[count + 1] = keys[count + 2] = np.inf
    while 4 * at + 1 < count:
        first = 4 * at + 1
        left = first + (keys[np.uint64(first + 1)] < keys[np.uint64(first)])
        right = first + 2 + (keys[np.uint64(first + 3)] < keys[np.uint64(first + 2)])
        child = right if keys[np.uint64(right)] < keys[np.uint64(left)] else left
        if keys[np.uint64(child)] >= key:
            break
        keys[np.uint64(at)] = keys[np.uint64(child)]
        points[np.uint64(at)] = points[np.uint64(child)]
        at = child
    keys[at], points[at] = key, point
    return count


@jit
def _settle(graph: Any, row: Array, queue: Any, count: int, order: Array) -> None:
    """Dijkstra's loop. `order` receives the points as their distances become final."""
    indptr, indices, lengths = graph
    settled = 0
    while count:
        distance, point = queue[0][0], queue[1][0]
        count = _drop_first(queue, count)
        if distance > row[point]:
            continue
        order[min(settled, len(order) - 1)] = point
        settled += 1
        for edge in range(np.uint64(indptr[point]), np.uint64(indptr[point + 1])):
            other, through = np.uint32(indices[edge]), distance + lengths[edge]
            if through < row[other]:
                row[other] = through
                count = _push(queue, count, through, other)


@inlined
def from_source(graph: Any, source: Any, row: Array, queue: Any, order: Array) -> None:
    for point in range(len(graph[0]) - 1):
        row[point] = np.inf
    row[source] = 0
    _settle(graph, row, queue, _push(queue, np.int64(0), row[source], np.uint32(source)), order)


@jit
def fill_rows(graph: Any, sources: Array, out: Array, start: int, stop: int) -> None:
    queue, order = new_queue(graph, np.int64(0)), np.empty(1, np.uint32)
    for row in range(start, stop):
        from_source(graph, sources[row], out[row], queue, order)


@jit
def repair_rows(
    graph: Any, removed: Any, added: Any, known: int, out: Array, start: int, stop: int
) -> None:
    """Update rows that are right for the first `known` points of an earlier graph.

    `removed` and `added` are (heads, tails, lengths), with both directions of each edge. Only
    the points that a removed edge led to, and those that a new one brings nearer, are visited.
    """
    indptr, indices, lengths = graph
    size = len(indptr) - 1
    queue, order = new_queue(graph, len(added[0])), np.empty(1, np.uint32)
    room = size + len(removed[0])
    lost, before = np.empty(room, np.uint32), np.empty(room, out.dtype)
    for source in range(start, stop):
        row, count = out[source], 0
        for point in range(known, size):
            row[point], lost[count], before[count] = np.inf, point, np.inf
            count += 1
        # Each distance is some edge's length added to its head's, to the bit, which marks the
        # edges that paths use.
        first = count
        for edge in range(len(removed[0])):
            head, tail = removed[0][edge], removed[1][edge]
            if 0 < row[tail] < np.inf and row[head] + removed[2][edge] <= row[tail]:
                lost[count], before[count] = tail, row[tail]
                count += 1
        count = _without_repeats(row, lost, before, first, count)
        while first < count:
            point = lost[first]
            for edge in range(np.uint64(indptr[point]), np.uint64(indptr[point + 1])):
                other = np.uint32(indices[edge])
                if before[first] + lengths[edge] <= row[other] and 0 < row[other] < np.inf:
                    lost[count], before[count], row[other] = other, row[other], np.inf
                    count += 1
            first += 1

        # The lost points are nearly in order of distance, so one pass settles most of them.
        queued = 0
        for point in lost[:count]:
            best = row[point]
            for edge in range(np.uint64(indptr[point]), np.uint64(indptr[point + 1])):
                best = min(best, row[np.uint32(indices[edge])] + lengths[edge])
            row[point] = best
        for point in lost[:count]:
            nearer = False
            for edge in range(np.uint64(indptr[point]), np.uint64(indptr[point + 1])):
                nearer |= row[point] + lengths[edge] < row[np.uint32(indices[edge])]
            if nearer:
                queued = _push(queue, queued, row[point], point)
        for edge in range(len(added[0])):
            tail, through = np.uint32(added[1][edge]), row[added[0][edge]] + added[2][edge]
            if through < row[tail]:
                row[tail] = through
                queued = _push(queue, queued, through, tail)
        _settle(graph, row, queue, queued, order)


@inlined
def _without_repeats(row: Array, lost: Array, before: Array, first: int, count: int) -> int:
    """Forget the distances of some lost points, and list each of them once."""
    kept = first
    for at in range(first, count):
        if row[lost[at]] < np.inf:
            lost[kept], before[kept], row[lost[at]] = lost[at], before[at], np.inf
            kept += 1
    return kept
