"""Merging the groups that a map proposes, until each that is left is apart in the data."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array
from lowdim.evaluation.clusters.support import MIN_SUPPORT, SupportGraph
from lowdim.graph.components import connected_components

_MOST_LEAK = 0.35  # a group that sends more of its weight to others is not worth a test
# The strongest link may be to where the map has misplaced some rows, so the next is tested too.
_MOST_RIVALS, _RIVAL = 2, 0.2  # the latter is a share of the strongest link
_MISPLACED = 24  # fewer points than half of the longest neighbour list have no boundary to test


class Partition(NamedTuple):
    """Each point's group or -1, and each group's support. Some numbers may be out of use."""

    labels: Array
    support: Array


def merged(
    graph: SupportGraph, proposed: Array, copies: Array, fewest: int, n_fixed: int = 0
) -> Partition:
    """Merge each group into a rival, one of those it is most linked to, unless a valley parts them.

    The leakiest go first, so that a group is whole by the time that it is tested. Under `fewest`
    points are a speck, unless their `copies` add up to as many. The first `n_fixed` groups are
    not tested, and keep their numbers.
    """
    labels = np.where(proposed < n_fixed, proposed, n_fixed + _misplaced_apart(graph, proposed))
    count = max(labels.max() + 1, n_fixed)
    links, support = _Links(graph, labels, count), np.zeros(count)
    is_due = np.bincount(labels, minlength=count) > 0
    is_stray = np.bincount(proposed)[proposed] < fewest  # in the map
    while is_due[n_fixed:].any():
        group = n_fixed + int(np.where(is_due, links.leaks, -1)[n_fixed:].argmax())
        inside, rivals = labels == group, links.rivals(group)
        members, is_due[group] = np.flatnonzero(inside), False
        is_speck = len(members) < fewest
        is_stray_speck = is_speck and is_stray[members].all()
        if not rivals or (is_stray_speck and inside[graph.listed_by[members].indices].all()):
            # Nothing else is near it: outliers, many copies of a few rows, or a group on its own.
            is_group = copies[members].sum() >= fewest if is_speck else links.inner[group] > 0
            support[group], labels[inside], into = 1, group if is_group else -1, -1
        elif is_speck or links.leaks[group] > _MOST_LEAK:
            labels[inside] = into = rivals[0]
        else:
            support[group], into = _weakest(graph, labels, inside, rivals)
            if support[group] >= MIN_SUPPORT:
                continue
            labels[inside] = into
        is_due[[*links.across[group], *(links.across[into] if into >= 0 else ())]] = True
        is_due[group] = False
        links.merge(group, into)
    return Partition(labels, support)


def _misplaced_apart(graph: SupportGraph, labels: Array) -> Array:
    """Split off the small connected components of each group: rows that the map has misplaced."""
    first, second = sp.coo_array(graph.weights).coords
    is_inner = labels[first] == labels[second]
    edges = np.ones(np.count_nonzero(is_inner)), (first[is_inner], second[is_inner])
    components = connected_components(sp.csr_array(edges, graph.weights.shape))
    is_small = np.bincount(components)[components] < _MISPLACED
    return np.unique(np.where(is_small, -1 - components, labels), return_inverse=True)[1]


def _weakest(
    graph: SupportGraph, labels: Array, inside: Array, rivals: list[int]
) -> tuple[float, int]:
    """A group's support against the first rival that it is not apart from, or else the least."""
    tests = []
    for rival in rivals:
        tests.append((graph.support(*_sides(graph, inside, labels == rival)), rival))
        if tests[-1][0] < MIN_SUPPORT:
            break
    return min(tests)


def _sides(graph: SupportGraph, first: Array, second: Array) -> tuple[Array, Array]:
    """Two groups, with the points of others that lie among them and would leave a false gap."""
    is_touched = np.zeros(len(first), bool)
    is_touched[graph.weights[first].indices] = True
    others = np.flatnonzero(is_touched & ~first & ~second)
    weights = graph.weights[others]
    to_first, to_second = (weights @ side.astype(np.float64) for side in (first, second))
    is_among = 2 * (to_first + to_second) > weights.sum(axis=1)
    first, second = first.copy(), second.copy()
    first[others] = is_among & (to_first > to_second)
    second[others] = is_among & ~first[others]
    return first, second


class _Links:
    """The summed weights inside each group, and between each two, as groups merge."""

    def __init__(self, graph: SupportGraph, labels: Array, count: int) -> None:
        edges = sp.coo_array(graph.weights)
        sums = sp.csr_array((edges.data, tuple(labels[end] for end in edges.coords)), (count,) * 2)
        self.inner, pairs = sums.diagonal(), sums.tocoo()
        self.across: list[Counter[int]] = [Counter() for _ in range(count)]
        for a, b, weight in zip(*(v.tolist() for v in (*pairs.coords, pairs.data)), strict=True):
            if a != b:
                self.across[a][b] = weight
        self.leaks = np.array([self._leak(group) for group in range(count)])

    def _leak(self, group: int) -> float:
        """The share of a group's weight that leads to others."""
        outer = self.across[group].total()
        return outer / max(outer + self.inner[group], 1)

    def rivals(self, group: int) -> list[int]:
        """The groups that one is most linked to, in that order."""
        most = self.across[group].most_common(_MOST_RIVALS)
        return [other for other, weight in most if weight >= _RIVAL * most[0][1]]

    def merge(self, group: int, into: int) -> None:
        """Hand a group's links to another, or drop them if that is -1."""
        for other, weight in self.across[group].items():
            del self.across[other][group]
            if into < 0:
                self.leaks[other] = self._leak(other)
            elif other == into:
                self.inner[into] += 2 * weight + self.inner[group]
            else:
                self.across[other][into] += weight
                self.across[into][other] += weight
        self.across[group].clear()
        if into >= 0:
            self.leaks[into] = self._leak(into)
