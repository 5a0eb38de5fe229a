"""How hard an approximate search must work, found by trying it on a sample of the points."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lowdim.core.types import Array


class SearchParams(NamedTuple):
    n_probes: int  # how much of the index a row looks at
    n_candidates: int  # how many of its candidates are then measured


@dataclass(frozen=True)
class GroundTruth:
    """A sample of points with the exact distance of each one's k-th neighbour."""

    points: Array
    kth_distance: Array
    k: int

    def recalls(self, distances: Array) -> Array:
        """Each point's recall. Any point as near as the k-th is a true neighbour."""
        hits = (distances <= self.kth_distance[:, None] * (1 + 1e-6)).sum(axis=1)
        return np.minimum(hits, self.k) / self.k

    def recall_lower_bound(self, distances: Array) -> float:
        """The recall less two standard errors, which the whole data very likely reaches."""
        recalls = self.recalls(distances)
        return float(recalls.mean() - 2 * recalls.std() / math.sqrt(len(recalls)))


def tune(
    attempt: Callable[[SearchParams], Array],
    cost: Callable[[SearchParams], float],
    truth: GroundTruth,
    target: float,
    params: SearchParams,
    max_probes: int,
    budget: float,
) -> tuple[SearchParams, bool]:
    """A cheap effort that reaches the target, or the last one tried within the budget.

    `attempt` returns the distances from the sample to its candidates, likeliest first.
    """
    while True:
        distances = attempt(params)
        if truth.recall_lower_bound(distances) >= target:
            return params._replace(n_candidates=_shortest(distances, truth, target)), True
        # What the second half of the list adds tells what a longer list would add.
        whole = truth.recalls(distances).mean()
        half = truth.recalls(distances[:, : max(params.n_candidates // 2, truth.k)]).mean()
        if whole - half > 1 - whole or params.n_probes == max_probes:
            more = params._replace(n_candidates=params.n_candidates * 2)
        else:
            far_off = (1 - whole) > 2.5 * (1 - target)
            n_probes = math.ceil(params.n_probes * (2 if far_off else 1.25))
            more = params._replace(n_probes=min(n_probes, max_probes))
        if cost(more) > budget:
            return params._replace(
                n_candidates=_shortest(distances, truth, truth.recall_lower_bound(distances))
            ), False
        params = more


def _shortest(distances: Array, truth: GroundTruth, target: float) -> int:
    lengths = np.unique(np.geomspace(truth.k, distances.shape[1], 16).round().astype(int))
    return next(int(n) for n in lengths if truth.recall_lower_bound(distances[:, :n]) >= target)
