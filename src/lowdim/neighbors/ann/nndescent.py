"""Candidates from a graph itself: the neighbours of a point's neighbours (NN-descent)."""

import numpy as np

from lowdim.core.types import Array
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for

_LINKS = 16  # a point is followed along so many edges in each direction


class NNDescentRound:
    """A frozen, undirected copy of a graph's shortest edges, with the new ones first."""

    def __init__(self, indices: Array, earlier: "NNDescentRound | None") -> None:
        self.known = indices
        self.links = np.full((len(indices), 2 * min(indices.shape[1], _LINKS)), -1, np.int32)
        self.counts = np.zeros((len(indices), 2), np.int32)  # of new links, and of all
        _link(indices, self.links, self.counts)
        old = self.links[:, :0].copy() if earlier is None else earlier.links
        parallel_for(
            lambda *span: _new_first(self.links, self.counts, old, *span), len(indices), 8192
        )

    def propose(self, which: Array, length: int) -> Array:
        """Points two steps away that are not yet neighbours, those with more paths first.

        A path of two old links was tried in an earlier round.
        """
        candidates = np.full((len(which), length), -1, np.int32)
        _propose(self.links, self.counts, self.known, which, candidates)
        return candidates


@jit
def _link(indices: Array, links: Array, counts: Array) -> None:
    half = links.shape[1] // 2
    for point in range(len(indices)):
        for rank in range(half):
            links[point, counts[point, 1]] = indices[point, rank]
            counts[point, 1] += indices[point, rank] >= 0
    for rank in range(half):  # by rank, so that a hub keeps the points that it is nearest to
        for point in range(len(indices)):
            other = indices[point, rank]
            if other >= 0 and counts[other, 1] < 2 * half:
                mutual = False
                for r in range(half):
                    mutual |= links[np.uint32(other), r] == point
                links[other, counts[other, 1]] = -1 if mutual else point
                counts[other, 1] += not mutual


@jit
def _new_first(links: Array, counts: Array, old: Array, start: int, stop: int) -> None:
    for point in range(start, stop):
        new = 0
        for r in range(counts[point, 1]):
            link, known = links[point, r], False
            for c in range(old.shape[1]):
                known |= old[np.uint64(point), c] == link
            if not known:
                links[point, r], links[point, new] = links[point, new], link
                new += 1
        counts[point, 0] = new


@jit
def _propose(links: Array, counts: Array, known: Array, which: Array, candidates: Array) -> None:
    paths = np.zeros(len(links), np.uint8)
    reached = np.empty(links.shape[1] * (links.shape[1] + 1) + 1, np.uint32)
    ordered = np.empty(len(reached), np.int32)
    for row in range(len(which)):
        point, count = which[row], np.uint64(0)
        paths[point] = 1
        for other in known[point]:
            paths[other if other >= 0 else point] = 1
        for step in range(-1, counts[point, 1]):
            middle = np.uint32(links[point, step] if step >= 0 else point)
            for r in range(counts[middle, 0 if step < 0 or step >= counts[point, 0] else 1]):
                other = np.uint32(links[middle, r])
                reached[count] = other
                count += np.uint64(paths[other] == 0)
                paths[other] += 2 if step < 0 else 1
        filled = np.uint64(0)
        for several in (True, False):
            for t in range(count):
                ordered[filled] = reached[t]
                filled += np.uint64((paths[reached[t]] > 1) == several)
        for t in range(count):
            paths[reached[t]] = 0
        for t in range(min(np.int64(count), candidates.shape[1])):
            candidates[row, t] = ordered[t]
        paths[point] = 0
        for other in known[point]:
            paths[other if other >= 0 else point] = 0
