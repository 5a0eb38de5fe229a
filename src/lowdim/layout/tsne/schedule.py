"""t-SNE's schedule: early exaggeration, momentum, gains, the learning rate and when to stop."""

from dataclasses import dataclass, replace

from lowdim.core.types import Array
from lowdim.layout.initialization import Initialization
from lowdim.layout.tsne.forces import TSNEForces

# Rules that switch at a number of points
EXACT_REPULSION_UP_TO = 500  # all pairs of so few are cheap, and spare Barnes–Hut's error
FFT_NODES_PER_POINT = 10  # on a larger grid, the FFT costs more than Barnes–Hut
ASKED_FFT_NODES, ASKED_FFT_FACTOR = 1 << 18, 10  # the wider limits under method="fft"
LAZY_ABOVE = 5000  # forces that change slowly are then kept for some iterations
_LEAST_RATE = 50.0  # scikit-learn's floor, which holds up to 2,400 points by default
_POINTS_PER_RATE = 4  # scikit-learn's rate is n / exaggeration / 4

WEAK_SHARE = 0.1  # of the weight; the lightest edges that have so much are two thirds of all
WEAK_EVERY = 9  # iterations; odd, since points near rest swing with a period of two
REPEL_EVERY = 2  # iterations; at 3, the lag slows the map's expansion enough to lose neighbours
_FULL_EXAGGERATION = 90  # iterations, about half of the default early phase
CHECK_EVERY = 50  # iterations between two looks at the divergence, as in scikit-learn
CHECKS = 3  # within the patience for progress, if that allows looking less often
LONGEST_STEP = 5.0  # along each axis, so that one large gradient cannot fling a point far
GAIN_RISE, GAIN_FALL = 0.2, 0.8  # as in scikit-learn: added while going downhill, else a factor
_RESUMED_RUN = 80  # iterations, in which a tenth more points settle
_INIT_SPREAD = 1e-4  # as in scikit-learn
# A curve that has to grow buckles and breaks, so an unfolded one starts at about its final size.
SHEET_EDGE = 2.0  # the mean length of a strong edge


@dataclass(frozen=True)
class TSNESchedule:
    """The two phases of t-SNE's descent. Its fields but `fades` come from `TSNE`'s parameters."""

    n_iter: int
    early_exaggeration: float
    learning_rate: float | None  # None follows the size and the exaggeration
    momentum: float
    final_momentum: float
    momentum_switch_iter: int
    min_gain: float
    min_grad_norm: float
    n_iter_without_progress: int
    fades: bool = True  # whether exaggeration ends gradually
    final_exaggeration: float = 1.0

    swelling = 0.25

    def prepare(self, init: Initialization, forces: TSNEForces) -> tuple[Array, "TSNESchedule"]:
        """The initial coordinates, and the schedule that suits them."""
        if init.edge_length:
            return init.coordinates * (SHEET_EDGE / init.edge_length), self
        # Random starts serve to expose a map's accidents, which fading would make more alike.
        schedule = replace(self, fades=init.name != "random")
        return init.coordinates * (1 if init.name == "given" else _INIT_SPREAD), schedule

    def resumed(self, n_points: int, effort: float) -> "TSNESchedule":
        """Some iterations of the second phase."""
        return replace(self, n_iter=round(_RESUMED_RUN * effort), momentum_switch_iter=0)

    def abridged(self) -> "TSNESchedule":
        """This schedule, cut short after the exaggeration."""
        return replace(self, n_iter=min(self.n_iter, self.momentum_switch_iter + _RESUMED_RUN))

    def exaggeration(self, iteration: int) -> float:
        """The factor on the attraction. It holds at first, and then fades by equal ratios.

        Let go at once, the map bursts open, and points are caught among the wrong neighbours.
        """
        if iteration >= self.momentum_switch_iter:
            return self.final_exaggeration
        fading = max(self.momentum_switch_iter - _FULL_EXAGGERATION, 1) if self.fades else 1
        left = min((self.momentum_switch_iter - iteration) / fading, 1)
        return float(self.early_exaggeration**left * self.final_exaggeration ** (1 - left))

    def rates(self, n_points: int) -> tuple[float, float]:
        """The first and the final learning rate.

        Without exaggeration longer steps are stable, but only a large map needs them to unfold.
        """
        early = max(n_points / self.early_exaggeration / _POINTS_PER_RATE, _LEAST_RATE)
        stable = n_points / self.final_exaggeration / _POINTS_PER_RATE
        late = max(min(early**3 / _LEAST_RATE**2, stable), _LEAST_RATE)
        return self.learning_rate or early, self.learning_rate or late

    def rate(self, n_points: int, iteration: int) -> float:
        """One iteration's learning rate, which rises as the exaggeration falls."""
        early, late = self.rates(n_points)
        if late <= early:
            return early if iteration < self.momentum_switch_iter else late
        return min(early * (self.early_exaggeration / self.exaggeration(iteration)), late)
