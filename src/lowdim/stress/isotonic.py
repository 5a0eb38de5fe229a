"""Kruskal's disparities: the distances nearest to a map's that keep the data's order."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist, squareform

from lowdim.core.types import Array

_TIE = 1e-12  # dissimilarities that differ by a smaller share are equal but for round-off
_MOST_KNOTS = 512  # of the curve that a model keeps for new rows, which bounds its size
_HEAPED = 0.05  # a pair is heaped if the map gives it less than this share of its distance
_MOST_HEAPED = 0.05  # the share of heaped pairs above which a map is degenerate


class Disparities:
    """The isotonic regression of a map's distances on the data's dissimilarities.

    Ties are free: equal dissimilarities may get different disparities.
    """

    def __init__(self, distances: Array, masses: Array, weights: Array | None) -> None:
        values = squareform(distances, checks=False).astype(np.float64)
        pair_weights = np.outer(masses, masses) * (1 if weights is None else weights)
        pair_weights = squareform(pair_weights, checks=False)
        known = np.flatnonzero(pair_weights)
        self.order = known[np.argsort(values[known], kind="stable")]
        self.values, self.weights = values[self.order], pair_weights[self.order]
        rises = np.r_[True, np.diff(self.values) > _TIE * self.values[1:]]
        self.tied = np.flatnonzero(~(rises & np.r_[rises[1:], True]))
        self.tie_numbers = np.cumsum(rises)[self.tied]
        self.size = self.weights @ self.values**2

    def fit(self, Y: Array, out: Array) -> None:
        """Write the disparities, as large as the data's distances, so the map cannot shrink."""
        disparities = self.regress(Y)[1]
        flat = np.zeros(len(Y) * (len(Y) - 1) // 2)
        flat[self.order] = disparities * np.sqrt(self.size / ((self.weights @ disparities**2) or 1))
        out[:] = squareform(flat)

    def regress(self, Y: Array) -> tuple[Array, Array]:
        """The map's distances and their isotonic regression, in the order of `values`."""
        distances = pdist(Y)[self.order]
        if len(self.tied):  # within a tie the map's own order is best
            keys = self.tie_numbers + distances[self.tied] / (2 * distances.max() or 1)
            moved = self.tied[np.argsort(keys, kind="stable")]
            for array in distances, self.order, self.weights:
                array[self.tied] = array[moved]
        return distances, isotonic_regression(distances, weights=self.weights).x

    def stress_1(self, Y: Array) -> float:
        """Kruskal's stress-1 of the map Y."""
        distances, disparities = self.regress(Y)
        misfit = self.weights @ (distances - disparities) ** 2
        return float(np.sqrt(misfit / ((self.weights @ distances**2) or 1)))

    def curve(self, Y: Array) -> tuple[Array, Array]:
        """Knots of the curve from dissimilarity to disparity. Past the last it is proportional."""
        disparities = self.regress(Y)[1]
        values, first, counts = np.unique(self.values, return_index=True, return_counts=True)
        means = np.add.reduceat(disparities, first) / counts
        knots = np.linspace(0, len(values) - 1, min(len(values), _MOST_KNOTS)).astype(int)
        return np.r_[0, values[knots], 1e30 * values[-1]], np.r_[0, means[knots], 1e30 * means[-1]]

    def is_degenerate(self, Y: Array) -> bool:
        """Whether the map keeps the order by heaping distinct points on one another."""
        distances = self.regress(Y)[0]
        is_heaped = distances * self.values.mean() < _HEAPED * self.values * distances.mean()
        return bool(is_heaped.mean() > _MOST_HEAPED)
