"""The radius of each labelled group, and the gaps between the groups' centres."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from lowdim.core.types import Array
from lowdim.data.metrics import EUCLIDEAN
from lowdim.data.spaces.features import DenseFeatures
from lowdim.quality.rows import Rows
from lowdim.runtime.jit import jit

_SAMPLED_ROWS = 1000  # rows whose distances stand in for centres, at a cost of their square
_MIN_GROUP_SAMPLE = 20  # of them from each group, so that many groups do not leave each too few


class Geometry(NamedTuple):
    """The groups' radii, and the gaps between their centres, in the caller's units."""

    radii: Array  # the root mean square distance from a group's rows to its centre
    gaps: Array  # (groups, groups)


def geometry(rows: Rows, group_of: Array, seed: int) -> Geometry:
    """Measure the groups' radii and gaps: exactly for dense Euclidean rows, or else on a sample.

    Groups are numbered from 0, and hold two rows or more. -1 marks a row outside them all.
    """
    space, sizes = rows.points.space, np.bincount(group_of + 1)[1:]
    if isinstance(space, DenseFeatures) and space.metric.code == EUCLIDEAN:
        members = np.flatnonzero(group_of >= 0)
        firsts = members[np.unique(group_of[members], return_index=True)[1]]
        origins = space.rows[rows.inverse[firsts]].astype(np.float64)  # so that nothing cancels
        sums, squares = np.zeros(origins.shape), np.zeros(len(sizes))
        _sum_offsets(space.rows, rows.inverse, group_of, origins, sums, squares)
        shifts = sums / sizes[:, None]
        variances = squares / sizes - np.square(shifts).sum(axis=1)
        gaps = squareform(pdist(origins + shifts, "sqeuclidean"))
    else:
        variances, gaps = _from_distances(rows, group_of, sizes, seed)
    return Geometry(*(np.sqrt(squared.clip(min=0)) * space.unit for squared in (variances, gaps)))


def _from_distances(rows: Rows, group_of: Array, sizes: Array, seed: int) -> tuple[Array, Array]:
    """Squared radii and gaps from mean squared distances, for metrics that have no centres."""
    rng, counts = np.random.default_rng(seed), sizes
    if sizes.sum() > _SAMPLED_ROWS:
        counts = np.minimum(sizes, max(_SAMPLED_ROWS // len(sizes), _MIN_GROUP_SAMPLE))
    chosen = [rng.permutation(np.flatnonzero(group_of == g))[:m] for g, m in enumerate(counts)]
    sampled, starts = np.concatenate(chosen), np.cumsum(counts) - counts
    means = np.empty((len(sizes), len(sizes)))
    for group, members in enumerate(chosen):
        squares = rows.distances(members, np.tile(sampled, (len(members), 1))) ** 2
        means[group] = np.add.reduceat(squares.sum(axis=0), starts) / (counts * len(members))
    variances = means.diagonal() / 2 * counts / (counts - 1) * (sizes - 1) / sizes
    gaps = means - variances[:, None] - variances
    np.fill_diagonal(gaps, 0)
    return variances, gaps


@jit
def _sum_offsets(
    points: Array, inverse: Array, group_of: Array, origins: Array, sums: Array, squares: Array
) -> None:
    """Add up each group's offsets from its origin, and their squared lengths."""
    for row in range(len(group_of)):
        group, total = group_of[row], 0.0
        if group >= 0:
            values, origin, running = points[inverse[row]], origins[group], sums[group]
            for column in range(len(values)):
                offset = values[column] - origin[column]
                running[column] += offset
                total += offset * offset
            squares[group] += total
