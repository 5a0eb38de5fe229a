"""PaCMAP's out-of-sample extension: new rows in a fixed map."""

from collections.abc import Callable

import numpy as np

from lowdim.core.types import Array
from lowdim.graph.edges import directed
from lowdim.layout.pacmap.descent import PaCMAPDescent
from lowdim.layout.pacmap.forces import NEAR, WIDTHS, PaCMAPForces
from lowdim.layout.pacmap.schedule import PaCMAPSchedule

# A row starts near its place, and only its own neighbours move it.
_SCHEDULE = PaCMAPSchedule(60, 0.2, has_shape=True)
_STARTS = 10  # nearest neighbours whose places are tried, which is all of the default number


def pacmap_transform(
    fixed: Array, indices: Array, weights: Array, build: Callable[..., PaCMAPDescent]
) -> Array:
    """Place new rows by their near pairs alone, among their neighbours in the map `fixed`.

    A row starts at the neighbour where its loss is least, since their mean may lie between two
    clusters, where nothing pulls. `build` is a back end's optimiser.
    """
    starts = fixed[indices[:, :_STARTS]]
    losses = np.where(indices[:, :_STARTS] < 0, np.inf, 0.0)
    for tails, counts in zip(indices.T, weights.T, strict=True):
        q = 1 + np.square(starts - fixed[tails, None]).sum(axis=2)
        losses += counts[:, None] * q / (WIDTHS[NEAR] + q)
    initial = starts[np.arange(len(starts)), losses.argmin(axis=1)]
    near = directed(indices, weights, len(fixed))
    optimizer = build(near, initial, PaCMAPForces(), _SCHEDULE, seed=0, fixed=fixed)
    for iteration in range(_SCHEDULE.n_iter):
        optimizer.step(iteration)
    return optimizer.coordinates()
