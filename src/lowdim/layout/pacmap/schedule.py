"""PaCMAP's schedule: three phases, which go from the large shape of the map to its details."""

from dataclasses import dataclass, replace

import numpy as np

from lowdim.core.types import Array
from lowdim.layout.initialization import Initialization
from lowdim.layout.pacmap.forces import PaCMAPForces

# The weight of a new force in Adam's first moment, as in the paper. UMAP's shorter memory would
# leave the clusters too close, since they move apart slowly.
MEAN_WEIGHT = 0.1
# LocalMAP takes the paper's iterations, since it gains from every draw of its far pairs. Plain
# PaCMAP reaches the scores of the paper's 450 sooner.
ITERATIONS, LOCAL_ITERATIONS = 250, 450
_PHASE_SHARE = 2 / 9  # of the iterations, in each of the first two phases: the paper's 100 of 450
# The paper's weights of the near, mid-near and far pairs
_FIRST_WEIGHTS, _SECOND_WEIGHTS, _THIRD_WEIGHTS = (2, 1000, -1), (3, 3, -1), (1, 0, -1)
_REDRAW_EVERY = 10  # iterations, as in LocalMAP

_INIT_SPREAD = 5  # several first steps wide, so that those do not erase the initialisation
# The third phase loosens the pull, and long steps would then tear thin branches. The paper's are
# short there too, since its Adam remembers the first phase's forces. LocalMAP means to cut.
_THIRD_SLOWDOWN = 10
_COOLING_SHARE = 0.3  # of the iterations, over which the steps fall to zero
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
    slowdown: float = 1.0  # of the third phase's steps

    @property
    def phase_length(self) -> int:
        """The iterations in each of the first two phases."""
        return 0 if self.has_shape else round(_PHASE_SHARE * self.n_iter)

    def prepare(self, init: Initialization, forces: PaCMAPForces) -> tuple[Array, "PaCMAPSchedule"]:
        """The initial coordinates, and this schedule with all that depends on them filled in."""
        if init.edge_length is not None:
            size = np.clip(_SHEET_EDGE_LENGTH / init.edge_length, *_SHEET_SPREADS)
            return init.coordinates * size, replace(self, has_shape=True, slowdown=_SHEET_SLOWDOWN)
        size = 1 if init.name == "given" else _INIT_SPREAD
        slowdown = 1 if forces.local_radius else _THIRD_SLOWDOWN
        return init.coordinates * size, replace(self, slowdown=slowdown)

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
        rate = self.learning_rate * min((1 - iteration / self.n_iter) / _COOLING_SHARE, 1)
        return rate if iteration < 2 * self.phase_length else rate / self.slowdown
