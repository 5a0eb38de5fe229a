"""The directions in which a sample of rows varies most."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from lowdim.core.sampling import evenly
from lowdim.core.types import Array


def principal_axes(
    sample: Array, count: int, rng: np.random.Generator, is_rough: bool = False
) -> Array:
    """Orthonormal columns, fewer if the sample is smaller. Rough ones span about the same space."""
    sample = clip_outliers(sample)
    sample /= np.abs(sample).max() or 1
    effort = {"n_iter": 1, "n_oversamples": 0} if is_rough else {"n_iter": 3}
    axes = randomized_svd(
        sample, count, power_iteration_normalizer="LU", random_state=rng.integers(2**31), **effort
    )[2]
    return np.ascontiguousarray(axes.T)


def clip_outliers(rows: Array) -> Array:
    """Centred rows, with far outliers drawn in, so that they set neither axes nor scale."""
    rows = rows - np.median(rows[evenly(64, len(rows))], axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    limit = 4 * np.quantile(lengths, 0.9)
    far = np.flatnonzero(lengths > (limit or np.inf))
    rows[far] *= (limit / lengths[far])[:, None]
    return rows - rows.mean(axis=0)
