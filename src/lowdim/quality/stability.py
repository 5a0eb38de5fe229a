"""Whether several maps agree on each row's surroundings."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.maps import check_map, standardized
from lowdim.core.sampling import draw
from lowdim.core.types import Array
from lowdim.quality.distance_rows import square_gaps
from lowdim.runtime.jit import jit
from lowdim.runtime.parallel import execution_context, parallel_for

_ANCHORS = 2048  # a power of two: an anchor's number replaces the lowest bits of its distance
_SMALLEST = 15  # a handful of rows stays together even in maps of noise


def stability(maps: Iterable[Any], *, n_jobs: int | None = -1) -> Array:
    """For each row, how well some maps agree on its company: 1 fully, and near 0 by chance.

    Take the row's m nearest rows in each map, and the share of them that two maps have in
    common, beyond chance. Stability is that share at the m where it is highest, from 15 rows
    to half of all. So a real cluster is stable even if its inside is shuffled, and a clump that
    only one run draws is not. Above 2,048 rows, the company is counted among a sample of so many.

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
    anchors, out = draw(_ANCHORS, n_rows, 0), np.ones(n_rows)
    columns = [np.ascontiguousarray(Y[anchors].T) for Y in listed]
    numbers = np.arange(len(anchors), dtype=np.uint32)

    def work(start: int, stop: int) -> None:
        lines = np.empty((len(listed), stop - start, len(anchors)), np.float32)
        for Y, transposed, block in zip(listed, columns, lines, strict=True):
            square_gaps(Y[start:stop], transposed, block)
        own = np.flatnonzero((anchors >= start) & (anchors < stop))
        lines[:, anchors[own] - start, own] = np.inf
        keys = lines.view(np.uint32)
        keys &= ~np.uint32(_ANCHORS - 1)
        keys |= numbers
        keys.sort()
        _best_agreement(keys, out[start:stop])

    if n_rows > 2:
        with execution_context(n_jobs):
            parallel_for(work, n_rows, 64, "Measuring stability")
    return out


@jit
def _best_agreement(keys: Array, out: Array) -> None:
    """Let all maps' neighbourhoods grow together, and count the pairs that share an anchor."""
    maps, _, size = keys.shape
    holders = np.empty(size, np.int32)
    for row in range(len(out)):
        holders[:] = 0
        shared, best = 0, 0.0
        for m in range(1, size // 2 + 1):
            for which in range(maps):
                anchor = np.uint64(keys[which, row, m - 1] & (_ANCHORS - 1))
                shared += holders[anchor]
                holders[anchor] += 1
            if m >= min(_SMALLEST, size // 4):
                chance = m / (size - 1)
                share = shared / (m * maps * (maps - 1) // 2)
                best = max(best, (share - chance) / (1 - chance))
        out[row] = 1.0 if best > 1 - 1e-12 else best
