"""k-means centres, and the search for a row's nearest ones."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lowdim.core.threads import in_blocks
from lowdim.core.types import Array
from lowdim.neighbors.products import TOLERANCE, Panels, Proof, scan
from lowdim.neighbors.shortlist import Shortlist

_FLAT_UP_TO = 1024
_GROUP = 48


@dataclass(frozen=True)
class Centres:
    """Many centres are themselves put in cells, so that ranking them does not grow with n."""

    origins: Array
    panels: Panels
    groups: "Centres | None"

    @classmethod
    def of(cls, origins: Array) -> "Centres":
        if len(origins) <= _FLAT_UP_TO:
            middle = np.sort(origins[:: len(origins) // 32 + 1], axis=0)
            return cls(origins, Panels.single(origins, middle[len(middle) // 2]), None)
        means = k_means(origins, len(origins) // _GROUP, np.random.default_rng(0))
        used, group_of = np.unique(cls.of(means).rank(origins, 1), return_inverse=True)
        return cls(origins, Panels.of(origins, group_of.ravel(), means[used]), cls.of(means[used]))

    def rank(self, rows: Array, count: int) -> Array:
        """Each row's nearest centres, nearest first. With groups, some may be missed or be -1."""

        def work(start: int, stop: int) -> Array:
            size, block = stop - start, rows[start:stop]
            visits = np.zeros((size, 1), np.int32)
            if self.groups:
                visits = self.groups.rank(block, min(max(count // 2, 10), len(self.groups.origins)))
            best = Shortlist.empty(np.full(size, -1), count, len(self.origins))
            proof = Proof(rows, np.arange(start, stop), self.origins, np.zeros(size), TOLERANCE)
            scan(self.panels, block, visits, proof, best)
            return best.neighbors().indices

        return np.concatenate(in_blocks(work, len(rows), min(3072, max(len(rows) // 8, 256))))


def k_means(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """A few of Lloyd's rounds on a sample. Better centres would save less than they cost."""
    sample = rows[rng.choice(len(rows), min(32 * count, len(rows)), replace=False)]
    origins = sample[:count].copy()
    ones, steps = np.ones(len(sample), rows.dtype), np.arange(len(sample) + 1)
    for _ in range(3):
        cell_of = Centres.of(origins).rank(sample, 1)[:, 0]
        sums = sp.csc_array((ones, cell_of, steps), (count, len(sample))) @ sample
        sizes = np.bincount(cell_of, minlength=count)
        origins[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return origins
