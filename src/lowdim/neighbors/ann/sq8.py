"""Rows rounded to bytes, to rule out candidates at a quarter of the memory traffic."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.sampling import evenly
from lowdim.core.types import Array
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.bits import prefetch

_LINE = 64  # bytes in a cache line
_MOST_COLUMNS = 2**31 // 255**2  # so that a squared distance fits in 32 bits


@dataclass(frozen=True)
class ScalarQuantizer:
    codes: Array
    step: float

    @classmethod
    def fit(cls, rows: Array) -> "ScalarQuantizer":
        """Clipping, and leaving out columns, only shorten distances, so they rule out nothing."""
        step = float(np.quantile(np.abs(rows[evenly(64, len(rows))]), 0.999)) / 127 or 1.0
        rows = rows[:, :_MOST_COLUMNS]
        codes = np.zeros((len(rows), -(-rows.shape[1] // _LINE) * _LINE), np.int8)

        def work(start: int, stop: int) -> None:
            scaled = rows[start:stop] * (1 / step)
            codes[start:stop, : rows.shape[1]] = np.rint(scaled.clip(-127, 127, scaled), scaled)

        parallel_for(work, len(rows), (1 << 16) // rows.shape[1] + 1)
        return cls(codes, step)

    def prune(self, which: Array, candidates: Array, reach: Array) -> Array:
        """The candidates that may be within each row's Euclidean reach, padded with -1."""
        # Rounding adds 1/6 a column to a squared distance, with a deviation of 0.8 distances.
        limits = (reach.astype(np.float64) / self.step + 2) ** 2 + self.codes.shape[1] / 6
        return np.ascontiguousarray(candidates[:, : _prune(self.codes, which, candidates, limits)])


@jit
def _prune(codes: Array, which: Array, candidates: Array, limits: Array) -> int:
    most, width = 1, codes.shape[1]
    for row in range(len(which)):
        kept, own = 0, np.uint64(which[row])
        for c in range(candidates.shape[1]):
            other, ahead = candidates[row, c], candidates[row, min(c + 4, candidates.shape[1] - 1)]
            if other < 0:
                break
            for column in range(0, width, _LINE):
                prefetch(codes, max(ahead, 0) * width + column)
            squared = np.int32(0)
            for column in range(width):
                gap = np.int16(codes[own, column] - codes[np.uint32(other), column])
                squared = np.int32(squared + np.int32(gap * gap))
            candidates[row, c] = -1
            if squared <= limits[row]:
                candidates[row, kept] = other
                kept += 1
        most = max(most, kept)
    return most
