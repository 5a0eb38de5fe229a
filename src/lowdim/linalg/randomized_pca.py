"""Randomised PCA: the directions in which a sample of rows varies most."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from lowdim.core.sampling import evenly
from lowdim.core.types import Array

_POWER_ITERATIONS = 3  # each sharpens the axes, for two more passes over the sample
_ROUGH_POWER_ITERATIONS = 1  # for callers that need only the space that the axes span
_MEDIAN_SAMPLE = 64  # rows whose median is the centre from which outliers are judged
# An outlier lies this many times farther out than this quantile of the rows.
_OUTLIER_FACTOR = 4
_OUTLIER_QUANTILE = 0.9


def principal_axes(
    sample: Array, count: int, rng: np.random.Generator, is_rough: bool = False
) -> Array:
    """The leading principal axes as orthonormal columns: `count`, or fewer for a small sample.

    Rough ones cost less, and span about the same space.
    """
    sample = clip_outliers(sample)
    sample /= np.abs(sample).max() or 1
    options = (
        {"n_iter": _ROUGH_POWER_ITERATIONS, "n_oversamples": 0}
        if is_rough
        else {"n_iter": _POWER_ITERATIONS}
    )
    axes = randomized_svd(
        sample, count, power_iteration_normalizer="LU", random_state=rng.integers(2**31), **options
    )[2]
    return np.ascontiguousarray(axes.T)


def clip_outliers(rows: Array) -> Array:
    """Centred rows, with far outliers drawn in, so that they set neither axes nor scale."""
    rows = rows - np.median(rows[evenly(_MEDIAN_SAMPLE, len(rows))], axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    limit = _OUTLIER_FACTOR * np.quantile(lengths, _OUTLIER_QUANTILE)
    far = np.flatnonzero(lengths > (limit or np.inf))
    rows[far] *= (limit / lengths[far])[:, None]
    return rows - rows.mean(axis=0)
