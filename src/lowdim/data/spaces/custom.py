"""Rows of features under a Python callable."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError
from lowdim.core.matrices import float_rows
from lowdim.core.sampling import evenly
from lowdim.core.types import Array, Matrix
from lowdim.core.validation import Input
from lowdim.data.spaces.base import Batch, measure_all, points_of, unit_scale
from lowdim.data.spaces.raw import raw_rows


@dataclass(frozen=True)
class CustomFeatures:
    """The callable sees the caller's own values, as two one-dimensional float64 arrays."""

    function: Callable[..., float]
    arguments: dict[str, Any]
    unit: float
    rows: Matrix

    @classmethod
    def fit(
        cls, data: Input, which: Array, function: Callable[..., float], arguments: dict[str, Any]
    ) -> "CustomFeatures":
        space = cls(function, arguments, 1.0, raw_rows(data, which, sp.issparse(data.values)))
        sample = evenly(12, len(which))
        distances = measure_all(space, points_of(space, sample), sample)
        return replace(space, unit=1 / unit_scale(distances[np.triu_indices(len(sample), 1)]))

    def encode(self, data: Input, which: Array) -> Matrix:
        return raw_rows(data, which, sp.issparse(self.rows))

    def measure(self, batch: Batch, candidates: Array) -> Array:
        out = np.zeros(candidates.shape)
        for row, line, distances in zip(batch.which, candidates, out, strict=True):
            x = float_rows(batch.rows, np.array([row]))[0]
            others = float_rows(self.rows, line[line >= 0])
            distances[line >= 0] = [self.function(x.copy(), y, **self.arguments) for y in others]
        faulty = ~np.isfinite(out) | (out < -1e-6 * self.unit)  # allows for round-off
        if faulty.any():
            raise InputError(
                f"The callable given as metric returned {out[faulty][0]}. "
                "A distance must be finite and not negative."
            )
        return np.where(candidates < 0, np.inf, out.clip(min=0) / self.unit)
