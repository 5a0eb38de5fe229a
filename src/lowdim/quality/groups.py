"""The radius of each labelled group, and the gaps between the groups' centres."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from lowdim.core.types import Array
from lowdim.data.metrics import EUCLIDEAN
from lowdim.data.spaces.features import DenseFeatures
from lowdim.quality.rows import Rows
from lowdim.runtime.jit import jit

_SAMPLE = 1000
_FEWEST = 20


class Geometry(NamedTuple):
    """In the caller's units."""

    radii: Array  # the root mean square distance from a group's rows to its centre
    gaps: Array  # (groups, groups)


def geometry(rows: Rows, group_of: Array, seed: int) -> Geometry:
    """Groups are numbered from 0, and hold two rows or more. -1 marks a row outside them all."""
    space, sizes = rows.points.space, np.bincount(group_of + 1)[1:]
    if isinstance(space, DenseFeatures) and space.metric.code == EUCLIDEAN:
        members = np.flatnonzero(group_of >= 0)
        firsts = members[np.unique(group_of[members], return_index=True)[1]]
        centroids = space.rows[rows.inverse[firsts]].astype(np.float64)  # so that nothing cancels
        sums, squares = np.zeros(centroids.shape), np.zeros(len(sizes))
        _sum_offsets(space.rows, rows.inverse, group_of, centroids, sums, squares)
        shifts = sums / sizes[:, None]
        variances = squares / sizes - np.square(shifts).sum(axis=1)
        gaps = squareform(pdist(centroids + shifts, "sqeuclidean"))
    else:
        variances, gaps = _from_distances(rows, group_of, sizes, seed)
    return Geometry(*(np.sqrt(squared.clip(min=0)) * space.unit for squared in (variances, gaps)))


def _from_distances(rows: Rows, group_of: Array, sizes: Array, seed: int) -> tuple[Array, Array]:
    """Other metrics have no centres, but both squares follow from mean squared distances."""
    rng, counts = np.random.default_rng(seed), sizes
    if sizes.sum() > _SAMPLE:
        counts = np.minimum(sizes, max(_SAMPLE // len(sizes), _FEWEST))
    chosen = [rng.permutation(np.flatnonzero(group_of == g))[:m] for g, m in enumerate(counts)]
    everyone, starts = np.concatenate(chosen), np.cumsum(counts) - counts
    means = np.empty((len(sizes), len(sizes)))
    for group, members in enumerate(chosen):
        squares = rows.between(members, np.tile(everyone, (len(members), 1))) ** 2
        means[group] = np.add.reduceat(squares.sum(axis=0), starts) / (counts * len(members))
    variances = means.diagonal() / 2 * counts / (counts - 1) * (sizes - 1) / sizes
    gaps = means - variances[:, None] - variances
    np.fill_diagonal(gaps, 0)
    return variances, gaps


@jit
def _sum_offsets(
    points: Array, inverse: Array, group_of: Array, centroids: Array, sums: Array, squares: Array
) -> None:
    for row in range(len(group_of)):
        group, total = group_of[row], 0.0
        if group >= 0:
            values, origin, running = points[inverse[row]], centroids[group], sums[group]
            for column in range(len(values)):
                offset = values[column] - origin[column]
                running[column] += offset
                total += offset * offset
            squares[group] += total
