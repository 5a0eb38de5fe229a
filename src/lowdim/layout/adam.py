"""Adam's step. Its second moment is one number a point, so that no axis is special."""

from typing import Any, NamedTuple

import numpy as np

from lowdim.core.types import Array
from lowdim.runtime.jit import inlined
from lowdim.runtime.simd.intrinsics import WIDTH
from lowdim.runtime.simd.vector import load, splat, sqrt, store

MEAN_WEIGHT = 0.5  # of a new force in the first moment: a short memory, since all points move
VARIANCE_WEIGHT = 0.1  # the same in the second moment
_WEIGHTS = MEAN_WEIGHT, VARIANCE_WEIGHT  # unless a method has its own


class AdamState(NamedTuple):
    """Adam's running moments, in slices of sixteen points."""

    mean: Array
    variance: Array


class AdamRates(NamedTuple):
    """One epoch's step length and the correction of the second moment's bias."""

    step: np.float32  # with the first moment's correction
    unbias: np.float32

    @classmethod
    def from_rate(
        cls, rate: float, epoch: int, weights: tuple[float, float] = _WEIGHTS
    ) -> "AdamRates":
        """The rates of an epoch, counted from 0, that has the learning rate `rate`."""
        first, second = (1 / (1 - (1 - w) ** (epoch + 1)) for w in weights)
        return cls(np.float32(rate * first), np.float32(second))


@inlined
def adam_step(
    axes: Any,
    heads: Array,
    slice_id: int,
    force: Array,
    state: AdamState,
    rates: AdamRates,
    weights: tuple[float, float] = _WEIGHTS,
) -> None:
    """Move one slice of `heads` along its `force`, and update its moments."""
    mean, variance = state
    mean_weight, variance_weight = weights
    at, squared = slice_id * len(axes) * WIDTH, splat(0)
    for axis in range(len(axes)):
        squared += load(force, axis * WIDTH) * load(force, axis * WIDTH)
    kept = (1 - variance_weight) * load(variance, slice_id * WIDTH)
    second = kept + variance_weight / len(axes) * squared + 1e-20
    store(variance, slice_id * WIDTH, second)
    stride = rates.step / sqrt(second * rates.unbias)
    for axis in range(len(axes)):
        old = (1 / mean_weight - 1) * load(mean, at + axis * WIDTH)
        first = mean_weight * (old + load(force, axis * WIDTH))
        store(mean, at + axis * WIDTH, first)
        store(heads, at + axis * WIDTH, load(heads, at + axis * WIDTH) + stride * first)
