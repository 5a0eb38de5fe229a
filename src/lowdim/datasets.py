"""Curved surfaces in three dimensions, each with the flat coordinates that a map should find."""

from typing import Any

import numpy as np
from sklearn.datasets import make_s_curve, make_swiss_roll

from lowdim.core import parameters
from lowdim.core.types import Array

__all__ = ["fishbowl", "s_curve", "swiss_roll"]

_OVERSAMPLING = 4  # an uneven roll is thinned from so many times its rows
_DISC_RADIUS = 4  # a wider disc covers more of the sphere, and crowds its rim more


def swiss_roll(
    n_samples: int = 1500,
    *,
    noise: float = 0.0,
    hole: bool = False,
    uneven: bool = False,
    random_state: Any = 0,
) -> tuple[Array, Array]:
    """Sample scikit-learn's Swiss roll, a rolled-up rectangle.

    Parameters
    ----------
    n_samples : int, default=1500
        The number of rows.
    noise : float, default=0.0
        The standard deviation of the Gaussian noise that is added to X.
    hole : bool, default=False
        Cut out the middle of the rectangle.
    uneven : bool, default=False
        Thin the rows in three bands along the roll, to a third.
    random_state : int, NumPy generator or None, default=0
        The seed of the rows and their noise.

    Returns
    -------
    X : ndarray of shape (n_samples, 3)
        The rows on the surface.
    truth : ndarray of shape (n_samples, 2)
        The length along the roll, and the height.

    References
    ----------
    J. B. Tenenbaum, V. de Silva and J. C. Langford (2000). A global geometric framework for
    nonlinear dimensionality reduction. Science 290, 2319-2323.

    Examples
    --------
    >>> X, truth = swiss_roll(100)
    >>> X.shape, truth.shape
    ((100, 3), (100, 2))
    """
    size, noise, seed = _check(n_samples, noise, random_state)
    hole, uneven = parameters.flag("hole", hole), parameters.flag("uneven", uneven)
    drawn = _OVERSAMPLING * size if uneven else size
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
    """Sample scikit-learn's S-curve, a rectangle bent into an S.

    Parameters
    ----------
    n_samples : int, default=1500
        The number of rows.
    noise : float, default=0.0
        The standard deviation of the Gaussian noise that is added to X.
    random_state : int, NumPy generator or None, default=0
        The seed of the rows and their noise.

    Returns
    -------
    X : ndarray of shape (n_samples, 3)
        The rows on the surface.
    truth : ndarray of shape (n_samples, 2)
        The length along the curve, and the height.

    Examples
    --------
    >>> X, truth = s_curve(100)
    >>> X.shape, truth.shape
    ((100, 3), (100, 2))
    """
    size, noise, seed = _check(n_samples, noise, random_state)
    X, length = make_s_curve(size, noise=noise, random_state=seed)
    return X, np.c_[length, make_s_curve(size, random_state=seed)[0][:, 1]]


def fishbowl(
    n_samples: int = 2000, *, noise: float = 0.0, random_state: Any = 0
) -> tuple[Array, Array]:
    """Sample a disc evenly, and project it stereographically onto most of the unit sphere.

    The projection keeps angles but crowds the rim, so it takes conformal Isomap to undo it.

    Parameters
    ----------
    n_samples : int, default=2000
        The number of rows.
    noise : float, default=0.0
        The standard deviation of the Gaussian noise that is added to X.
    random_state : int, NumPy generator or None, default=0
        The seed of the rows and their noise.

    Returns
    -------
    X : ndarray of shape (n_samples, 3)
        The rows on the surface.
    truth : ndarray of shape (n_samples, 2)
        The position in the disc.

    References
    ----------
    V. de Silva and J. B. Tenenbaum (2003). Global versus local methods in nonlinear
    dimensionality reduction. Advances in Neural Information Processing Systems 15.

    Examples
    --------
    >>> X, truth = fishbowl(100)
    >>> X.shape, truth.shape
    ((100, 3), (100, 2))
    """
    size, noise, seed = _check(n_samples, noise, random_state)
    rng = np.random.default_rng(seed)
    radius, angle = _DISC_RADIUS * np.sqrt(rng.random(size)), 2 * np.pi * rng.random(size)
    disc = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    X = np.c_[2 * disc, radius**2 - 1] / (radius**2 + 1)[:, None]
    return X + noise * rng.standard_normal(X.shape), disc


def _check(n_samples: Any, noise: Any, random_state: Any) -> tuple[int, float, int]:
    size = parameters.integer("n_samples", n_samples)
    return size, parameters.number("noise", noise), parameters.seed(random_state)
