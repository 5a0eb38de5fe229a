"""A short stand-in for long rows: their leading principal components, and the rest's length."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array
from lowdim.linalg.randomized_pca import principal_axes
from lowdim.neighbors.ann.scan import PackedLists, project
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH

_SAMPLE = 2048
_LONGEST = 128
_KEPT = 0.6  # the share of a near pair's squared distance that makes ranking in the sketch pay
# Neighbours' leftovers point partly the same way. Shrinking the query's by this much turns the
# lower bound on a distance into an estimate of it.
LEFTOVER_AGREEMENT = 0.3


@dataclass(frozen=True)
class Sketch:
    """Distances between sketches never exceed those between the rows, but for round-off."""

    origin: Array
    axes: Array  # as panels; the last axis is zero, and leaves room for the leftover

    @classmethod
    def fit(cls, rows: Array, rng: np.random.Generator) -> "Sketch | None":
        """None if the rows are short already, or no short sketch tells neighbours apart."""
        longest = min(rows.shape[1] // 3 // WIDTH * WIDTH, _LONGEST)
        if longest < 2 * WIDTH or len(rows) < _SAMPLE:
            return None
        sample = rows[rng.choice(len(rows), _SAMPLE, replace=False)]
        origin = sample.mean(axis=0)
        sample = (sample - origin).astype(np.float32)
        sample /= np.abs(sample).max() or 1
        # The sample's first rows stay out of the fit, so that they can judge it.
        judges, sample = sample[:128], sample[128:]
        basis = principal_axes(sample, longest, rng, is_rough=True)
        norms = np.einsum("ij,ij->i", sample, sample)
        nearest = np.argmin(norms / 2 - judges @ sample.T, axis=1)
        gaps = judges - sample[nearest]
        lengths = np.einsum("ij,ij->i", gaps, gaps)
        if np.quantile(lengths - 1e-3 * norms[nearest], 0.25) <= 0:  # round-off would swamp gaps
            return None
        kept = np.median(np.cumsum((gaps @ basis) ** 2, axis=1) / (lengths[:, None] + 1e-30), 0)
        enough = np.flatnonzero(kept[WIDTH - 1 :: WIDTH] >= _KEPT)
        if not len(enough):
            return None
        axes = np.ascontiguousarray(basis[:, : min((enough[0] + 2) * WIDTH, longest)].T)
        axes[-1] = 0
        return cls(origin[None], PackedLists.single(axes.astype(rows.dtype), origin * 0).offsets)

    def transform(self, rows: Array, which: Array) -> Array:
        out = np.empty((len(which), len(self.axes) * WIDTH), rows.dtype)

        def sketch(start: int, stop: int) -> None:
            block, norms = out[start:stop], np.empty(stop - start)
            project(rows, which[start:stop], self.origin, self.axes, block, norms)
            block[:, -1] = np.sqrt(np.maximum(norms - np.square(block).sum(axis=1), 0))

        parallel_for(sketch, len(which), 1536)
        return out

    @staticmethod
    def slack(sketches: Array) -> Array:
        """A bound on the round-off in squared distances from these sketches to near points."""
        return 2e-4 * np.square(sketches, dtype=np.float64).sum(axis=1)
