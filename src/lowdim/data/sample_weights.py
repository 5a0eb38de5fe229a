"""The weights of rows, which count as so many copies."""

from typing import Any

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.types import Array
from lowdim.data.duplicates import UniqueRows

NEGLIGIBLE = 1e-9  # of the largest weight; a solver's round-off would swamp a lighter row's part
_MOST = 1e50  # the largest weight lies within this factor of 1, so that its powers stay finite


def check_sample_weight(sample_weight: Any, n_rows: int) -> Array:
    """Check a weight for each row, and return a copy in which the negligible ones are 0."""
    weights = np.asarray(sample_weight)
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight must hold a number for each of the {n_rows} rows; its shape is "
            f"{weights.shape}."
        )
    if weights.dtype.kind not in "biuf":
        raise InputError(f"sample_weight must hold numbers, and none missing; got {weights.dtype}.")
    weights = weights.astype(np.float64)
    if (faulty := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        raise InputError(
            f"sample_weight must be finite and not negative; got {weights[faulty[0]]:g} at row "
            f"{faulty[0]}."
        )
    if not (largest := weights.max()):
        raise InputError("sample_weight is zero for every row, which leaves nothing to fit.")
    if not 1 / _MOST <= largest <= _MOST:
        raise InputError(f"The largest sample_weight is {largest:g}. Scale them all nearer to 1.")
    return np.where(weights < NEGLIGIBLE * largest, 0, weights)


def require_two_weighed(unique: UniqueRows, weights: Array) -> None:
    """Refuse weights under which several points would be placed against a single one."""
    if len(unique.index) > 1 and np.ptp(unique.inverse[weights > 0]) == 0:
        raise InputError(
            "sample_weight must be above zero for at least two different rows. A weight under "
            f"{NEGLIGIBLE:g} of the largest counts as zero."
        )
