"""Random pairs of points: each on a ring in random order, with those at some fixed offsets.

Points on a cluster have twins of these functions, which measure the pairs on the workers.
"""

from collections.abc import Callable
from functools import singledispatch

import numpy as np

from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.runtime.parallel import parallel_for

_BLOCK = 1024  # places, enough to be worth a thread


@singledispatch
def draw_ring(points: Points, rng: np.random.Generator) -> tuple[Array, int]:
    """The points in random order, and the largest offset at which pairs are cheap to measure."""
    return rng.permutation(len(points)), len(points)


@singledispatch
def measure_ring(
    points: Points, ring: Array, offsets: Array, use: Callable[[slice, Array], None]
) -> None:
    """Call `use` with each block of places, and their distances to those at the offsets."""

    def measure(start: int, stop: int) -> None:
        partners = ring[(np.arange(start, stop)[:, None] + offsets) % len(ring)].astype(np.int32)
        use(slice(start, stop), points.space.measure(points.batch(ring[start:stop]), partners))

    parallel_for(measure, len(ring), _BLOCK, serial=points.is_serial)
