"""Supervised UMAP's affinities: an edge weakens as the targets at its ends differ."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from scipy.special import gammaln

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import heads_of, symmetrized, with_weights

_APART = 5.0  # at equal weights, an edge between classes keeps e⁻⁵ of itself, as in umap-learn
_MOST_ODDS = 2.0  # beyond, each point would keep only the one neighbour whose target is nearest
_SAMPLED_PAIRS = 4096  # for the median distance between targets, which only sets a scale
_LEAST_WEIGHT = 1e-6  # so that an edge stays an edge
_COUNT_STEPS = 1 << 16  # counts that span more are summed in runs, each by its middle step

ON_A_LINE = ("ordinal", "count")


@dataclass(frozen=True)
class Targets:
    """Each point's class or quantities, with the way to measure distances between them."""

    values: Array  # a row for each point, with NaN where its target is not known
    # "categorical" for the numbers of classes, "manhattan" or "euclidean" for quantities, and
    # "ordinal" or "count" for places on a line, in the unit that `on_a_line` gives
    metric: str

    def distances(self, first: Array, second: Array) -> Array:
        """The distances between pairs of points' targets: 0 or 1 for classes, NaN if unknown."""
        differences = np.abs(self.values[first] - self.values[second])
        if self.metric == "categorical":
            return np.sign(differences[:, 0])
        return np.linalg.norm(differences, 2 if self.metric == "euclidean" else 1, axis=1)

    def typical_distance(self) -> float:
        """The median distance between targets, over random pairs of points whose targets differ."""
        if self.metric in ON_A_LINE:
            return 1.0
        known = np.flatnonzero(~np.isnan(self.values[:, 0]))
        distances = self.distances(*np.random.default_rng(0).choice(known, (2, _SAMPLED_PAIRS)))
        return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def on_a_line(values: Array, metric: str) -> Array:
    """Known ranks or counts as places from 0 to 2, whose differences are umap-learn's distances.

    The step from a count k to the next is −log P(k), under a Poisson law with the counts' mean.
    """
    if not len(values) or values.min() == values.max():
        return np.zeros(len(values))
    if metric == "count":
        knots = np.union1d(values, np.linspace(values.min(), values.max(), _COUNT_STEPS).round())
        middles, mean = (knots[:-1] + knots[1:] - 1) / 2, values.mean()
        steps = np.diff(knots) * (mean - middles * np.log(mean) + gammaln(middles + 1))
        values = np.r_[0, np.cumsum(steps)][np.searchsorted(knots, values)]
    values = values / np.abs(values).max()  # so that the range cannot overflow
    return 2 * (values - values.min()) / np.ptp(values)


@singledispatch
def supervised(graph: Sparse, targets: Targets, weight: float) -> Sparse:
    """Weaken edges by their targets' distance, then rescale so each point's strongest is 1.

    An edge between two unknown targets stays as it is, so a few labels disturb only their rows.
    """
    heads, odds = heads_of(graph), min(weight / max(1 - weight, 1e-9), _MOST_ODDS)
    distances = targets.distances(heads, graph.indices) / targets.typical_distance()
    logs = np.log(graph.data) - np.where(
        np.isnan(distances), min(odds, 1), _APART * odds * distances
    )
    strongest = np.full(graph.shape[0], -np.inf)
    np.maximum.at(strongest, heads, logs)
    scaled = np.exp(logs - strongest[heads]).clip(min=_LEAST_WEIGHT)
    is_unknown = np.isnan(targets.values[:, 0])
    stays = is_unknown[heads] & is_unknown[graph.indices]
    changed = symmetrized(with_weights(graph, (scaled * ~stays).astype(np.float32)), 1.0, -1.0)
    return changed + with_weights(graph, graph.data * stays) if stays.any() else changed
