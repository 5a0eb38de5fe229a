"""UMAP's schedule: the size of the initial map, the number of epochs, and the step in each."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array
from lowdim.layout.initialization import Initialization
from lowdim.layout.umap.forces import UMAPForces

# Rules that switch at a number of points
_LONG_RUN_UP_TO = 10_000  # umap-learn's rule: a small map can afford more epochs
_LONG_RUN, _SHORT_RUN = 500, 200  # epochs
_DENSITY_RUN = 200  # epochs more for densMAP, as in umap-learn
# In a larger graph a cluster is more hops wide, and moves as a whole only by longer steps.
_LONGER_STEPS_FROM = 100_000
_LONGEST_STEPS = 10  # times the usual step, which a million points reach

# A map that grows takes this share of the epochs, with short steps. Its push starts near the mean
# of a fit's last fifth: a stronger one scatters small groups, and a weaker one thins branches.
_RESUMED_SHARE, _RESUMED_RATE, _RESUMED_PUSH = 0.125, 0.03, 1.25

_INIT_SPREAD = 5  # about that of a finished map in two dimensions
_SHARE_POWER = 1.5  # how fast the spread and the step shrink with more dimensions
_LEAST_SHARE = 0.25  # of both, which holds from six dimensions on
# A flat sheet needs only local moves. It tears if stretched or shaken, and buckles if squeezed.
_SHEET_EDGE_LENGTH = 0.22  # the mean that the sheet is scaled to, in units of `spread`
_SHEET_SPREADS = 2, 50  # the least and the most spread that this scaling may give
_SHEET_SLOWDOWN = 10  # divides the learning rate

_FIRST_STEP = 2  # in units of the learning rate; the mean over the epochs is then 2/3
# The push, as a share of the usual one. A weak one puts little tension on thin branches, which it
# would otherwise tear. Once the steps are too short to move a whole branch, a strong one spreads
# the points along it, into any narrow gap.
_FIRST_PUSH, _LAST_PUSH = 0.75, 2.5
_PUSH_POWER = 5  # of the share of the epochs that have run, so that the rise comes late
# UMAP's pull fades with an edge's length, so a branch that starts on the wrong side of another
# stays there. At first, strong edges are therefore springs too.
_FIRST_SPRING = 0.2  # about a third of the pull at a length of 1
_SPRING_SHARE = 1 / 6  # of the epochs, over which it fades


@dataclass(frozen=True)
class UMAPSchedule:
    """How long UMAP's optimiser runs, and how far it steps."""

    n_epochs: int | None = None  # None follows the number of points
    learning_rate: float = 1.0
    untangles: bool = False  # whether the first epochs have springs
    first_push: float = _FIRST_PUSH

    swelling = 0.0

    @property
    def n_iter(self) -> int:
        assert self.n_epochs is not None, "`prepare` chooses it"
        return self.n_epochs

    def prepare(self, init: Initialization, forces: UMAPForces) -> tuple[Array, "UMAPSchedule"]:
        """The initial coordinates, and this schedule with all that depends on them filled in."""
        coordinates, learning_rate = scale_init(init, forces.spread, self.learning_rate)
        automatic = _automatic_epochs(len(coordinates)) + (_DENSITY_RUN if forces.density else 0)
        n_epochs = automatic if self.n_epochs is None else self.n_epochs
        untangles = init.name != "given" and init.edge_length is None
        return coordinates, UMAPSchedule(n_epochs, learning_rate, untangles, self.first_push)

    def resumed(self, n_points: int, effort: float) -> "UMAPSchedule":
        """The end of a fit again, in few epochs."""
        n_epochs = round(_RESUMED_SHARE * effort * _automatic_epochs(n_points))
        return UMAPSchedule(n_epochs, self.learning_rate * _RESUMED_RATE, first_push=_RESUMED_PUSH)

    def abridged(self) -> "UMAPSchedule":
        """This schedule, with no more epochs than a large map gets."""
        return UMAPSchedule(min(self.n_epochs or _SHORT_RUN, _SHORT_RUN), self.learning_rate)

    def push(self, epoch: int) -> float:
        """The factor on every negative's push."""
        return (
            self.first_push + (_LAST_PUSH - self.first_push) * (epoch / self.n_iter) ** _PUSH_POWER
        )

    def spring(self, epoch: int) -> float:
        """The stiffness that an edge of weight 1 gains. It goes with the weight's square."""
        return self.untangles * _FIRST_SPRING * max(1 - epoch / self.n_iter / _SPRING_SHARE, 0)

    def rate(self, epoch: int) -> float:
        """The step's length. Long ones sort out the clusters, and short ones their insides."""
        return _FIRST_STEP * self.learning_rate * (1 - epoch / self.n_iter) ** 2


def _automatic_epochs(n_points: int) -> int:
    return _LONG_RUN if n_points <= _LONG_RUN_UP_TO else _SHORT_RUN


def scale_init(init: Initialization, spread: float, learning_rate: float) -> tuple[Array, float]:
    """An initialisation at about the size that the map will have, and the rate that suits it."""
    if init.name == "given":
        return init.coordinates, learning_rate
    if init.edge_length is not None:
        size = np.clip(_SHEET_EDGE_LENGTH / init.edge_length, *_SHEET_SPREADS) * spread
        return init.coordinates * size, learning_rate / _SHEET_SLOWDOWN
    # With more axes a map is smaller along each, and clusters pass each other without long
    # steps, which would only fling the small ones outward.
    n_points, n_components = init.coordinates.shape
    share = float(np.clip((2 / n_components) ** _SHARE_POWER, _LEAST_SHARE, 1))
    share = 1 if init.name == "random" else share
    # A wider initialisation keeps longer steps from shaking the clusters out of their order.
    lr_scale = float(np.clip(n_points / _LONGER_STEPS_FROM, 1, _LONGEST_STEPS))
    coordinates = init.coordinates * _INIT_SPREAD * share * lr_scale**0.5 * spread
    return coordinates, learning_rate * share * lr_scale
