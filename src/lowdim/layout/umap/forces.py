"""UMAP's forces: a pull along each edge, and a push from rows that are sampled at random."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import curve_fit

from lowdim.layout.umap.density import DensityTerm

# An epoch draws this many negatives for each unit of `negative_sample_rate`, whatever the degree.
DRAWS = 4
# Twice the push of UMAP's original sampler, where the scores of its maps are best: less loses
# neighbours, and more closes the gaps between clusters.
PUSH = 2.0
SOFTENING = 1e-3  # added to a negative's squared distance, as in umap-learn
PUSH_CAP = 0.03  # added again, it caps the push between near points at 4, as UMAP's clipping does
LEAST_SQUARE = 1e-9  # added to an edge's squared length, which the pull is divided by
_CURVE_END, _CURVE_SAMPLES = 3, 300  # where a and b are fitted, as in umap-learn


@dataclass(frozen=True)
class UMAPForces:
    """The gradient of a cross-entropy, under the similarity 1 / (1 + a d^(2b)) at distance d."""

    a: float
    b: float
    repulsion_strength: float = 1.0
    negative_sample_rate: int = 5
    spread: float = 1.0  # the map's unit of length
    density: DensityTerm | None = None  # densMAP's, in a fit

    @property
    def push_per_weight(self) -> float:
        """The weight of a point's negatives, for each unit of the weight of its edges."""
        return self.repulsion_strength * PUSH / DRAWS


def fit_curve(min_dist: float, spread: float) -> tuple[float, float]:
    """The a and b nearest to a similarity of 1 up to min_dist and exp(−excess/spread) beyond."""
    # In units of the spread, where the fit is well conditioned
    d = np.linspace(0, _CURVE_END, _CURVE_SAMPLES)
    wanted = np.exp(-np.maximum(d - min_dist / spread, 0))
    with np.errstate(divide="ignore"):
        (a, b), _ = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), d, wanted)
    return float(a / spread ** (2 * b)), float(b)
