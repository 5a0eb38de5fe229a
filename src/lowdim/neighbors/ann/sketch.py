"""Sketches of long rows: their leading principal components, and the residual's length."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array
from lowdim.linalg.products import TILE, multiply_tile
from lowdim.linalg.randomized_pca import principal_axes
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.vector import WIDTH

_SAMPLE = 2048  # rows that the axes are fitted on and judged by; smaller data get no sketch
_HELD_OUT = 128  # of those stay out of the fit, so that they can judge it
# A sketch has at most so many columns, and is so many times shorter than a row, or it saves little.
_LONGEST = 128
_LEAST_SHORTENING = 3
_KEPT_SHARE = 0.6  # of a near pair's squared distance, which makes ranking in the sketch pay
# Round-off would swamp the differences between neighbours if, for this share of near pairs, the
# squared distance is below this share of the squared norm.
_SWAMPED_SHARE = 0.25
_SWAMPED_BELOW = 1e-3
_ROUND_OFF = 2e-4  # in a squared distance between sketches, as a share of the squared norm
_BLOCK_ROWS = 1536  # sketched by a thread at a time: a whole number of GEMM tiles
# Neighbours' residuals point partly the same way. Shrinking the query's by this much turns the
# lower bound on a distance into an estimate of it.
RESIDUAL_AGREEMENT = 0.3


@dataclass(frozen=True)
class Sketch:
    """A PCA projection that shortens rows. But for round-off, it never lengthens a distance."""

    origin: Array
    axes: Array  # as GEMM panels; the last axis is zero, and leaves room for the residual

    @classmethod
    def fit(cls, rows: Array, rng: np.random.Generator) -> "Sketch | None":
        """Fit the axes on a sample. None if rows are short, or no sketch tells neighbours apart."""
        longest = min(rows.shape[1] // _LEAST_SHORTENING // WIDTH * WIDTH, _LONGEST)
        if longest < 2 * WIDTH or len(rows) < _SAMPLE:
            return None
        sample = rows[rng.choice(len(rows), _SAMPLE, replace=False)]
        origin = sample.mean(axis=0)
        sample = (sample - origin).astype(np.float32)
        sample /= np.abs(sample).max() or 1
        held_out, sample = sample[:_HELD_OUT], sample[_HELD_OUT:]
        basis = principal_axes(sample, longest, rng, is_rough=True)
        norms = np.einsum("ij,ij->i", sample, sample)
        nearest = np.argmin(norms / 2 - held_out @ sample.T, axis=1)
        differences = held_out - sample[nearest]
        lengths = np.einsum("ij,ij->i", differences, differences)
        if np.quantile(lengths - _SWAMPED_BELOW * norms[nearest], _SWAMPED_SHARE) <= 0:
            return None
        kept = np.median(
            np.cumsum((differences @ basis) ** 2, axis=1) / (lengths[:, None] + 1e-30), 0
        )
        enough = np.flatnonzero(kept[WIDTH - 1 :: WIDTH] >= _KEPT_SHARE)
        if not len(enough):
            return None
        axes = basis[:, : min((enough[0] + 2) * WIDTH, longest)]
        axes[:, -1] = 0
        panels = axes.reshape(len(axes), -1, WIDTH).transpose(1, 0, 2)
        return cls(origin, np.ascontiguousarray(panels, np.float32))

    def transform(self, rows: Array, which: Array) -> Array:
        """The sketches of the rows `which`. The last column is the residual's length."""
        out = np.empty((len(which), len(self.axes) * WIDTH), rows.dtype)

        def sketch(start: int, stop: int) -> None:
            block, norms = out[start:stop], np.empty(stop - start)
            _project(rows, which[start:stop], self.origin, self.axes, block, norms)
            block[:, -1] = np.sqrt(np.maximum(norms - np.square(block).sum(axis=1), 0))

        parallel_for(sketch, len(which), _BLOCK_ROWS)
        return out

    @staticmethod
    def slack(sketches: Array) -> Array:
        """A bound on the round-off in squared distances from these sketches to near points."""
        return _ROUND_OFF * np.square(sketches, dtype=np.float64).sum(axis=1)


@jit
def _project(
    rows: Array, which: Array, origin: Array, axes: Array, out: Array, norms: Array
) -> None:
    """Write the products of rows - origin with the panels `axes`, and their squared lengths."""
    tile = np.zeros((TILE, rows.shape[1]), np.float32)
    products = np.empty((TILE, WIDTH), np.float32)
    for start in range(0, len(which), TILE):
        count = min(TILE, len(which) - start)
        for slot in range(count):
            row, norm = np.uint64(which[start + slot]), np.float32(0)
            for column in range(tile.shape[1]):
                offset = np.float32(rows[row, column] - origin[column])
                tile[slot, column] = offset
                norm += offset * offset
            norms[start + slot] = norm
        for panel in range(len(axes)):
            multiply_tile(tile, axes, panel, products)
            for slot in range(count):
                for lane in range(WIDTH):
                    out[start + slot, panel * WIDTH + lane] = products[slot, lane]
