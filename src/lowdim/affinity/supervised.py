"""Supervised UMAP's affinities: an edge weakens as the targets at its ends differ."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array, Sparse
from lowdim.graph.edges import heads_of, symmetrized, with_weights

_APART = 5.0  # at equal weights, an edge between classes keeps e⁻⁵ of itself, as in umap-learn
_MOST_ODDS = 2.0  # beyond, each point would keep only the one neighbour whose target is nearest


@dataclass(frozen=True)
class Targets:
    values: Array  # a row for each point, with NaN where its target is not known
    order: int  # of the norm between two rows, or 0 if they hold the numbers of classes

    @property
    def metric(self) -> str:
        return ("categorical", "manhattan", "euclidean")[self.order]

    def gaps(self, first: Array, second: Array) -> Array:
        differences = np.abs(self.values[first] - self.values[second])
        if self.order == 0:
            return np.sign(differences[:, 0])
        return np.linalg.norm(differences, self.order, axis=1)

    def typical_gap(self) -> float:
        """The median over random pairs of points that differ."""
        known = np.flatnonzero(~np.isnan(self.values[:, 0]))
        gaps = self.gaps(*np.random.default_rng(0).choice(known, (2, 4096)))
        return float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0


def supervised(graph: Sparse, targets: Targets, weight: float) -> Sparse:
    """Weaken edges, and then scale each point's so that its strongest is again certain."""
    heads, odds = heads_of(graph), min(weight / max(1 - weight, 1e-9), _MOST_ODDS)
    gaps = targets.gaps(heads, graph.indices) / targets.typical_gap()
    logs = np.log(graph.data) - np.where(np.isnan(gaps), min(odds, 1), _APART * odds * gaps)
    strongest = np.full(graph.shape[0], -np.inf)
    np.maximum.at(strongest, heads, logs)
    scaled = np.exp(logs - strongest[heads]).clip(min=1e-6)  # an edge stays an edge
    return symmetrized(with_weights(graph, scaled.astype(np.float32)), 1.0, -1.0)
