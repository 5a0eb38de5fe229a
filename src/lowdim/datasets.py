"""Curved surfaces in three dimensions, each with the flat coordinates that a map should find.

Every function returns `(X, truth)`, of shapes (n_samples, 3) and (n_samples, 2). `noise` is the
standard deviation of the Gaussian noise added to X.
"""

from typing import Any

import numpy as np
from sklearn.datasets import make_s_curve, make_swiss_roll

from lowdim.core import parameters
from lowdim.core.types import Array

__all__ = ["fishbowl", "s_curve", "swiss_roll"]


def swiss_roll(
    n_samples: int = 1500,
    *,
    noise: float = 0.0,
    hole: bool = False,
    uneven: bool = False,
    random_state: Any = 0,
) -> tuple[Array, Array]:
    """scikit-learn's rolled-up rectangle. The truth is the length along the roll, and the height.

    `hole` cuts out its middle. `uneven` thins the rows in three bands along it, to a third.
    """
    size, noise, seed = _check(n_samples, noise, random_state)
    hole, uneven = parameters.flag("hole", hole), parameters.flag("uneven", uneven)
    drawn = 4 * size if uneven else size
    X, angle = make_swiss_roll(drawn, noise=noise, hole=hole, random_state=seed)
    height = make_swiss_roll(drawn, hole=hole, random_state=seed)[0][:, 1]
    truth = np.c_[(angle * np.hypot(angle, 1) + np.arcsinh(angle)) / 2, height]
    if uneven:
        density = 2 + np.sin(2 * angle)
        kept = np.random.default_rng(seed).choice(drawn, size, False, density / density.sum())
        X, truth = X[kept], truth[kept]
    return X, truth


def s_curve(
    n_samples: int = 1500, *, noise: float = 0.0, random_state: Any = 0
) -> tuple[Array, Array]:
    """scikit-learn's rectangle bent into an S. The truth is the length along it, and the height."""
    size, noise, seed = _check(n_samples, noise, random_state)
    X, length = make_s_curve(size, noise=noise, random_state=seed)
    return X, np.c_[length, make_s_curve(size, random_state=seed)[0][:, 1]]


def fishbowl(
    n_samples: int = 2000, *, noise: float = 0.0, random_state: Any = 0
) -> tuple[Array, Array]:
    """An evenly sampled disc, projected stereographically onto most of the unit sphere.

    The projection keeps angles but crowds the rim, so it takes conformal Isomap to undo it.
    """
    size, noise, seed = _check(n_samples, noise, random_state)
    rng = np.random.default_rng(seed)
    radius, angle = 4 * np.sqrt(rng.random(size)), 2 * np.pi * rng.random(size)
    disc = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    X = np.c_[2 * disc, radius**2 - 1] / (radius**2 + 1)[:, None]
    return X + noise * rng.standard_normal(X.shape), disc


def _check(n_samples: Any, noise: Any, random_state: Any) -> tuple[int, float, int]:
    size = parameters.integer("n_samples", n_samples)
    return size, parameters.number("noise", noise), parameters.seed(random_state)
