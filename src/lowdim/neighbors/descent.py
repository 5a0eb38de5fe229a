"""Candidates from a graph itself: the neighbours of a point's neighbours (NN-descent)."""

import numpy as np

from lowdim.core.kernels import kernel
from lowdim.core.types import Array

_LINKS = 16  # a point is followed along so many edges in each direction


class Links:
    """A frozen, undirected copy of a graph's shortest edges."""

    def __init__(self, indices: Array) -> None:
        self.known = indices
        self.links = np.full((len(indices), 2 * min(indices.shape[1], _LINKS)), -1, np.int32)
        _link(indices, self.links)

    def propose(self, which: Array, length: int) -> Array:
        """Points two steps away that are not yet neighbours, those with more paths first."""
        candidates = np.full((len(which), length), -1, np.int32)
        _propose(self.links, self.known, which, candidates)
        return candidates


@kernel
def _link(indices: Array, links: Array) -> None:
    half = links.shape[1] // 2
    counts = np.zeros(len(indices), np.int32)
    for point in range(len(indices)):
        for rank in range(half):
            links[point, counts[point]] = indices[point, rank]
            counts[point] += indices[point, rank] >= 0
    for rank in range(half):  # by rank, so that a hub keeps the points that it is nearest to
        for point in range(len(indices)):
            other = indices[point, rank]
            if other >= 0 and counts[other] < 2 * half:
                mutual = False
                for r in range(half):
                    mutual |= links[other, r] == point
                if not mutual:
                    links[other, counts[other]] = point
                    counts[other] += 1


@kernel
def _propose(links: Array, known: Array, which: Array, candidates: Array) -> None:
    paths = np.zeros(len(links), np.uint8)
    reached = np.empty(links.shape[1] * (links.shape[1] + 1) + 1, np.uint32)
    for row in range(len(which)):
        point, count = which[row], 0
        paths[point] = 1
        for other in known[point]:
            paths[other if other >= 0 else point] = 1
        for step in range(-1, links.shape[1]):
            middle = links[point, step] if step >= 0 else point
            if middle < 0:
                break
            for r in range(links.shape[1]):
                other = links[middle, r]
                if other < 0:
                    break
                reached[count] = other
                count += paths[np.uint32(other)] == 0
                paths[np.uint32(other)] += 2 if step < 0 else 1
        filled = 0
        for several in (True, False):
            for t in range(count):
                if filled < candidates.shape[1] and (paths[reached[t]] > 1) == several:
                    candidates[row, filled] = reached[t]
                    filled += 1
        for t in range(count):
            paths[reached[t]] = 0
        paths[point] = 0
        for other in known[point]:
            paths[other if other >= 0 else point] = 0
