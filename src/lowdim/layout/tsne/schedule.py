"""t-SNE's schedule: early exaggeration, momentum, gains, the learning rate and when to stop."""

from dataclasses import dataclass

from lowdim.core.types import Array
from lowdim.layout.initialization import Initialization
from lowdim.layout.tsne.forces import TSNEForces

# Rules that switch at a number of points
EXACT_REPULSION_UP_TO = 500  # all pairs of so few cost less than a tree
LAZY_EDGES_ABOVE = 5000  # from here on the pull takes long enough for weak edges to wait
_LEAST_RATE = 50.0  # scikit-learn's floor, which holds up to 2,400 points by default
_POINTS_A_RATE = 4  # n / exaggeration is stable for a gradient without its factor of 4

WEAK_EDGE = 0.3  # of their row's mean weight: over half the edges, with 4 % of the weight
WEAK_EVERY = 5  # iterations; odd, since points near rest swing with a period of two
CHECK_EVERY = 50  # iterations between two looks at the divergence, as in scikit-learn
LONGEST_STEP = 5.0  # as in FIt-SNE, so that no point is flung out of its cluster
GAIN_RISE, GAIN_FALL = 0.2, 0.8  # van der Maaten's: added while going downhill, or else a factor
_INIT_SPREAD = 1e-4  # so small that the first steps meet no repulsion


@dataclass(frozen=True)
class TSNESchedule:
    """The two phases of t-SNE's descent. The fields are the parameters of `lowdim.TSNE`."""

    n_iter: int
    early_exaggeration: float
    learning_rate: float | None  # None follows the size and the exaggeration
    momentum: float
    final_momentum: float
    momentum_switch_iter: int
    min_gain: float
    min_grad_norm: float
    n_iter_without_progress: int

    def start(self, init: Initialization, forces: TSNEForces) -> tuple[Array, "TSNESchedule"]:
        """The first coordinates, and this schedule."""
        return init.coordinates * (1 if init.name == "given" else _INIT_SPREAD), self

    def rate(self, n_points: int, is_early: bool) -> float:
        """The learning rate in one phase.

        Without exaggeration longer steps are stable, but only a large map needs them to unfold.
        """
        early = max(n_points / self.early_exaggeration / _POINTS_A_RATE, _LEAST_RATE)
        late = max(min(early**3 / _LEAST_RATE**2, n_points / _POINTS_A_RATE), early)
        return self.learning_rate or (early if is_early else late)
