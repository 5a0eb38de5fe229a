"""Samples of rows, as their numbers in ascending order."""

import numpy as np

from lowdim.core.types import Array


def draw(count: int, size: int, source: int | list[int] | np.random.Generator) -> Array:
    """A random sample of `count` among `size` rows, or all. `source` is a seed or a generator."""
    if count >= size:
        return np.arange(size)
    return np.sort(np.random.default_rng(source).choice(size, count, replace=False))


def evenly(most: int, size: int) -> Array:
    """An evenly spaced sample of at most `most` among `size` rows."""
    return np.arange(0, size, size // most + 1)
