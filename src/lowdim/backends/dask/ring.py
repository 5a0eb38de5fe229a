"""The twins of `lowdim.layout.ring` for sharded points, whose pairs the workers measure.

A task gathers a stretch of the ring from the shards, so offsets are kept shorter than a stretch.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lowdim.backends.dask.points import RemotePoints
from lowdim.backends.dask.shards import grouped
from lowdim.backends.dask.tasks import JOBS_A_THREAD, Task, constant, task
from lowdim.core.types import Array
from lowdim.data.spaces.base import points_of
from lowdim.data.spaces.features import DenseFeatures
from lowdim.layout.ring import draw_ring, measure_ring

_MOST_SOURCES = 64  # random shards that a stretch draws on, so that tasks do not grow as the square


@draw_ring.register
def _draw_ring(points: RemotePoints, rng: np.random.Generator) -> tuple[Array, int]:
    shards, ring = points.space.shards, rng.permutation(len(points))
    if len(shards.tasks) > _MOST_SOURCES:
        # Runs of each shard's points are dealt out among the stretches.
        length, runs = shards.max_rows // _MOST_SOURCES, np.empty_like(ring)
        runs[np.argsort(shards.shard_of[ring], kind="stable")] = np.arange(len(ring)) // length
        stretches = rng.permutation(runs.max() + 1)[runs] // _MOST_SOURCES
        ring = ring[np.argsort(stretches, kind="stable")]
    return ring, shards.max_rows // 2


@measure_ring.register
def _measure_ring(
    points: RemotePoints, ring: Array, offsets: Array, use: Callable[[slice, Array], None]
) -> None:
    shards, size = points.space.shards, len(ring)
    shared = constant((shards.encoder, offsets))

    def make(places: slice) -> Task:
        wanted = ring[np.arange(places.start, places.stop + offsets.max()) % size]
        groups = grouped(shards.shard_of[wanted])
        pieces = [shards.rows_of(shard, wanted[positions]) for shard, positions in groups]
        row_of = np.argsort(np.concatenate([positions for _, positions in groups]))
        return task(_measure_stretch, pieces, row_of.astype(np.int32), shared)

    stretches = [
        slice(at, min(at + shards.max_rows, size)) for at in range(0, size, shards.max_rows)
    ]
    # A stretch is a second copy of its rows, so each thread has only one at a time.
    for places, distances in shards.in_waves(
        stretches, make, "Measuring random pairs", lambda _: JOBS_A_THREAD
    ):
        use(places, distances)


def _measure_stretch(
    pieces: list[Array], row_of: Array, shared: tuple[DenseFeatures, Array]
) -> Array:
    """The distances from the places of a stretch. `row_of` also covers their partners beyond it."""
    encoder, offsets = shared
    space, count = replace(encoder, rows=np.concatenate(pieces)), len(row_of) - offsets.max()
    partners = row_of[np.arange(count)[:, None] + offsets]
    return space.measure(points_of(space, row_of[:count]), partners)
