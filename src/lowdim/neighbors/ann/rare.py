"""Rare points: those that an index serves worst, which get an exact search among themselves.

An index is fitted to the bulk, and recall is measured on the bulk, so a small group away from it
can lose all its neighbours unnoticed. But each row of such a group is as strange to the index as
the others. So strange rows need only be compared with the strange points, not with all.
"""

from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array

_FAR = 2  # times a limit: past the bulk's own tail, so that few rows of ordinary data are there


@dataclass(frozen=True)
class RarePoints:
    """The points that are strangest to an index, by any of its measures of strangeness."""

    members: Array
    far: Array  # those members whose neighbours in the bulk are in doubt too
    limits: Array  # for each measure, the strangeness above which a row is rare

    @classmethod
    def fit(cls, strangeness: Array, count: int) -> "RarePoints":
        """Choose up to `count` points by each measure. `strangeness` has a column for each."""
        limits = np.partition(strangeness, -count - 1, axis=0)[-count - 1]
        return cls(*_rare_and_far(strangeness, limits), limits)

    def among(self, strangeness: Array) -> tuple[Array, Array]:
        """The positions of the rare ones among some rows, and of the far ones."""
        return _rare_and_far(strangeness, self.limits)


def _rare_and_far(strangeness: Array, limits: Array) -> tuple[Array, Array]:
    rare = np.unique(np.flatnonzero(strangeness > limits) // len(limits))
    return rare, rare[(strangeness[rare] > _FAR * limits).any(axis=1)]
