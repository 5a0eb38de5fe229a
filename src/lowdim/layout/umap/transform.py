"""UMAP's out-of-sample extension: new rows in a fixed map."""

from collections.abc import Callable
from dataclasses import replace

from lowdim.core.types import Array
from lowdim.graph.edges import directed
from lowdim.layout.umap.descent import UMAPDescent
from lowdim.layout.umap.forces import UMAPForces
from lowdim.layout.umap.schedule import UMAPSchedule

_EPOCHS = 40  # a row starts near its place, and only its own neighbours move it
_SLOWDOWN = 4  # of the learning rate, as in umap-learn


def umap_transform(
    fixed: Array,
    indices: Array,
    weights: Array,
    forces: UMAPForces,
    schedule: UMAPSchedule,
    build: Callable[..., UMAPDescent],
) -> Array:
    """Place new rows by their affinities to their neighbours in the map `fixed`.

    The neighbours' mean may lie between two clusters, so their pull then moves each row into
    one. Random pushes would add only noise, and make a row depend on its batch. `build` is a
    back end's optimiser.
    """
    graph = directed(indices, weights, len(fixed))
    initial = graph @ fixed / graph.sum(axis=1)[:, None]
    forces = replace(forces, negative_sample_rate=0)
    schedule = UMAPSchedule(_EPOCHS, schedule.learning_rate / _SLOWDOWN)
    optimizer = build(graph, initial, forces, schedule, seed=0, fixed=fixed)
    epoch = 0
    while epoch < _EPOCHS:
        epoch = optimizer.run(epoch, _EPOCHS)
    return optimizer.coordinates()
