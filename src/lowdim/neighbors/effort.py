"""How hard an approximate search must work, found by trying it on a sample of the points."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lowdim.core.types import Array


class Effort(NamedTuple):
    breadth: int  # how much of the index a row looks at
    length: int  # how many of its candidates are then measured


@dataclass(frozen=True)
class Truth:
    """A sample of points with the exact distance of each one's k-th neighbour."""

    points: Array
    reach: Array
    k: int

    def recalls(self, distances: Array) -> Array:
        """Each point's recall. Any point as near as the k-th is a true neighbour."""
        hits = (distances <= self.reach[:, None] * (1 + 1e-6)).sum(axis=1)
        return np.minimum(hits, self.k) / self.k

    def assured(self, distances: Array) -> float:
        """The recall less two standard errors, which the whole data very likely reaches."""
        recalls = self.recalls(distances)
        return float(recalls.mean() - 2 * recalls.std() / math.sqrt(len(recalls)))


def least_effort(
    attempt: Callable[[Effort], Array],
    cost: Callable[[Effort], float],
    truth: Truth,
    target: float,
    effort: Effort,
    widest: int,
    budget: float,
) -> tuple[Effort, bool]:
    """A cheap effort that reaches the target, or the last one tried within the budget.

    `attempt` returns the distances from the sample to its candidates, likeliest first.
    """
    while True:
        distances = attempt(effort)
        if truth.assured(distances) >= target:
            return effort._replace(length=_shortest(distances, truth, target)), True
        # What the second half of the list adds tells what a longer list would add.
        whole = truth.recalls(distances).mean()
        half = truth.recalls(distances[:, : max(effort.length // 2, truth.k)]).mean()
        if whole - half > 1 - whole or effort.breadth == widest:
            more = effort._replace(length=effort.length * 2)
        else:
            far_off = (1 - whole) > 2.5 * (1 - target)
            breadth = math.ceil(effort.breadth * (2 if far_off else 1.25))
            more = effort._replace(breadth=min(breadth, widest))
        if cost(more) > budget:
            return effort._replace(
                length=_shortest(distances, truth, truth.assured(distances))
            ), False
        effort = more


def _shortest(distances: Array, truth: Truth, target: float) -> int:
    lengths = np.unique(np.geomspace(truth.k, distances.shape[1], 16).round().astype(int))
    return next(int(n) for n in lengths if truth.assured(distances[:, :n]) >= target)
