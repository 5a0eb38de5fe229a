"""PaCMAP's schedule: three phases, which go from the large shape of the map to its details."""

from dataclasses import dataclass

import numpy as np

from lowdim.core.types import Array
from lowdim.layout.initialization import Initialization
from lowdim.layout.pacmap.forces import PaCMAPForces

# The weights of a new force in Adam's two moments, as in the paper. Under UMAP's shorter memories
# clusters stay too close, thin branches tear, and the faintest push drives a stray off the map.
ADAM_WEIGHTS = 0.1, 0.001
_PHASE_SHARE = 2 / 9  # of the iterations, in each of the first two phases: the paper's 100 of 450
# The paper's weights of the near, mid-near and far pairs
_FIRST_WEIGHTS, _SECOND_WEIGHTS, _THIRD_WEIGHTS = (2, 1000, -1), (3, 3, -1), (1, 0, -1)
_REDRAW_EVERY = 10  # iterations, as in LocalMAP

_RESUMED_RUN, _RESUMED_SLOWDOWN = 60, 10  # iterations in which a tenth more points settle

_INIT_SPREAD = 5  # several first steps wide, so that those do not erase the initialisation
_COOLING_SHARE = 0.1  # of the iterations, over which the steps fall to zero
# A flat sheet needs only local moves. Mid-near pairs would fold it as it lies in the data.
_SHEET_EDGE_LENGTH = 0.3  # the mean that it is scaled to; it tears if stretched
_SHEET_SPREADS = 2, 1000  # the least and the most spread that this scaling may give
_SHEET_SLOWDOWN = 100


@dataclass(frozen=True)
class PaCMAPSchedule:
    """How long PaCMAP's optimiser runs, how far it steps, and how the pairs weigh meanwhile."""

    n_iter: int
    learning_rate: float = 1.0
    has_shape: bool = False  # whether the start has its large shape, so only the third phase runs

    swelling = 0.0

    @property
    def phase_length(self) -> int:
        """The iterations in each of the first two phases."""
        return 0 if self.has_shape else round(_PHASE_SHARE * self.n_iter)

    def prepare(self, init: Initialization, forces: PaCMAPForces) -> tuple[Array, "PaCMAPSchedule"]:
        """The initial coordinates, and this schedule with all that depends on them filled in."""
        if init.edge_length is not None:
            size = np.clip(_SHEET_EDGE_LENGTH / init.edge_length, *_SHEET_SPREADS)
            rate = self.learning_rate / _SHEET_SLOWDOWN
            return init.coordinates * size, PaCMAPSchedule(self.n_iter, rate, has_shape=True)
        return init.coordinates * (1 if init.name == "given" else _INIT_SPREAD), self

    def resumed(self, n_points: int, effort: float) -> "PaCMAPSchedule":
        """Some short steps of the third phase."""
        rate = self.learning_rate / _RESUMED_SLOWDOWN
        return PaCMAPSchedule(round(_RESUMED_RUN * effort), rate, has_shape=True)

    def abridged(self) -> "PaCMAPSchedule":
        """This schedule, whose cost already follows the number of points."""
        return self

    def weights(self, iteration: int) -> tuple[float, float, float]:
        """The weights of the near, mid-near and far pairs."""
        if iteration < self.phase_length:
            near, first, far = _FIRST_WEIGHTS
            return near, first + (_SECOND_WEIGHTS[1] - first) * iteration / self.phase_length, far
        return _SECOND_WEIGHTS if iteration < 2 * self.phase_length else _THIRD_WEIGHTS

    def is_local(self, iteration: int) -> bool:
        """Whether LocalMAP's changes apply."""
        return iteration > 2 * self.phase_length

    def redraws(self, iteration: int) -> bool:
        """Whether LocalMAP draws its far pairs anew after this iteration."""
        return self.is_local(iteration) and not iteration % _REDRAW_EVERY

    def rate(self, iteration: int) -> float:
        """The step's length."""
        return self.learning_rate * min((1 - iteration / self.n_iter) / _COOLING_SHARE, 1)
