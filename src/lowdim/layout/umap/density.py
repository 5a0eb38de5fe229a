"""densMAP's term on every back end: the correlation of the points' radii in the data and the map.

A point's radius in the map is r = ln(Σ φ s / Σ φ), over its edges' squared lengths s and
similarities φ. The layout gains `weight` × Σ μ × Σ r R / (n √(var r + `variance_shift`)), where μ
are the affinities and R the standardised radii in the data.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lowdim.core.types import Array

LEAST_MEAN_SQUARE = 1e-8  # added before the logarithm, as in umap-learn
# The most that an edge adds to a force, for each unit of its weight. umap-learn clips at 4, at
# each of an edge's two visits.
MOST_FORCE = 8.0
_LEAST_LOG_SPREAD = 1e-3  # radii that differ by less are equal but for round-off
_LEAST_VARIANCE = 1e-6  # the same in the map, where the shift may be 0


@dataclass(frozen=True)
class DensityTerm:
    """densMAP's settings, with the radii that the map is to follow."""

    weight: float
    share: float  # of the epochs, at the end, in which it acts
    variance_shift: float
    radii: Array  # each point's in the data, or NaN if it has none

    def acts_in(self, epoch: int, n_epochs: int) -> bool:
        """Whether the term is on in an epoch, counted from 0."""
        return self.weight > 0 and (epoch + 1) / n_epochs > 1 - self.share

    def standardized(self) -> Array:
        """The radii with a mean of 0 and a variance of 1, and 0 for a point that has none."""
        known, out = ~np.isnan(self.radii), np.zeros(len(self.radii))
        if known.any():
            radii = self.radii[known]
            out[known] = (radii - radii.mean()) / max(radii.std(), _LEAST_LOG_SPREAD)
        return out


class RadiusSums(NamedTuple):
    """Sums over the points that have a radius r in the map."""

    n_points: float
    radii: float
    squares: float
    products: float  # of r and R


class Correlation(NamedTuple):
    """The radii's correlation. Its derivative by a point's r is gain (R − slope (r − mean))."""

    value: float
    gain: float
    slope: float
    mean: float

    @classmethod
    def from_sums(cls, sums: RadiusSums, variance_shift: float) -> "Correlation":
        count = max(sums.n_points, 1)
        mean, covariance = sums.radii / count, sums.products / count
        variance = max(sums.squares / count - mean**2 + variance_shift, _LEAST_VARIANCE)
        deviation = variance**0.5
        return cls(covariance / deviation, 1 / (count * deviation), covariance / variance, mean)
