"""Merging the groups that a map proposes, until each that is left is apart in the data."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lowdim.core.types import Array
from lowdim.evaluation.clusters.support import MIN_SUPPORT, SupportGraph

_MOST_LEAK = 0.35  # a group that sends more of its weight to others is not worth a test


class Partition(NamedTuple):
    """Each point's group or -1, and each group's support. Some numbers may be out of use."""

    labels: Array
    support: Array


def merged(
    graph: SupportGraph, proposed: Array, copies: Array, fewest: int, n_fixed: int = 0
) -> Partition:
    """Merge each group that lacks support into its rival: the group that it is most linked to.

    The leakiest go first, so that a group is whole by the time that it is tested. Under `fewest`
    points are a speck, unless their `copies` add up to as many. The first `n_fixed` groups are
    not tested, and keep their numbers.
    """
    labels, count = proposed.copy(), max(proposed.max() + 1, n_fixed)
    links = _Links(graph, labels, count)
    support, rivals = np.zeros(count), np.full(count, -1)
    is_due = np.bincount(labels, minlength=count) > 0
    while is_due[n_fixed:].any():
        group = n_fixed + int(np.where(is_due, links.leaks, -1)[n_fixed:].argmax())
        inside, rival = labels == group, links.rival(group)
        members = np.flatnonzero(inside)
        if len(members) >= fewest and rival < 0:
            value = float(links.inner[group] > 0)
        elif len(members) >= fewest:
            is_leaky = links.leaks[group] > _MOST_LEAK
            value = 0 if is_leaky else graph.support(inside, labels == rival)
        elif inside[graph.listed_by[members].indices].all():  # nothing else is near it
            value, rival = float(copies[members].sum() >= fewest), -1
            is_due[list(links.across[group])] = True
            links.merge(group, -1)  # so that it is nobody's rival
        else:
            value = 0
        support[group], rivals[group], is_due[group] = value, rival, False
        if value < MIN_SUPPORT:
            labels[inside], rivals[group] = rival, -1
            is_due[list(links.across[group])] = True
            if rival >= 0:
                is_due[rivals == rival] = True
            links.merge(group, rival)
    return Partition(labels, support)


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

    def rival(self, group: int) -> int:
        """The group that one is most linked to, or -1."""
        return self.across[group].most_common(1)[0][0] if self.across[group] else -1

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
