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
from lowdim.data.spaces.precomputed import ROUND_OFF
from lowdim.data.spaces.raw import raw_rows

_SCALE_SAMPLE = 12  # points whose distances set the unit; few, as each pair is a Python call
_ROUND_OFF = 1e-6  # in working units; a distance may be this far below 0


@dataclass(frozen=True)
class CustomFeatures:
    """The space of a callable metric, which sees the caller's own rows as two float64 arrays."""

    function: Callable[..., float]
    arguments: dict[str, Any]
    unit: float
    rows: Matrix

    @classmethod
    def fit(
        cls, data: Input, which: Array, function: Callable[..., float], arguments: dict[str, Any]
    ) -> "CustomFeatures":
        """Copy the rows `which`, and set the unit from a few distances, which must be symmetric."""
        space = cls(function, arguments, 1.0, raw_rows(data, which, sp.issparse(data.values)))
        sample = evenly(_SCALE_SAMPLE, len(which))
        distances = measure_all(space, points_of(space, sample), sample)
        _check_symmetric(distances, which[sample])
        return replace(space, unit=1 / unit_scale(distances[np.triu_indices(len(sample), 1)]))

    def encode(self, data: Input, which: Array) -> Matrix:
        return raw_rows(data, which, sp.issparse(self.rows))

    def measure(self, batch: Batch, candidates: Array) -> Array:
        out = np.zeros(candidates.shape)
        for row, points, distances in zip(batch.which, candidates, out, strict=True):
            x = float_rows(batch.rows, np.array([row]))[0]
            others = float_rows(self.rows, points[points >= 0])
            distances[points >= 0] = [self.function(x.copy(), y, **self.arguments) for y in others]
        faulty = ~np.isfinite(out) | (out < -_ROUND_OFF * self.unit)
        if faulty.any():
            raise InputError(
                f"The callable given as metric returned {out[faulty][0]}. "
                "A distance must be finite and not negative."
            )
        return np.where(candidates < 0, np.inf, out.clip(min=0) / self.unit)


def _check_symmetric(distances: Array, rows: Array) -> None:
    """Refuse a callable whose `distances` among some rows would be refused if precomputed."""
    differences = np.abs(distances - distances.T)
    if differences.max() > ROUND_OFF * distances.max():
        i, j = np.unravel_index(differences.argmax(), differences.shape)
        raise InputError(
            f"The callable given as metric returned {distances[i, j]:g} from row {rows[i]} to row "
            f"{rows[j]}, but {distances[j, i]:g} the other way round. Distances must be symmetric: "
            "return the mean of the two directions, for instance."
        )
