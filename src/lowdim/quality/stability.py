"""Whether several maps agree on each row's surroundings."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.maps import check_map, standardized
from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.quality.distance_rows import squared_distances
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import execution_context, parallel_for

_LANDMARKS = 2048  # a power of two: a landmark's number replaces the lowest bits of its distance
_MIN_NEIGHBORS = 15  # a handful of rows stays together even in maps of noise
_BLOCK_ROWS = 64  # trades a thread's distance rows against the cost of a call


def stability(maps: Iterable[Any], *, n_jobs: int | None = -1) -> Array:
    """For each row, how well some maps agree on its neighbours.

    Take the row's m nearest rows in each map, and the share of them that two maps have in
    common, beyond chance. Stability is that share at the m where it is highest, from 15 rows
    to half of all. So a real cluster is stable even if its inside is shuffled, and a clump that
    only one run draws is not. Above 2,048 rows, neighbours are counted among so many landmarks.

    Parameters
    ----------
    maps : iterable or dict of arrays
        Two or more maps of the same rows.
    n_jobs : int or None, default=-1
        The number of threads. -1 uses all cores, and None one.

    Returns
    -------
    ndarray of shape (n_rows,)
        1 where the maps agree fully, and near 0 by chance.

    Examples
    --------
    >>> Y = np.random.default_rng(0).random((100, 2))
    >>> float(stability([Y, -3 * Y[:, ::-1]]).min())
    1.0
    """
    listed = list(maps.values() if isinstance(maps, Mapping) else maps)
    if len(listed) < 2:
        raise InputError(f"Stability needs at least 2 maps; got {len(listed)}.")
    n_rows = len(check_map(listed[0], name="maps[0]"))
    listed = [standardized(check_map(Y, n_rows, f"maps[{i}]")) for i, Y in enumerate(listed)]
    landmarks, out = draw(_LANDMARKS, n_rows, 0), np.ones(n_rows)
    columns = [np.ascontiguousarray(Y[landmarks].T) for Y in listed]
    numbers = np.arange(len(landmarks), dtype=np.uint32)

    def work(start: int, stop: int) -> None:
        distances = np.empty((len(listed), stop - start, len(landmarks)), np.float32)
        for Y, transposed, block in zip(listed, columns, distances, strict=True):
            squared_distances(Y[start:stop], transposed, block)
        own = np.flatnonzero((landmarks >= start) & (landmarks < stop))
        distances[:, landmarks[own] - start, own] = np.inf
        keys = distances.view(np.uint32)
        keys &= ~np.uint32(_LANDMARKS - 1)
        keys |= numbers
        keys.sort()
        _best_agreement(keys, out[start:stop])

    if n_rows > 2:
        with execution_context(n_jobs):
            parallel_for(work, n_rows, _BLOCK_ROWS, "Measuring stability")
    return out


@jit
def _best_agreement(keys: Array, out: Array) -> None:
    """Write each row's stability, from each map's landmarks in order of distance.

    All maps' neighbourhoods grow together, while the pairs that share a landmark are counted.
    """
    maps, _, size = keys.shape
    holders = np.empty(size, np.int32)
    for row in range(len(out)):
        holders[:] = 0
        shared, best = 0, 0.0
        for m in range(1, size // 2 + 1):
            for which in range(maps):
                landmark = np.uint64(keys[which, row, m - 1] & (_LANDMARKS - 1))
                shared += holders[landmark]
                holders[landmark] += 1
            if m >= min(_MIN_NEIGHBORS, size // 4):
                chance = m / (size - 1)
                share = shared / (m * maps * (maps - 1) // 2)
                best = max(best, (share - chance) / (1 - chance))
        out[row] = 1.0 if best > 1 - 1e-12 else best
