"""SQ8: rows rounded to bytes, which rule out candidates at a quarter of the memory traffic."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.bits import prefetch

_CACHE_LINE = 64  # bytes
_MOST_COLUMNS = 2**31 // 255**2  # so that a squared distance fits in 32 bits
_RANGE_SAMPLE = 64  # rows whose values set the range of the codes
_RANGE_QUANTILE = 0.999  # of those values fit in the range, so outliers do not coarsen the step
_BLOCK_CELLS = 1 << 16  # a block's scaled copy stays in cache
_MARGIN = 2  # steps added to a radius, for the noise that rounding adds to a distance
_PREFETCH_AHEAD = 4  # candidates; one's codes arrive while those before it are measured


@dataclass(frozen=True)
class ScalarQuantizer:
    """The points as int8 codes, in multiples of one `step` for all columns."""

    codes: Array
    norms: Array  # their squared lengths
    step: float

    @classmethod
    def fit(cls, rows: Array) -> "ScalarQuantizer":
        """Encode the rows.

        Clipping, and leaving out columns, only shorten distances, so they rule out no neighbour.
        A last column that would take a cache line for itself, as under cosine, is left out.
        """
        sizes = np.abs(rows[evenly(_RANGE_SAMPLE, len(rows))])
        step = float(np.quantile(sizes, _RANGE_QUANTILE)) / 127 or 1.0
        width = min(rows.shape[1], _MOST_COLUMNS)
        rows = rows[:, : width - 1 if width > 1 and width % _CACHE_LINE == 1 else width]
        codes = np.zeros((len(rows), -(-rows.shape[1] // _CACHE_LINE) * _CACHE_LINE), np.int8)
        norms = np.empty(len(rows), np.int32)

        def work(start: int, stop: int) -> None:
            scaled = rows[start:stop] * (1 / step)
            codes[start:stop, : rows.shape[1]] = np.rint(scaled.clip(-127, 127, scaled), scaled)
            norms[start:stop] = np.square(codes[start:stop], dtype=np.int32).sum(axis=1)

        parallel_for(work, len(rows), _BLOCK_CELLS // rows.shape[1] + 1)
        return cls(codes, norms, step)

    def prune(self, which: Array, candidates: Array, radii: Array) -> Array:
        """The candidates that may be within each point's Euclidean radius, padded with -1."""
        # Rounding adds 1/6 a column to a squared distance, with a deviation of 0.8 distances.
        limits = (radii.astype(np.float64) / self.step + _MARGIN) ** 2 + self.codes.shape[1] / 6
        most = _prune(self.codes, self.norms, which, candidates, limits)
        return np.ascontiguousarray(candidates[:, :most])


@jit
def _prune(codes: Array, norms: Array, which: Array, candidates: Array, limits: Array) -> int:
    """Move the candidates within each row's limit to its front. Return the most that one keeps."""
    most, width = 1, codes.shape[1]
    own = np.empty(width, np.int16)
    for row in range(len(which)):
        kept, limit = 0, limits[row] - norms[which[row]]
        for column in range(width):
            own[column] = codes[np.uint64(which[row]), column]
        for c in range(candidates.shape[1]):
            other, ahead = (
                candidates[row, c],
                candidates[row, min(c + _PREFETCH_AHEAD, candidates.shape[1] - 1)],
            )
            if other < 0:
                break
            for column in range(0, width, _CACHE_LINE):
                prefetch(codes, max(ahead, 0) * width + column)
            product = np.int32(0)
            for column in range(width):
                product = np.int32(product + own[column] * codes[np.uint32(other), column])
            is_near = norms[np.uint32(other)] - 2 * product <= limit
            candidates[row, c] = -1
            candidates[row, kept] = other if is_near else -1
            kept += is_near
        most = max(most, kept)
    return most
